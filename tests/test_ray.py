import sys

import pytest

from helpers import ROOT
from isolation import run_isolated


@pytest.mark.slow
def test_a_two_node_cluster_with_a_worker_killed(tmp_path):
    assert "all held" in run_isolated(sys.executable, ROOT / "tests/ray_scenario.py", home=tmp_path)


@pytest.mark.slow
def test_the_rllib_example(tmp_path):
    output = run_isolated(sys.executable, ROOT / "examples/rllib_masking.py", 2, home=tmp_path)
    assert float(output.split("iteration 2: mean return ")[1].split()[0]) > 0.3
