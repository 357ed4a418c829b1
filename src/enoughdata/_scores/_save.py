"""The files of a report of scores."""

from pathlib import Path

from enoughdata._files import to_json, write_texts
from enoughdata._scores._view import view_of
from enoughdata.report._html import page
from enoughdata.report._measured import MeasuredResults


def save(results: MeasuredResults, folder: Path) -> Path:
    """Write ``report.json`` and ``report.html``, and return the page's path."""
    write_texts(
        {folder / "report.json": to_json(results), folder / "report.html": page(results, view_of(results))}
    )
    return folder / "report.html"
