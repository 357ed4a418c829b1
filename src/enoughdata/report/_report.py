"""The result of an audit."""

import html
import io
import json
from collections.abc import Mapping
from copy import deepcopy
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from enoughdata._errors import InputError
from enoughdata._files import plain, to_json, write_texts
from enoughdata.report._kinds import KINDS, kind_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMAT_VERSION = 1
_KEYS = {"format_version", "metric", "data", "curve", "forecast", "dimensions", "warnings"}


class Report:
    """One summary, which prints as sentences, shows as a page in a notebook, and saves as JSON and HTML."""

    def __init__(self, summary: Mapping[str, Any]) -> None:
        self._summary = plain(summary)

    def to_dict(self) -> dict[str, Any]:
        """The content of ``report.json``."""
        return deepcopy(self._summary)

    def to_html(self) -> str:
        """The content of ``report.html``."""
        from enoughdata.report._html import page

        return page(self._summary)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the curve, its forecast and the goal."""
        from enoughdata.plots._style import axes_or_new
        from enoughdata.report._figures import draw_outlook

        return draw_outlook(self._summary, axes_or_new(ax))

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write ``report.json`` and ``report.html`` into ``folder``, and return the page's path."""
        folder = Path(folder)
        write_texts({folder / "report.json": to_json(self._summary), folder / "report.html": self.to_html()})
        return folder / "report.html"

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Open a saved report, from its folder or from its ``report.json``."""
        path = Path(folder) if Path(folder).is_file() else Path(folder) / "report.json"
        remedy = "Name the folder that an audit wrote (its --out), or run the audit again."
        try:
            summary = json.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}. {remedy}") from error
        except ValueError as error:
            raise InputError(f"{path} is damaged: {error}. {remedy}") from error
        version = summary.get("format_version") if isinstance(summary, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format {version}, and this release reads up to format {FORMAT_VERSION}. "
                "Upgrade enoughdata."
            )
        if version is None or not summary.keys() >= _KEYS:
            raise InputError(f"{path} is not the report of an audit. {remedy}")
        if kind_of(summary) not in KINDS:
            raise InputError(
                f"{path} is of a kind of data that this release does not know. Upgrade enoughdata."
            )
        return cls(summary)

    def __repr__(self) -> str:
        from rich.console import Console

        from enoughdata.report._terminal import print_summary

        text = io.StringIO()
        print_summary(
            self._summary, Console(file=text, force_terminal=False, force_jupyter=False, highlight=False)
        )
        return text.getvalue().rstrip()

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles out of the notebook.
        page = html.escape(self.to_html())
        return f'<iframe sandbox srcdoc="{page}" title="Data audit" style="width:100%;height:48rem;border:0"></iframe>'
