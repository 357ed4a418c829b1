"""The last audit in a folder, which is given again without any slow import if nothing has changed since."""

import hashlib
import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from rich.console import Console

from enoughdata._campaign.settings import CODE, MEMORY_FILE, PATHS, PRIVATE, Settings, as_stored, names_code
from enoughdata._files import REPORT_FILES, file_digest, to_json, write_outputs, write_text
from enoughdata._running.libraries import PYTHON, own_source

_NOTE = ".last-audit.json"
# Past this, reading a file twice more would delay a refusal, and save little beside its audit.
_MOST_BYTES = 10**9


class LastAudit:
    """``arguments`` are the command's, and ``settings`` are those among them and those that are remembered.

    Paths count by their content, but for ``out``.

    Only a table with a built-in model and metric is recognised: anything else depends on files that are not named.
    """

    def __init__(self, arguments: dict[str, Any], settings: Settings) -> None:
        self._out = arguments["out"]
        self.settings = settings
        self._stamp = None
        with suppress(OSError):
            self._stamp = _stamp(arguments, settings)

    def reprint_if_unchanged(self) -> bool:
        """Print it again, if it stands and its files are as it left them."""
        try:
            note = json.loads((self._out / _NOTE).read_bytes())
            if not self._stamp or [note["stamp"], note["outputs"]] != [self._stamp, self._outputs()]:
                return False
        except (OSError, ValueError, KeyError, TypeError):
            return False
        report = json.loads((self._out / "report.json").read_bytes())
        report["method"]["reused"] = report["method"]["fits"]
        write_outputs(self._out, {"report.json": to_json(report)})
        self.keep(report, note["printed"])
        sys.stdout.write(note["printed"])
        return True

    def keep(self, report: dict[str, Any], printed: str) -> None:
        """An audit in which something failed is tried again."""
        failed = any(note["code"] in ("fits_failed", "stage_failed") for note in report["notes"])
        if self._stamp and report["kind"] == "table" and not failed:
            note = {"stamp": self._stamp, "outputs": self._outputs(), "printed": printed}
            write_text(self._out / _NOTE, json.dumps(note))

    def _outputs(self) -> list[Any]:
        own = [*(self._out / name for name in REPORT_FILES), self._out / PRIVATE / MEMORY_FILE]
        digests = [file_digest(file) for file in own if file.exists()]
        # A printed command names a file that is not there yet.
        names = sorted(file.name for file in self._out.glob("[!.]*-*"))
        return [digests, names, (self._out / "fits.sqlite").stat().st_mtime_ns]


def _stamp(arguments: dict[str, Any], settings: Settings) -> str | None:
    """A digest of all that an audit's output depends on, or None if some of that is not known."""
    if arguments["budget"] is not None or arguments["scheduler"] is not None or arguments["add"]:
        return None
    if arguments["forget"] or any(names_code(settings.get(name)) for name in CODE):
        return None
    files = [settings[name] for name in PATHS if name in settings]
    if not all(file.is_file() and file.stat().st_size < _MOST_BYTES for file in files):
        return None
    console = Console()
    screen = (console.is_terminal, console.width, console.color_system, console.encoding)
    installed = [info.name for place in sys.path for info in sorted(Path(place).glob("*.dist-info"))]
    remembered = sorted(as_stored(settings, arguments["out"]).items())
    known = [arguments, remembered, list(map(file_digest, files)), PYTHON, own_source(), installed, screen]
    return hashlib.sha256(ascii(known).encode()).hexdigest()
