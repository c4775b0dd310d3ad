"""`lint-imports` holds the agents to a set of modules; this holds them to each one's `__all__`."""

import ast
import re
import tomllib
from importlib import import_module

from helpers import ROOT


def names_taken_from_the_environment():
    for path in (ROOT / "agents").rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        for node in nodes:
            if isinstance(node, ast.ImportFrom) and node.module == "tripeaks_env.core":
                modules = {name.name for name in node.names}
                for used in nodes:
                    if isinstance(used, ast.Attribute) and ast.unparse(used.value) in modules:
                        yield f"tripeaks_env.core.{used.value.id}", used.attr
            elif isinstance(node, ast.ImportFrom) and node.module.startswith("tripeaks_env"):
                yield from ((node.module, name.name) for name in node.names)


def test_the_agents_take_only_listed_names():
    taken = set(names_taken_from_the_environment()) - {("tripeaks_env", "__version__")}
    assert len(taken) > 50
    assert [(m, name) for m, name in taken if name not in import_module(m).__all__] == []


def test_the_manual_lists_the_modules_that_the_contract_allows():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    (allowed,) = (
        c["ignored_imports"] for c in contracts["contracts"] if c.get("allow_indirect_imports")
    )
    page = (ROOT / "docs/architecture.md").read_text("utf-8").partition("### The modules")[2]
    listed = re.findall(r"`([\w.]+)`", " ".join(re.findall(r"^\| (`.*?) \|", page, re.M)))
    public = {"exact", "replay", "sb3", "solver"}
    assert {line.split("> tripeaks_env.")[1] for line in allowed} == {*listed, *public}
