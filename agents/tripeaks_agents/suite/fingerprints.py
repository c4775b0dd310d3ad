"""Checksums of a method's code and settings, to tell whether stored runs are its own.

A pickle would not do: it has only the name of a function in a module, and its bytes differ from
one process to the next.
"""

import dis
import hashlib
import importlib.util
import inspect
import re
import site
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from tripeaks_env import __version__

#: For each part of a method, a checksum; None for a part that the method itself changes, such as
#: a log or a cache.
Fingerprint = dict[str, str | None]

_NEVER_THE_USERS = {"", "tripeaks_env", "tripeaks_agents", *sys.stdlib_module_names}
#: Each entry of a small dictionary or object is a part of its own, down to this depth. A method
#: that sets `config["seed"]` must not hide a change in `config["rate"]`.
_MOST_ENTRIES, _DEEPEST = 200, 4


def fingerprint(method: Any) -> Fingerprint:
    """It covers the user's functions, classes, modules and values that the method can reach."""
    function = method.func if isinstance(method, partial) else method
    walk = _Walk(_package_of(getattr(function, "__module__", "")))
    walk.add("the method", method)
    for definition in walk.definitions:  # the list grows meanwhile
        for name, value in _parts_of(definition):
            walk.add(name, value)
    return {"the release of tripeaks-env": __version__, **walk.checksums}


def differences(first: Fingerprint, second: Fingerprint) -> list[str]:
    pairs = {name: (first.get(name, ""), second.get(name, "")) for name in first | second}
    return [name for name, pair in pairs.items() if None not in pair and pair[0] != pair[1]]


class _Walk:
    def __init__(self, own_package: str) -> None:
        self.checksums: dict[str, str] = {}
        #: The user's functions, classes and modules that have been met.
        self.definitions: list[Any] = []
        self._own_package = own_package

    def add(self, name: str, value: Any, around: tuple[int, ...] = ()) -> None:
        """`around` has the ids of the values that hold it."""
        if id(value) in around:
            return
        try:
            entries = self._entries_of(value) if len(around) < _DEEPEST else None
            if entries is not None and len(entries) <= _MOST_ENTRIES:
                for suffix, entry in entries.items():
                    self.add(name + suffix, entry, (*around, id(value)))
                value = [type(value), *entries]  # their order may matter
            text = self._describe(value, ())
        except Exception:  # such as from a repr, which must not stop a run from being stored
            text = "unreadable"
        text += self.checksums.get(name, "")  # two variables may have the same name
        self.checksums[name] = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]

    def _entries_of(self, value: Any) -> dict[str, Any] | None:
        """By what follows its name, as in `config["rate"]`."""
        match value:
            case type() | ModuleType():
                return None
            case Mapping():
                return {f"[{self._describe(key, ())}]": each for key, each in value.items()}
            case partial():
                arguments = dict(enumerate([value.func, *value.args])) | value.keywords
                return {f", argument {key}": each for key, each in arguments.items()}
            case MethodType():
                return {".__func__": value.__func__, ".__self__": value.__self__}
            case property():
                return {".fget": value.fget}
            case cached_property():
                return {".func": value.func}
            case FunctionType() if self._is_the_users(value):
                return None
            case _ if inspect.getattr_static(value, "__wrapped__", None):  # a library's decorator
                return {".__wrapped__": value.__wrapped__}
        is_a_namespace = isinstance(value, Namespace | SimpleNamespace)
        if hasattr(value, "__dict__") and (is_a_namespace or self._is_the_users(type(value))):
            return {f".{name}": each for name, each in vars(value).items()}
        return None

    def _describe(self, value: Any, around: tuple[int, ...]) -> str:
        if value is None or isinstance(value, str | bytes | int | float):
            return repr(value)
        if id(value) in around or len(around) > 2 * _DEEPEST:
            return "deeper"
        describe = partial(self._describe, around=(*around, id(value)))
        if isinstance(value, CodeType):
            return describe([value.co_code, value.co_names]) + self._describe(value.co_consts, ())
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(describe, value))}]"
        if isinstance(value, set | frozenset):
            return f"{{{', '.join(sorted(map(describe, value)))}}}"
        if isinstance(value, np.ndarray) and value.dtype != object:
            return f"{value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
        if (entries := self._entries_of(value)) is not None:
            return describe([type(value), *entries.items()])
        if not isinstance(value, type | FunctionType | ModuleType):
            return describe(type(value)) + re.sub("0x[0-9A-Fa-f]+", "", repr(value))
        if not self._is_the_users(value):
            library = sys.modules.get(_package_of(_module_of(value)))
            return f"{_module_of(value)} {_name_of(value)} {getattr(library, '__version__', '')}"
        if not any(value is each for each in self.definitions):
            self.definitions.append(value)
        return _name_of(value)

    def _is_the_users(self, definition: Any) -> bool:
        """The method's own package is, even if it has been installed."""
        package = _package_of(_module_of(definition))
        if package in _NEVER_THE_USERS:
            return False
        return package in ("__main__", self._own_package) or not _is_installed(package)


def _parts_of(definition: Any) -> Iterator[tuple[str, Any]]:
    title = _name_of(definition)
    if isinstance(definition, FunctionType):
        yield f"the code of {title}", definition.__code__
        yield from ((f"{title}'s {name}", value) for name, value in _variables_of(definition))
        return
    yield f"the bases of {title}", getattr(definition, "__bases__", ())
    for name, value in list(vars(definition).items()):
        is_bookkeeping = name.startswith(("__", "_abc_")) and not isinstance(value, FunctionType)
        if not is_bookkeeping:
            yield f"{title}.{name}", value


def _variables_of(function: FunctionType) -> Iterator[tuple[str, Any]]:
    for name, parameter in inspect.signature(function, follow_wrapped=False).parameters.items():
        if parameter.default is not parameter.empty:
            yield name, parameter.default
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            yield name, cell.cell_contents
    yield from dict(_named_in(function.__code__, function.__globals__)).items()


def _named_in(code: CodeType, variables: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The global variables that it reads, and the user's modules that it imports."""
    steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    for index, step in enumerate(steps):
        name = step.argval
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and name in variables:
            yield name, variables[name]
        elif step.opname == "IMPORT_NAME":
            dots, members = (each.argval for each in steps[index - 2 : index])
            if dots or not _is_installed(_package_of(name)):
                with suppress(Exception):  # the run itself will fail, and say why
                    yield f"import {name}", __import__(name, variables, {}, members, dots)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _named_in(constant, variables)


def _name_of(definition: Any) -> str:
    return getattr(definition, "__qualname__", definition.__name__)


def _module_of(definition: Any) -> str:
    if isinstance(definition, FunctionType):  # a decorator copies another function's __module__
        return definition.__globals__.get("__name__", "__main__")
    return definition.__name__ if isinstance(definition, ModuleType) else definition.__module__


def _package_of(module: Any) -> str:
    return str(module).partition(".")[0]


def _is_installed(package: str) -> bool:
    if package in _NEVER_THE_USERS:
        return True
    if package in sys.modules:
        return _is_in_site_packages(getattr(sys.modules[package], "__file__", None))
    return _is_in_site_packages(getattr(importlib.util.find_spec(package), "origin", None))


@cache
def _is_in_site_packages(path: str | None) -> bool:
    folders = [
        Path(each).resolve() for each in (*site.getsitepackages(), site.getusersitepackages())
    ]
    return path is not None and any(map(Path(path).resolve().is_relative_to, folders))
