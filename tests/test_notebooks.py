import re
import subprocess
import sys
from types import SimpleNamespace

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient import NotebookClient

from helpers import ROOT
from tripeaks_agents.evaluation.intervals import Estimate

#: In place of the notebooks' own values. SIZE gets the least that its comment allows.
OTHER_VALUES = {"SEED": "7", "SEEDS": "2", "FIRST_DEAL": "1_000_000"}
OTHER_VALUES["GAME"] = '"TriPeaksSmall-v0"'


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a notebook, and gives its outputs. They share a kernel, since torch is slow to load."""
    kernel = AsyncKernelManager()
    run_sync(kernel.start_kernel)(cwd=tmp_path_factory.mktemp("notebooks"))

    def outputs_of(notebook):
        cells = [nbformat.v4.new_code_cell("%reset -f"), *notebook.cells]
        client = NotebookClient(nbformat.v4.new_notebook(cells=cells), kernel, timeout=600)
        client.execute()
        client.kc.stop_channels()
        notebook.cells = client.nb.cells[1:]
        return [out for cell in notebook.cells for out in cell.get("outputs", ())]

    yield outputs_of
    run_sync(kernel.shutdown_kernel)(now=True)


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
@pytest.mark.slow
def test_is_saved_with_outputs_and_runs_with_other_constants(path, run):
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
    outputs = run(notebook)
    assert any("image/png" in out.get("data", {}) for out in outputs)
    if "SEEDS" in code[0].source:
        shown = "\n".join(out.get("data", {}).get("text/markdown", "") for out in outputs)
        assert "on 2 seeds" in shown and "**they do worse**" in shown  # with so few steps


@pytest.mark.parametrize(
    ("after", "verdict"),
    [((2.2, 2.0, 2.4), "it fell"), ((2.5, 2.3, 2.7), "no clear change"), ((4, 3, 5), "it rose")],
)
def test_notebook_6_words_whichever_result_it_gets(after, verdict):
    def diagnosis(points):
        regret = Estimate(*(each / 100 for each in points))
        return SimpleNamespace(regret=regret, by_kind={"should_have_drawn": regret})

    cells = nbformat.read(ROOT / "notebooks/6-diagnose.ipynb", 4).cells
    (source,) = (cell.source for cell in cells if "def change" in cell.source)
    said = []
    names = {"before": diagnosis((2.7, 2.5, 2.9)), "after": diagnosis(after)}
    exec(source, names | {"Markdown": said.append})
    assert (
        said[0].count(verdict) == said[0].count(f"was 2.7 points, and is now {after[0]:.1f}") == 2
    )


@pytest.mark.slow
def test_long_work_shows_a_progress_bar_unless_asked_not_to(run):
    slow = (
        "import time\nfrom tripeaks_agents import diagnose, evaluate, train\nclass Slow:\n"
        "    def act(self, obs, info):\n        time.sleep(0.02)\n"
        "        return info['action_mask'].argmax(1)\nevaluate('greedy', 1)\n"
        "from tqdm import tqdm\nleft_open = tqdm(delay=99)  # as SB3's bar is after an interrupt"
    )
    calls = "evaluate(Slow(), 5, progress=False)", "evaluate(Slow(), 5)", "diagnose(Slow(), 5)"
    sources = [slow, *(f"{call};" for call in (*calls, "train('run', minutes=0.03)"))]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    run(notebook)
    shown = ["%|" in "".join(out.get("text", "") for out in c.outputs) for c in notebook.cells[1:]]
    assert shown == [False, True, True, True]
    outputs = [out for cell in notebook.cells[1:] for out in cell.outputs]
    in_red = "".join(out.text for out in outputs if out.get("name") == "stderr")
    assert all("compiling" in line for line in in_red.splitlines())
    assert max(len(line) for out in outputs for line in out.text.splitlines()) < 90
    assert "\n" not in "".join(out.text for out in notebook.cells[2].outputs)


@pytest.mark.slow
def test_the_manual_shows_a_linked_notebook_or_example_as_a_page(tmp_path):
    only_one_page = ["-D", "include_patterns=games.md", "-D", "root_doc=games"]
    command = [sys.executable, "-m", "sphinx", "--quiet", *only_one_page, ROOT / "docs", tmp_path]
    subprocess.run(command, check=True, capture_output=True)
    links = re.findall(
        r'href="([^"]*\.(?:ipynb|py)\b[^"]*)"', (tmp_path / "games.html").read_text()
    )
    pages = {link.rpartition("/")[2]: (tmp_path / link).read_text("utf-8") for link in links}
    assert '<span class="k">def</span>' in pages["expectimax.py.html"]
    notebook = pages["7-tabular-methods.ipynb.html"]
    assert "data:image/png" in notebook and 'href="../../games.html#small-games"' in notebook
