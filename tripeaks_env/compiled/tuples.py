"""`borrowed`, for a tuple of arrays."""

from typing import Any

from numba.core import cgutils

from tripeaks_env.compiled.interpreted import intrinsic_for


@intrinsic_for(lambda arrays: arrays)
def all_borrowed(_context: Any, arrays: Any) -> Any:
    """A kernel's argument, with views whose references are not counted. See `borrowed`."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        views = args[0]
        for index in range(len(arrays)):
            views = builder.insert_value(views, cgutils.voidptr_t(None), [index, 0])
        return views

    return arrays(arrays), generate
