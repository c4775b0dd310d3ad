"""Every public name has a docstring that explains its arguments, with an example that runs."""

import doctest
import importlib
import inspect
import re

import gymnasium as gym
import pytest

from helpers import ROOT
from tripeaks_env.core.layouts import LAYOUTS

ENV_MODULES = "", ".sb3", ".wrappers", ".solver", ".exact", ".replay", ".widget"
MODULES = [f"tripeaks_env{m}" for m in ENV_MODULES] + ["tripeaks_agents"]
MODULES += ["tripeaks_agents.plots", "tripeaks_agents.suite"]
PUBLIC = [f"{m}.{name}" for m in MODULES for name in importlib.import_module(m).__all__] + [
    "tripeaks_env.envs.single.TriPeaksEnv",
    "tripeaks_env.envs.vector.TriPeaksVectorEnv",
    "tripeaks_env.agent.Agent",
]
PUBLIC.remove("tripeaks_agents.suite.TASKS")  # a constant has no docstring


def documented(path):
    module, _, name = path.rpartition(".")
    thing = getattr(importlib.import_module(module), name)
    return thing, inspect.cleandoc(thing.__doc__)


@pytest.mark.parametrize("path", PUBLIC)
def test_its_arguments_and_result_are_explained(path):
    thing, text = documented(path)
    if callable(thing) and not inspect.isabstract(thing):
        signature = inspect.signature(thing)
        missing = [name for name in signature.parameters if not re.search(rf"\b{name}[:` ]", text)]
        assert missing == []
        if inspect.isfunction(thing):
            assert all(re.search(rf"^ +\**{name}: ", text, re.M) for name in signature.parameters)
            assert ("Returns:" in text) == (signature.return_annotation is not None)
    pages = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/reference/*.md"))
    module, _, name = path.rpartition(".")
    assert re.search(rf":: {module}\.([\w.]+\.)?{name}\n", pages)


@pytest.mark.parametrize("path", PUBLIC)
def test_its_example_runs(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(documented(path)[1], {}, path, None, 0)
    failed, tried = doctest.DocTestRunner().run(example)
    gym.registry.pop("Mine-v0", None), LAYOUTS.pop("mine", None)
    assert tried and not failed
