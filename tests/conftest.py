import os
import signal

from hypothesis import settings

# A shell starts background jobs deaf to Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
if os.name == "posix":  # likewise under nohup
    signal.signal(signal.SIGHUP, signal.SIG_DFL)

os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
os.environ.setdefault("SDL_AUDIODRIVER", "dummy")

os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest test goes first, so that no worker is left to wait for it at the end."""
    items.sort(key=lambda item: "in_a_browser" not in item.name)
