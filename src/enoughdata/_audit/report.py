"""The result of an audit, and its files."""

import html
import json
import math
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
from cattrs import BaseValidationError, transform_error
from rich.console import Console

from enoughdata._curves.curve import Curve, Estimate
from enoughdata._errors import InputError
from enoughdata._files import check_new_place, moved_note, plain, subject_of, to_json, write_outputs
from enoughdata._forecast.extrapolator import shipped_weights
from enoughdata._forecast.forecast import Forecast, NeededSize
from enoughdata._forecast.options import ForecastOptions
from enoughdata._forecast.pilot import Distribution, PilotForecast
from enoughdata._forecast.results import (
    BacktestPoint,
    Band,
    ForecastResult,
    PartResult,
    Point,
    ScoreAt,
    Trivial,
)
from enoughdata._io.tables.source import ReadOptions
from enoughdata._kinds import PACKAGES
from enoughdata._kinds.kind import TrimRequest, kind_named
from enoughdata._labels.check import Identifiers, LabelCheck, as_csv
from enoughdata._printable import printable
from enoughdata._report.decision import decide
from enoughdata._report.json import typed
from enoughdata._report.results import (
    FORMAT_VERSION,
    MEASURED,
    Decision,
    InputFindings,
    LabelFindings,
    MeasuredResults,
    Outlook,
    Planning,
    Results,
)
from enoughdata._report.sentences import SUSPECTS_FILE
from enoughdata._report.terminal import as_text, print_results, source_lines
from enoughdata._report.view import View
from enoughdata._running.runner import Runner
from enoughdata._scores.view import view_of

AnyResults = TypeVar("AnyResults", bound=Outlook)


class ReportCurve(Curve):
    """A `Curve` with the score ``now``, the name of its ``shape``, and the ``trivial`` score of guessing."""

    now: ScoreAt
    shape: str | None
    trivial: Trivial | None

    def __init__(self, results: Outlook) -> None:
        curve = results.curve
        super().__init__(curve.sizes, curve.scores, results.scorer)
        vars(self).update(now=curve.now, shape=curve.shape, trivial=curve.trivial)


class ReportForecast(Forecast):
    """A `Forecast` with what the audit read off it, each under its name in ``report.json``."""

    def __init__(self, curve: Curve, result: ForecastResult, sampling_error: float = 0.0) -> None:
        super().__init__(curve, shipped_weights(), sampling_error)
        self._keep(result)

    def _keep(self, result: ForecastResult) -> None:
        self.goal: float | None = result.goal
        self.have: float = result.have
        self.points: list[Point] = result.points
        self.size_for_goal: NeededSize | None = result.size_for_goal
        self.reached_at: float | None = result.reached_at
        self.backtest: list[BacktestPoint] = result.backtest
        self.classes: list[PartResult] = result.classes
        self.slices: list[PartResult] = result.slices


class ReportPilotForecast(PilotForecast, ReportForecast):
    """The same for a report that holds its forecast's distribution, as an audit's does after release 0.1."""

    def __init__(self, curve: Curve, result: ForecastResult, distribution: Distribution) -> None:
        super().__init__(curve, distribution, result.have)
        self._keep(result)


class ReleasedForecast(ReportForecast):
    """An audit's forecast from release 0.1. Where it saved a figure, that stands against today's forecaster."""

    def __init__(self, curve: Curve, result: ForecastResult, band: Band) -> None:
        super().__init__(curve, result)
        self._band = band

    def at(self, n: float, level: float = 0.9) -> Estimate:
        found, sizes = super().at(n, level), self._band.sizes
        if level != 0.9 or not sizes[0] <= n <= sizes[-1]:
            return found
        low, _, value, _, high = (
            float(np.interp(np.log(n), np.log(sizes), one)) for one in self._band.quantiles.T
        )
        return next(
            (Estimate(p.value, p.low, p.high) for p in self.points if p.n == n), Estimate(value, low, high)
        )


def forecast_of(results: Outlook) -> ReportForecast | None:
    """None if the forecast was left out, or had too few sizes."""
    result = results.forecast
    if not (result and result.points):
        return None
    if results.metric_range is None and result.band:
        return ReleasedForecast(ReportCurve(results), result, result.band)
    if result.distribution is None:
        luck = results.sampling_error if isinstance(results, MeasuredResults) else 0.0
        return ReportForecast(ReportCurve(results), result, luck)
    return ReportPilotForecast(ReportCurve(results), result, result.distribution)


def with_decision(results: AnyResults, view: View | None, terms: ForecastOptions | None = None) -> AnyResults:
    """The results with their decision. A report of release 0.1 has none, and its plan tells the ``terms``."""
    if results.decision is not None:
        return results
    if results.metric_range is None and np.isfinite(results.curve.scores[-1]).sum() < 2:
        # In release 0.1 one repeat gave no interval, which was saved as the metric's whole range.
        now = replace(results.curve.now, low=-math.inf, high=math.inf)
        results = replace(results, curve=replace(results.curve, now=now))
    plan = results.forecast.plan if results.forecast else None
    terms = terms or ForecastOptions(label_cost=plan.label_cost if plan else None)
    return replace(results, decision=decide(results, forecast_of(results), view, terms))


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
        from enoughdata._report.page import page

        return page(self._audited, self._view)

    def to_methods(self) -> str:
        """The content of ``methods.md``: a paragraph for a grant or a paper."""
        from enoughdata._report.methods import methods

        if self._is_measured:
            raise InputError("Only an audit writes a paragraph of methods. This report is of scores alone.")
        return methods(self._audited, self._view)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the curve, its forecast and the goal."""
        from enoughdata._plots.style import axes_or_new
        from enoughdata._report.page import draw_outlook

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


def trim_files(
    path: Path, audit: Path, out: Path, reading: dict[str, Any], runner: Runner, keep: int | None = None
) -> list[str]:
    """Return the lines to print. The audit says what kind of data ``path`` holds.

    The audited file itself is read with the audit's options, unless ``reading`` replaces them.
    """
    results = open_results(audit)
    if results.dimensions is None:
        raise InputError(
            f"The audit in {audit} did not judge the inputs, so there is nothing to trim by. Run it again "
            "without --only, or see its warnings."
        )
    if keep is not None and results.kind != "table":
        raise InputError(
            f"--keep is for tables, and the audit in {audit} is of {results.kind}. Leave it out."
        )
    if results.source and results.source.name in (path.name, path.resolve().name):
        reading = (results.source.reading or {}) | reading
    check_new_place(out, path)
    return kind_named(results.kind).trim(
        TrimRequest(path, audit, out, ReadOptions(**reading), keep), results, runner
    )
