"""A running Ray cluster as a pool."""

import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psutil

from tripeaks_agents.evaluation.processes import Pool, WorkerError
from tripeaks_env.checks import InputError
from tripeaks_env.extras import needs_extra

_RETRIES = 3


@contextmanager
def cluster(run: Callable[[bytes], Any], address: str) -> Iterator[Pool]:
    if address in ("", "local"):
        raise InputError("ray takes a running cluster's address; for this machine use workers")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_task_oom_retries", str(_RETRIES))  # by default they never end
    with needs_extra("ray"):
        import ray

    ours = not ray.is_initialized()
    if ours:
        _check_listening(address)
        _check_on_a_node(address)
        try:
            ray.init(address, include_dashboard=False, log_to_driver=False, logging_level="ERROR")
        except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise InputError(f"cannot join the Ray cluster at {address}: {error}") from None
    try:
        # Tasks are pure, so one whose worker dies can simply run again elsewhere.
        remote = ray.remote(max_retries=_RETRIES, scheduling_strategy="SPREAD")(run)
        cores = int(ray.cluster_resources().get("CPU", 1))
        yield lambda task: remote.remote(task).future(), max(cores, 1)
    except ray.exceptions.RayTaskError:
        raise
    except ray.exceptions.RayError as error:
        raise WorkerError(f"a Ray worker died ({type(error).__name__})") from None
    finally:
        if ours:
            ray.shutdown()


def _check_listening(address: str) -> None:
    """Ray itself retries a wrong address for many minutes."""
    if address == "auto":
        return
    host, _, port = address.removeprefix("ray://").rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, ValueError, OverflowError) as error:
        raise InputError(f"no Ray cluster answers at {address} (HOST:PORT): {error}") from None


def _check_on_a_node(address: str) -> None:
    """From elsewhere Ray would wait a long time, and then not say why."""
    names = (process.info["name"] or "" for process in psutil.process_iter(["name"]))
    if not address.startswith("ray://") and not any(name.startswith("raylet") for name in names):
        raise InputError(
            f"no Ray cluster has a node on this machine, and {address} works only from one. "
            'From elsewhere, pip install "ray[client]" and give ray://HOST:10001'
        )
