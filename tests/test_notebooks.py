import re

import nbformat
import pytest
from nbclient import NotebookClient

from helpers import ROOT

#: In place of the notebooks' own values. SIZE gets the least that its comment allows.
OTHER_VALUES = {"SEED": "7", "SEEDS": "[10, 12]", "POOL": "25", "FIRST_DEAL": "1_000_000"}
T_FOR_TWO_SEEDS = 12.706


def run(notebook, folder):
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()
    return [out for cell in notebook.cells for out in cell.get("outputs", ())]


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
@pytest.mark.slow
def test_is_saved_with_outputs_and_runs_with_other_constants(path, tmp_path):
    notebook = nbformat.read(path, 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert all("data" in out or out.get("name") == "stdout" for c in code for out in c.outputs)
    links = re.findall(r"\]\(([^)#]+)", "".join(cell.source for cell in notebook.cells))
    assert all((path.parent / link).exists() for link in links)

    least = r"SIZE = [\d_]+ .*at least ([\d_]+).*"
    code[0].source, found = re.subn(least, r"SIZE = \1", code[0].source)
    assert found == 1
    for name, value in OTHER_VALUES.items():
        code[0].source = re.sub(rf"(?m)^{name} = .*", f"{name} = {value}", code[0].source)
    outputs = run(notebook, tmp_path)
    assert any("image/png" in out.get("data", {}) for out in outputs)
    if "SEEDS" in code[0].source:
        check_the_study("\n".join(out.get("data", {}).get("text/markdown", "") for out in outputs))


def check_the_study(text):
    assert "on 2 seeds" in text and "its 25 deals" in text and "only 80 validation" in text
    rows = re.findall(r"#\d \(seed 1[02]\) \| ([\d.]+)%.*\| ([\d.]+)%", text)
    first, second = (float(own) - float(test) for own, test in rows)
    low, high = map(float, re.search(r"\((\S+) to (\S+), over 2 seeds", text).groups())
    mean, half = (first + second) / 2, T_FOR_TWO_SEEDS * abs(first - second) / 2
    assert (low, high) == pytest.approx((max(mean - half, -100), min(mean + half, 100)), abs=0.3)
    assert ("settle nothing" in text) == (low <= 0 <= high)


@pytest.mark.slow
def test_long_work_shows_a_progress_bar_unless_asked_not_to(tmp_path):
    slow = (
        "import time\nfrom tripeaks_agents import diagnose, evaluate, train\nclass Slow:\n"
        "    def act(self, obs, info):\n        time.sleep(0.02)\n"
        "        return info['action_mask'].argmax(1)\nevaluate('greedy', 1);"
    )
    calls = "evaluate(Slow(), 5, progress=False)", "evaluate(Slow(), 5)", "diagnose(Slow(), 5)"
    sources = [slow, *(f"{call};" for call in (*calls, "train('run', minutes=0.03)"))]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    run(notebook, tmp_path)
    shown = ["%|" in "".join(out.get("text", "") for out in c.outputs) for c in notebook.cells[1:]]
    assert shown == [False, True, True, True]
    outputs = [out for cell in notebook.cells[1:] for out in cell.outputs]
    in_red = "".join(out.text for out in outputs if out.get("name") == "stderr")
    assert all("compiling" in line for line in in_red.splitlines())
    assert max(len(line) for out in outputs for line in out.text.splitlines()) < 90
