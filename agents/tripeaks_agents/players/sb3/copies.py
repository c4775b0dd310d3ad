"""Copies of a live model's wrappers, so that an evaluation leaves its training alone."""

import inspect
import io
import pickle
from typing import Any

import cloudpickle
import gymnasium as gym
import torch

from tripeaks_env.agent import Agent
from tripeaks_env.checks import InputError
from tripeaks_env.unwrapping import is_passive

#: Copies share these, which are large or do not change.
_SHARED = type, gym.Space, torch.nn.Module, Agent


class Copier:
    """A function that puts copies of some wrappers, as they are now, round another environment.

    They are pickled, because `deepcopy` would leave a lambda that reads `env` looking at the old
    environment. Wrappers that only keep records are left out.
    """

    def __init__(self, wrappers: list[Any], inner: Any, shared: list[Any]) -> None:
        """`wrappers` run from the outside in, round `inner`. Copies also share `shared`."""
        kept = [each for each in wrappers if not is_passive(type(each))]
        self._kinds = [type(each) for each in kept]
        # SB3's wrappers keep a dictionary of their class's members, which cannot be pickled.
        self._shared = [*shared, *(vars(each).get("class_attributes", {}) for each in kept)]
        # Each object that is not to be pickled has a place in [*copies, environment, *shared].
        places = {id(each): len(kept) + 1 + at for at, each in enumerate(self._shared)}
        place = places[id(inner)] = len(kept)
        for each in reversed(wrappers):  # one that is left out stands for what it wraps
            place -= not is_passive(type(each))
            places[id(each)] = place

        live = {id(each) for each in (*wrappers, inner)}

        def place_of(value: Any) -> Any:
            if inspect.ismethod(value) and id(value.__self__) in live:
                return places[id(value.__self__)], value.__name__
            if _reads(value, live):
                raise InputError(f"{value.__name__} reads the environment from outside the wrapper")
            if id(value) not in places and isinstance(value, _SHARED):
                self._shared.append(value)
                places[id(value)] = len(kept) + len(self._shared)
            return places.get(id(value))

        saved = io.BytesIO()
        pickler: Any = cloudpickle.Pickler(saved)
        pickler.persistent_id = place_of
        try:
            pickler.dump([*map(vars, kept), self._kinds])
        except Exception as error:  # a wrapper may hold anything, such as an open file
            raise InputError(
                f"its wrappers, {', '.join(kind.__name__ for kind in self._kinds)}, cannot be "
                f"copied ({error}): give them to from_sb3, as wrappers or vec_wrappers"
            ) from None
        self._attributes = saved.getvalue()

    def __call__(self, env: Any) -> Any:
        objects = [*map(object.__new__, self._kinds), env, *self._shared]
        unpickler: Any = _Unpickler(io.BytesIO(self._attributes))
        unpickler.objects = objects
        for copy, attributes in zip(objects, unpickler.load()[:-1], strict=False):
            vars(copy).update(attributes)
        return objects[0]


def _reads(code: Any, live: set[int]) -> bool:
    """Whether this is code that copies would share, and that names one of the live objects."""
    functions = []
    if isinstance(code, type):
        functions = [each for kind in code.__mro__ for each in vars(kind).values()]
    elif inspect.isfunction(code):  # one that cannot be imported is pickled with what it names
        functions = [code] if code.__module__ != "__main__" and "<" not in code.__qualname__ else []
    for function in filter(inspect.isfunction, functions):
        names = inspect.getclosurevars(function)
        if not live.isdisjoint(map(id, [*names.nonlocals.values(), *names.globals.values()])):
            return True
    return False


class _Unpickler(pickle.Unpickler):
    objects: list[Any]

    def persistent_load(self, place: int | tuple[int, str]) -> Any:
        if isinstance(place, tuple):  # a method
            return getattr(self.objects[place[0]], place[1])
        return self.objects[place]
