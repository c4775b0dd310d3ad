"""Every Python example and every `tripeaks` command in the README and in docs/ runs."""

import ast
import re
import shlex
import shutil
import subprocess
import sys
from importlib.metadata import version

import pytest

import tripeaks_agents
import tripeaks_env
from helpers import ROOT, python, tripeaks
from tripeaks_agents.training.recipes import new_recipe

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SMALLER = {r"--minutes \d+": "--steps 1", r"--deals \d+": "--deals 10"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.stem)
@pytest.mark.slow
def test_python_examples(page, tmp_path):
    code = blocks(page, "python")
    if page.stem == "own-network":  # a file, and then each step in a process of its own
        (tmp_path / "network.py").write_text(code[0])
        output = "".join(python(step, cwd=tmp_path) for step in code[1:])
    else:
        script = "\n".join(code).replace("model.learn(1_000_000", "model.learn(100_000")
        script = script.replace("learn(task.steps,", "learn(1,")
        output = python(script, cwd=tmp_path)
    assert output.strip()
    if page.stem == "README":
        (shown,) = blocks(page, "text")
        lead, claimed = (
            float(re.search(r"^mine .*?\) +([+-][\d.]+)", table, re.M)[1])
            for table in (output, shown)
        )
        assert lead > 9 and abs(lead - claimed) < 2  # another processor rounds otherwise
        assert re.search(r"^greedy +4,993 ", shown, re.M) and re.search(
            r"^greedy +4,993 ", output, re.M
        )


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "console")], ids=lambda p: p.stem)
@pytest.mark.slow
def test_commands(page, tmp_path, monkeypatch):
    for variable in ("MINARI_DATASETS_PATH", "XDG_DATA_HOME"):
        monkeypatch.setenv(variable, str(tmp_path))
    shutil.copy(ROOT / "examples/deck.txt", tmp_path)
    commands = re.findall(
        r"^\$ tripeaks (.*)", "".join(blocks(page, "console")).replace("\\\n", ""), re.M
    )
    assert commands
    for command in commands:
        for pattern, smaller in SMALLER.items():
            command = re.sub(pattern, smaller, command)
        assert tripeaks(*shlex.split(command, comments=True), cwd=tmp_path, input="").stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))
    assert links or "{include}" in page.read_text("utf-8")
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize(
    ("script", "arguments", "name", "least"),
    [
        ("rollout_planner", [120, 48], "planner", 0),
        ("torch_ppo", [400_000, 0, 2000], "mine", -8),
        ("own_network", [400_000, 0, 4000], "mine", 0),
        ("uncoverer", [], "mine", 0),
        ("imitation", [300_000, 0, 4000], "mine", 6),
        ("expectimax", ["tiny", 5, 60], "planner", 8),
    ],
)
@pytest.mark.slow
def test_the_examples_play_well_even_when_small(script, arguments, name, least):
    command = [sys.executable, ROOT / "examples" / f"{script}.py", *map(str, arguments)]
    table = subprocess.check_output(command, text=True)
    assert float(re.findall(rf"^{name} .*?\) +([+-][\d.]+)", table, re.M)[-1]) > least


def test_the_version_is_the_same_everywhere():
    installed = version("tripeaks-env")
    assert tripeaks_env.__version__ == tripeaks_agents.__version__ == installed
    assert tripeaks("--version").stdout == f"tripeaks-env {installed}\n"
    assert f"\nversion: {installed}\n" in (ROOT / "CITATION.cff").read_text()


def test_the_hyperparameters_in_the_manual_are_the_defaults():
    section = (ROOT / "agents/tripeaks_agents/training/README.md").read_text("utf-8")
    rows = re.findall(r"^\| `(\w+)(?:\[\"(\w+)\"\])?` \|(.*`[ |]*) \| [a-z].*", section, re.M)
    assert len(rows) == 19
    recipes = new_recipe(), new_recipe("ppo"), new_recipe(imitate=True)
    for name, key, cells in rows:
        for recipe, cell in zip(
            recipes[2 * (name == "imitation") :], cells.split("|"), strict=False
        ):
            if not (cell := cell.strip()):
                continue
            default = getattr(recipe, recipe.agent if name == "q" else name)
            assert (default[key] if key else default) == ast.literal_eval(cell.strip("`"))


@pytest.mark.parametrize("command", ["evaluate", "solve", "train"])
def test_help_shows_flags_as_flags_and_lists_choices(command):
    text = tripeaks(command, "--help").stdout
    assert (
        "--game [tripeaks|golf|tiny|small|medium|golf-small|golf-medium]" in text
        and "--wrap / --no-wrap" in text
    )
    assert not re.search(r"<bool>|--\S+ <(str|list)", text)
