"""`Results` as the content of ``report.json``, and back.

Most fields are keys as they stand. The functions here handle the few that the file lays out in another way.
"""

import math
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np
from cattrs import Converter, override
from cattrs.gen import make_dict_structure_fn

from enoughdata._curves.curve import Curve, Estimate, Evidence, Interval, ScoreAt, Trivial
from enoughdata._curves.metrics import Metric
from enoughdata._files import plain
from enoughdata._forecast.distribution import Distribution
from enoughdata._forecast.forecast import Forecast
from enoughdata._forecast.quantiles import QuantileDistribution
from enoughdata._forecast.trend import TrendDistribution
from enoughdata._notes import Note
from enoughdata._results.findings import Gain
from enoughdata._results.labellers import Annotator
from enoughdata._results.results import AnyResults

FORMAT_VERSION = 1

Document = dict[str, Any]
Result = TypeVar("Result")


def to_document(results: AnyResults) -> Document:
    """The results in the plain values of strict JSON."""
    metric = results.curve.metric
    document = {
        "format_version": FORMAT_VERSION,
        "metric": metric.name,
        "greater_is_better": metric.greater_is_better,
        "metric_range": metric.range,
        **_fields(results),
        "rounds": results.rounds,
        "effective_dimension": results.effective_dimension,
        "warnings": results.notes,
        "alarms": results.alarms,
        "notes": [{"code": note.code, "level": note.level, "text": note.text} for note in results.notes],
    }
    del document["earlier"]
    writers: dict[type, Callable[[Any], Any]] = {
        Curve: _curve_keys,
        Forecast: _forecast_keys,
        Distribution: _distribution_keys,
        Gain: _gain_keys,
        Annotator: _annotator_keys,
    }
    return plain(document, writers)


def from_document(document: Document, kind: type[AnyResults]) -> AnyResults:
    """The results in an up-to-date document. ``kind`` has the types of their data and their findings."""
    converter = _new_converter(metric_of(document))
    # A forecast continues the curve that stands beside it in the file.
    for owner in (document, *document.get("models", [])):
        if owner["forecast"] is not None:
            owner["forecast"] = {**owner["forecast"], "curve": owner["curve"]}
    return converter.structure(document | {"earlier": document.get("rounds", [])[:-1]}, kind)


def typed(values: Any, kind: type[Result]) -> Result:
    """A result that holds no curve, from its plain values in the store. Unknown keys are passed over."""
    return _converter_without_curves().structure(values, kind)


def metric_of(document: Document) -> Metric:
    """The built-in metric that a document names, or else the user's own without its function."""
    from enoughdata._curves.tasks import METRICS  # It needs scikit-learn, which is slow to import.

    low, high = _interval(document["metric_range"])
    own = Metric(document["metric"], greater_is_better=document["greater_is_better"], range=(low, high))
    built_in = METRICS.get(own.name)
    if built_in and (built_in.sign, built_in.range) == (own.sign, own.range):
        return built_in
    return own


def _fields(result: Any) -> Document:
    return {field.name: getattr(result, field.name) for field in fields(result)}


def _curve_keys(curve: Curve) -> Document:
    """A curve that is only there for comparison has just its scores."""
    keys: Document = {"sizes": curve.sizes, "scores": curve.scores}
    if curve.now is None:
        return keys
    return keys | {
        "autc": curve.autc(),
        "autc_interval": curve.autc_interval(),
        "log_autc": curve.autc(log=True),
        "log_autc_interval": curve.autc_interval(log=True),
        "now": curve.now,
        "shape": curve.shape,
        "trivial": curve.trivial,
        "evidence": curve.evidence,
    }


def _forecast_keys(forecast: Forecast) -> Document:
    keys = _fields(forecast)
    keys["plan"] = keys.pop("goal_plan")
    return keys


def _distribution_keys(distribution: Distribution) -> Document:
    return {name: value for name, value in _fields(distribution).items() if name not in ("curve", "have")}


def _gain_keys(gain: Gain) -> Document:
    keys = _fields(gain)
    curve = keys.pop("curve")
    return keys | {"sizes": curve.sizes, "scores": curve.scores}


def _annotator_keys(annotator: Annotator) -> Document:
    """The file gets sent on, so it names nobody. The names of columns are no secret."""
    return _fields(annotator) | {"name": annotator.name if annotator.is_column else ""}


@cache
def _converter_without_curves() -> Converter:
    return _new_converter(None)


def _new_converter(metric: Metric | None) -> Converter:
    """A reader of plain values, whose curves are in that metric."""
    converter = Converter()

    def read_curve(keys: Document, _: type) -> Curve:
        assert metric is not None
        curve = Curve(keys["sizes"], keys["scores"], metric)
        if "now" not in keys:
            return curve
        return curve._with(
            now=converter.structure(keys["now"], ScoreAt),
            shape=keys["shape"],
            trivial=keys.get("trivial") and converter.structure(keys["trivial"], Trivial),
            evidence=keys.get("evidence") and converter.structure(keys["evidence"], Evidence),
            _autc_intervals=(_interval(keys["autc_interval"]), _interval(keys["log_autc_interval"])),
        )

    def read_distribution(keys: Document, _: type) -> Distribution:
        if "trend" in keys:
            return converter.structure(keys, TrendDistribution)
        return converter.structure(keys, QuantileDistribution)

    def forecast_reader(kind: type) -> Callable[..., Forecast]:
        read: Callable[..., Any] = make_dict_structure_fn(kind, converter, goal_plan=override(rename="plan"))

        def read_forecast(keys: Document, _: type) -> Forecast:
            distribution = keys["distribution"] | {"curve": keys["curve"], "have": keys["have"]}
            return read(keys | {"distribution": distribution}, kind)

        return read_forecast

    def estimate_reader(kind: type) -> Callable[..., Estimate]:
        """An end that is null is infinite. A field such as ``from_`` has the key ``from``."""
        renamed = [field.name for field in fields(kind) if field.name.endswith("_")]
        special: dict[str, Any] = {name: override(rename=name.removesuffix("_")) for name in renamed}
        special["low"] = override(struct_hook=lambda value, _: _number(value, -math.inf))
        special["high"] = override(struct_hook=lambda value, _: _number(value, math.inf))
        read: Callable[..., Any] = make_dict_structure_fn(kind, converter, **special)
        if issubclass(kind, Gain):
            return lambda keys, _: read(
                keys | {"curve": {"sizes": keys["sizes"], "scores": keys["scores"]}}, kind
            )
        return read

    converter.register_structure_hook(float, lambda value, _: _number(value))
    converter.register_structure_hook(np.ndarray, lambda values, _: _array(values))
    converter.register_structure_hook(Interval, lambda ends, _: _interval(ends))
    converter.register_structure_hook(Note, lambda keys, _: Note(keys["code"], keys["level"], keys["text"]))
    converter.register_structure_hook(Curve, read_curve)
    converter.register_structure_hook_func(lambda kind: kind is Distribution, read_distribution)
    converter.register_structure_hook_factory(lambda kind: kind is Forecast, forecast_reader)
    converter.register_structure_hook_factory(_is_estimate, estimate_reader)
    return converter


def _is_estimate(kind: Any) -> bool:
    return isinstance(kind, type) and is_dataclass(kind) and issubclass(kind, Estimate)


def _number(value: Any, null: float = math.nan) -> Any:
    """JSON has no NaN or infinity, so those were written as null. A whole number stays whole."""
    if value is None:
        return null
    return value if isinstance(value, int) else float(value)


def _interval(ends: list[float | None]) -> Interval:
    return Interval(_number(ends[0], -math.inf), _number(ends[1], math.inf))


def _array(values: Any) -> np.ndarray:
    array = np.array(values)
    return array if array.dtype.kind == "i" else array.astype(float)
