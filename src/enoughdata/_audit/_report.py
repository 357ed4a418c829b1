"""The result of an audit, and its files."""

import html
import json
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from cattrs import BaseValidationError, transform_error
from rich.console import Console

from enoughdata._audit._reopened import ReportCurve, ReportForecast, forecast_of, with_decision
from enoughdata._errors import InputError
from enoughdata._files import moved_note, plain, subject_of, to_json, write_outputs
from enoughdata._kinds import PACKAGES
from enoughdata._kinds._kind import kind_named
from enoughdata._labels._check import LabelCheck
from enoughdata._labels._findings import Identifiers, as_csv
from enoughdata._printable import printable
from enoughdata._scores._view import view_of
from enoughdata.report._json import typed
from enoughdata.report._label_results import LabelFindings
from enoughdata.report._label_sentences import SUSPECTS_FILE
from enoughdata.report._measured import MEASURED, MeasuredResults
from enoughdata.report._planning import Planning
from enoughdata.report._results import FORMAT_VERSION, Decision, InputFindings, Outlook, Results
from enoughdata.report._terminal import as_text, print_results, source_lines
from enoughdata.report._view import View

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_KEYS = {"format_version", "metric", "data", "curve", "forecast", "dimensions", "warnings"}
_REMEDY = "Name the folder that an audit wrote, or run the audit again."


class Report:
    """What an audit found. It prints as sentences, shows as a page in a notebook, and saves as JSON and HTML.

    ``summary`` is the content of ``report.json``, which is kept whole.
    """

    def __init__(self, summary: Mapping[str, Any]) -> None:
        self._summary = plain(summary)
        self._identifiers: Identifiers = {}  # Of the suspect labels. Only suspects.csv shows them.

    @cached_property
    def curve(self) -> ReportCurve:
        """The learning curve: a :class:`Curve` that also has the score ``now``, with its interval."""
        return ReportCurve(self._results)

    @cached_property
    def forecast(self) -> ReportForecast | None:
        """A :class:`Forecast`, as in ``report.forecast.at(6000)``. None if it was left out, or had too few sizes."""
        return forecast_of(self._results)

    @property
    def decision(self) -> Decision:
        """What to do next: the ``action``, the ``sentence`` that says it, and the ``options`` that were measured."""
        assert self._results.decision is not None
        return self._results.decision

    @property
    def dimensions(self) -> InputFindings | None:
        """The ``verdicts`` on the columns, regions or words, and their ``cost``. None if they were left out."""
        return self._results.dimensions if isinstance(self._results, Results) else None

    @cached_property
    def labels(self) -> LabelCheck | None:
        """The ``suspects``, and the ``share`` of wrong labels. None if the labels were not checked."""
        found = self._results.labels if isinstance(self._results, Results) else None
        return LabelCheck(found, identifiers=self._identifiers) if isinstance(found, LabelFindings) else None

    @property
    def planning(self) -> Planning | None:
        """For a study: the ``test_sets``, the ``clinical`` criteria and the ``calibration``. None if left out."""
        return self._results.planning if isinstance(self._results, Results) else None

    @property
    def warnings(self) -> list[str]:
        """What a reader should know before believing the rest."""
        return list(self._results.warnings)

    def to_dict(self) -> dict[str, Any]:
        """The content of ``report.json``."""
        return deepcopy(self._summary)

    def to_html(self) -> str:
        """The content of ``report.html``."""
        from enoughdata.report._html import page

        return page(self._audited, self._view)

    def to_methods(self) -> str:
        """The content of ``methods.md``: a paragraph for a grant or a paper."""
        from enoughdata.report._methods import methods

        if self._is_measured:
            raise InputError("Only an audit writes a paragraph of methods. This report is of scores alone.")
        return methods(self._audited, self._view)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the curve, its forecast and the goal."""
        from enoughdata.plots._style import axes_or_new
        from enoughdata.report._figures import draw_outlook

        return draw_outlook(self._results, axes_or_new(ax))

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write ``report.json``, ``report.html``, ``methods.md`` and any ``suspects.csv``; return the page's path.

        An edited file, or a report of other scores, is not replaced. It moves to a subfolder of ``earlier``.
        """
        self._write(Path(folder))
        return Path(folder) / "report.html"

    def _write(self, folder: Path, inputs: Sequence[Path] = ()) -> list[Path]:
        """Write the files, and return those that were moved out of their way."""
        texts = {
            "report.json": to_json(self._summary),
            "report.html": self.to_html(),
        }
        if not self._is_measured:
            texts["methods.md"] = self.to_methods()
        if isinstance(found := getattr(self._results, "labels", None), LabelFindings):
            texts[SUSPECTS_FILE] = as_csv(found, self._identifiers)
        curve = self._results.curve
        subject = subject_of(self._summary.get("data"), curve.sizes, curve.scores)
        return write_outputs(folder, texts, subject=subject, inputs=inputs)

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Open a saved report, from its folder or from its ``report.json``."""
        path = Path(folder) if Path(folder).is_file() else Path(folder) / "report.json"
        try:
            summary = json.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}. {_REMEDY}") from error
        except ValueError as error:
            raise InputError(f"{path} is damaged: {error}. {_REMEDY}") from error
        version = summary.get("format_version") if isinstance(summary, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format {version}, and this release reads up to format {FORMAT_VERSION}. "
                "Upgrade enoughdata."
            )
        if version is None or not summary.keys() >= _KEYS:
            raise InputError(f"{path} is not the report of an audit. {_REMEDY}")
        if summary.get("kind", Results.kind) not in [*PACKAGES, MEASURED]:
            raise InputError(
                f"{path} is of a kind of data that this release does not know. Upgrade enoughdata."
            )
        return cls(summary)

    @cached_property
    def _results(self) -> Outlook:
        """What ``enoughdata forecast --json`` printed in release 0.1 has no ``data``: only a curve and its forecast."""
        try:
            if self._is_measured:
                return typed(self._summary, MeasuredResults)
            kind = kind_named(self._summary.get("kind", Results.kind))
            results = typed(self._summary, kind.results if "data" in self._summary else Outlook)
        except BaseValidationError as error:
            raise InputError(f"The report is damaged: {transform_error(error)[0]}. {_REMEDY}") from error
        return with_decision(results, kind.view if isinstance(results, Results) else None)

    @property
    def _is_measured(self) -> bool:
        return self._summary.get("kind") == MEASURED

    @property
    def _audited(self) -> Results[Any, Any]:
        if not isinstance(self._results, Results):
            raise InputError(f"This is a forecast, not the report of an audit. {_REMEDY}")
        return self._results

    @property
    def _view(self) -> View:
        if isinstance(self._results, MeasuredResults):
            return view_of(self._results)
        return kind_named(self._summary.get("kind", Results.kind)).view

    def __repr__(self) -> str:
        return as_text(self._results, self._view if isinstance(self._results, Results) else None)

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles out of the notebook.
        page = html.escape(self.to_html())
        return f'<iframe sandbox srcdoc="{page}" title="Data audit" style="width:100%;height:48rem;border:0"></iframe>'


def open_results(folder: Path) -> Results[Any, Any]:
    """The results in an audit's saved report."""
    if (report := Report.load(folder))._is_measured:
        raise InputError(f"{folder} holds a report of scores alone. {_REMEDY}")
    return report._audited


def save_and_print(report: Report, folder: Path, inputs: Sequence[Path]) -> Callable[[], str]:
    """Save a report, and print it for the command line. The function gives what a run without new fits would print."""
    moved = report._write(folder, inputs)
    page, results, view = folder / "report.html", report._audited, report._view

    def show(results: Results[Any, Any], console: Console) -> None:
        console.print()
        print_results(results, view, console)
        console.out(*map(printable, [*source_lines(results, view), f"The full report is {page}"]), sep="\n")

    def again() -> str:
        assert results.method
        with console.capture() as captured:
            show(replace(results, method=replace(results.method, reused=results.method.fits)), console)
        return captured.get()

    show(results, console := Console(highlight=False))
    for line in moved_note(moved):
        console.out(printable(line))
    return again
