import re

import nbformat
import pytest
from nbclient import NotebookClient

from helpers import ROOT


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_is_saved_with_outputs_and_runs_small(path, tmp_path):
    notebook = nbformat.read(path, 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert all("data" in out or out.get("name") == "stdout" for c in code for out in c.outputs)
    least = r"SIZE = [\d_]+ .*at least ([\d_]+).*"
    code[0].source, found = re.subn(least, r"SIZE = \1", code[0].source)
    assert found == 1
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert any("image/png" in out.get("data", {}) for cell in code for out in cell.outputs)
