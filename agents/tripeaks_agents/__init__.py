"""Agents for TriPeaks-v0, and fair comparisons between them and your own."""

import lazy_loader

from tripeaks_env import __version__ as __version__  # this also registers the environments

# __init__.pyi lists the public names. Each is imported when it is first used: some need torch,
# which is optional and slow to load.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
