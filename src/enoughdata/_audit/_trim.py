"""Writing a data set without what an audit found to be waste."""

from pathlib import Path
from typing import Any

from enoughdata._kinds.tables._trim import trim_table
from enoughdata._running._runner import Runner
from enoughdata.report._kinds import kind_of
from enoughdata.report._report import Report


def trim_files(path: Path, audit: Path, out: Path, reading: dict[str, Any], runner: Runner) -> list[str]:
    """Return the lines to print. The audit says what kind of data ``path`` holds."""
    summary = Report.load(audit).to_dict()
    if kind_of(summary) == "images":
        from enoughdata._kinds.images._trim import trim_images

        return trim_images(path, summary, audit, out, reading, runner)
    if kind_of(summary) == "text":
        from enoughdata._kinds.texts._trim import trim_text

        return trim_text(path, summary, audit, out, reading)
    return trim_table(path, summary, audit, out, reading)
