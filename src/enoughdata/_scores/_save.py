"""The files of a report of scores."""

from collections.abc import Sequence
from pathlib import Path

from enoughdata._files import moved_note, to_json, write_outputs
from enoughdata._scores._view import view_of
from enoughdata.report._html import page
from enoughdata.report._measured import MeasuredResults


def save(
    results: MeasuredResults, folder: Path, inputs: Sequence[Path] = (), subject: str | None = None
) -> list[str]:
    """Write ``report.json`` and ``report.html`` as `write_outputs` does, and return the lines that tell of it."""
    texts = {"report.json": to_json(results), "report.html": page(results, view_of(results))}
    moved = write_outputs(folder, texts, subject=subject, inputs=inputs)
    return [f"The full report is {folder / 'report.html'}", *moved_note(moved)]
