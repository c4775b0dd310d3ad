"""Runs a command in namespaces of its own: only loopback, and no process outlives it."""

import os
import shutil
import socket
import struct
import subprocess
import sys

from helpers import lacking

UNSHARE = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]


def run_isolated(*command, home, timeout=400):
    if not shutil.which("unshare"):
        lacking("Linux's unshare")
    unshare = UNSHARE + ([] if os.geteuid() == 0 else ["--map-root-user"])
    if subprocess.run([*unshare, "true"]).returncode:
        lacking("the right to make a network namespace")
    # With this file in its home folder, Ray does not look for cloud metadata.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    env = os.environ | {"HOME": str(home), "RAY_USAGE_STATS_ENABLED": "0"}
    env.setdefault("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))
    arguments = [*unshare, sys.executable, __file__, *map(str, command)]
    done = subprocess.run(
        arguments, capture_output=True, text=True, env=env, cwd=home, timeout=timeout
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-6000:]
    return done.stdout


if __name__ == "__main__":
    import fcntl

    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    set_flags, up = 0x8914, 1
    fcntl.ioctl(socket.socket(), set_flags, struct.pack("16sH22x", b"lo", up))
    sys.exit(subprocess.call(sys.argv[1:]))
