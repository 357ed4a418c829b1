"""Run as a script: start a command, and end it and its children when our standard input closes.

That happens however the process that started us ends, even by SIGKILL. It imports nothing of the package.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

_SECONDS_TO_CLEAN_UP = 3


def _end(child: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(child.pid)], capture_output=True)
        return
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            child.wait(_SECONDS_TO_CLEAN_UP)
        os.killpg(child.pid, signal.SIGKILL)


def _watch(child: subprocess.Popen[bytes]) -> None:
    os.read(0, 1)
    _end(child)


if __name__ == "__main__":
    try:
        command = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, start_new_session=True)
    except OSError as error:
        sys.exit(f"{sys.argv[1]} could not be started: {error.strerror}")
    threading.Thread(target=_watch, args=[command], daemon=True).start()
    status = command.wait()
    _end(command)
    os._exit(status if status >= 0 else 128 - status)
