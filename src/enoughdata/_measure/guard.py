"""Run as a script: start a command, and end it and all that it started when our standard input closes.

That happens however the process that started us ends, even by SIGKILL. It imports nothing of the package.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import psutil

_SECONDS_TO_CLEAN_UP = 3
_SECONDS_BETWEEN_LOOKS = 1
_MOST_ROUNDS = 5
_PR_SET_CHILD_SUBREAPER = 36


class Descendants:
    """Every process that the command starts, in whatever session or process group.

    Linux hands us those whose parent has ended. Elsewhere they are known only if we saw them before that.
    """

    def __init__(self) -> None:
        self._seen: set[psutil.Process] = set()
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    def look(self) -> list[psutil.Process]:
        """Those that are running."""
        self._seen.update(psutil.Process().children(recursive=True))
        self._seen = set(filter(_is_running, self._seen))
        return list(self._seen)

    def end(self) -> None:
        """Ask them to end, and then kill those that are left, with any that they started meanwhile."""
        for process in self.look():
            with suppress(psutil.Error):
                process.terminate()
        psutil.wait_procs(self._seen, _SECONDS_TO_CLEAN_UP)
        for _ in range(_MOST_ROUNDS):
            if not self.look():
                return
            for process in self._seen:
                with suppress(psutil.Error):
                    process.kill()
            psutil.wait_procs(self._seen, _SECONDS_BETWEEN_LOOKS)


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def main(words: list[str]) -> int:
    """The command's exit status, as a shell would give it."""
    descendants = Descendants()
    is_over = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: is_over.set())
    try:
        command = subprocess.Popen(words, stdin=subprocess.DEVNULL, start_new_session=True)
    except OSError as error:
        sys.exit(f"{words[0]} could not be started: {error.strerror}")

    def wait_for_command() -> None:
        command.wait()
        is_over.set()

    def wait_for_parent() -> None:
        os.read(0, 1)
        is_over.set()

    threading.Thread(target=wait_for_command, daemon=True).start()
    threading.Thread(target=wait_for_parent, daemon=True).start()
    while not is_over.wait(_SECONDS_BETWEEN_LOOKS):
        descendants.look()
    status = command.returncode
    descendants.end()
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(command.pid, signal.SIGKILL)
    if status is None:
        return 128 + signal.SIGTERM
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    os._exit(main(sys.argv[1:]))
