"""Bringing a ``report.json`` of an earlier release up to date. No other code knows what those looked like.

Each step fills in keys that a file lacks, and leaves an up-to-date file as it is.
"""

import math
from copy import deepcopy
from typing import Any

import numpy as np
from scipy.special import logit

from enoughdata._curves.curve import Curve
from enoughdata._curves.tasks import METRICS
from enoughdata._files import plain
from enoughdata._forecast.extrapolator import LEVELS
from enoughdata._forecast.forecast import BAND_LEVELS
from enoughdata._forecast.pooling import perfect_score
from enoughdata._forecast.quantiles import QuantileDistribution, interpolated
from enoughdata._notes import Level
from enoughdata._results.json import Document, metric_of
from enoughdata._results.results import NO_SKILL

_UNITS = {"table": "row", "images": "image", "text": "text"}
# What earlier releases wrote, where today's write a code.
_NO_SKILL_WORDS = "The model is not clearly better than always guessing the"
_CONSTANT_WORDS = "It has the same value in every row."


def upgrade(stored: Document) -> Document:
    """The document as today's release would have written it. It may still lack a decision."""
    document = deepcopy(stored)
    document.setdefault("kind", "table")
    document.setdefault("unit", _UNITS.get(document["kind"]))
    _add_constants(document)
    if "metric_range" not in document:
        _from_first_release(document)
    _add_changes(document.get("dimensions"))
    _add_kept(document)
    _add_notes(document)
    _add_goal(document)
    _add_price(document)
    _add_settings(document)
    _add_reason(document.get("decision"))
    for owner in (document, *document.get("models", [])):
        _add_distribution(owner, document)
    return document


def _add_constants(document: Document) -> None:
    """A table's constant columns were marked only by the words of their reason."""
    findings = document.get("dimensions")
    if document["kind"] == "table" and findings and "constants" not in findings:
        evidence = findings["evidence"]
        findings["constants"] = [name for name in evidence if evidence[name]["reason"] == _CONSTANT_WORDS]


def _from_first_release(document: Document) -> None:
    built_in = METRICS.get(document["metric"])
    document["metric_range"] = plain(built_in.range) if built_in else [None, None]

    # One repeat gave no interval, which was saved as the metric's whole range.
    curve = document["curve"]
    if sum(score is not None for score in curve["scores"][-1]) < 2:
        curve["now"].update(low=None, high=None)


def _add_kept(document: Document) -> None:
    """Columns were called unrelated even where the model did clearly worse without them."""
    findings = document.get("dimensions")
    if document["kind"] != "table" or not findings or "kept" in findings:
        return
    cost = findings["cost"]
    if cost and (cost["high"] or math.inf) < 1:
        exempt = {*findings["identifiers"], *findings["constants"]}
        unrelated = [name for name, verdict in findings["verdicts"].items() if verdict == "unrelated"]
        findings["kept"] = [name for name in unrelated if name not in exempt]


def _add_changes(part: Any) -> None:
    """Give every gain inside ``part`` its change in the score, for which no interval was saved."""
    if isinstance(part, dict):
        if "score_before" in part and "change" not in part:
            part["change"] = {"value": part["score_after"] - part["score_before"], "low": None, "high": None}
        part = list(part.values())
    if isinstance(part, list):
        for inner in part:
            _add_changes(inner)


def _add_notes(document: Document) -> None:
    if "notes" in document:
        return
    document["notes"] = []
    for text in document["warnings"]:
        code = NO_SKILL if text.startswith(_NO_SKILL_WORDS) else "stored"
        level = Level.ALARM if text in document.get("alarms", []) else Level.WARNING
        document["notes"].append({"code": code, "level": level, "text": text})


def _add_goal(document: Document) -> None:
    """The goal was kept in the forecast, which was there even when too few sizes left it empty."""
    forecast = document["forecast"]
    if forecast:
        document.setdefault("goal", forecast["goal"])
        if not forecast.get("points"):
            document["forecast"] = None


def _add_price(document: Document) -> None:
    """Every report was a first round, and only its plan held the price of a label."""
    if "label_cost" in document:
        return
    plan = (document["forecast"] or {}).get("plan") or {}
    document["label_cost"] = plan.get("label_cost")
    document["spent"] = None if document["label_cost"] is None else 0


def _add_settings(document: Document) -> None:
    """What can be told of the user's settings. The model's name cannot."""
    if "settings" in document:
        return
    plan = (document["forecast"] or {}).get("plan") or {}
    settings = {
        "goal": document.get("goal"),
        "metric": document["metric"] if document["metric"] in METRICS else "own",
        "label_cost": document["label_cost"],
        "penalty": plan.get("penalty"),
        "currency": (document.get("decision") or {}).get("currency"),
    }
    document["settings"] = {name: value for name, value in settings.items() if value is not None}


def _add_reason(decision: Document | None) -> None:
    if decision is None or "reason" in decision:
        return
    options = decision["options"]
    decision["reason"] = None
    decision["is_about_first_option"] = bool(options) and options[0]["what"] in decision["sentence"]


def _add_distribution(owner: Document, document: Document) -> None:
    """Rebuild a forecast's distribution from the band and the points that were saved, so that it repeats them."""
    forecast = owner["forecast"]
    if forecast is None or forecast.get("distribution"):
        return
    curve = Curve(owner["curve"]["sizes"], owner["curve"]["scores"], metric_of(document))
    today = QuantileDistribution.of(curve, document.get("sampling_error", 0.0))

    def log_loss(scores: Any) -> np.ndarray:
        loss = curve.metric.sign * (perfect_score(curve) - np.array(scores, float))
        return np.sort(np.log(loss.clip(today.floor)))

    band = forecast["band"]
    rows = dict(zip(today.doublings(band["sizes"]).tolist(), log_loss(band["quantiles"]), strict=True))
    for point in forecast["points"]:
        (doublings,) = today.doublings([point["n"]]).tolist()
        better, median, worse = log_loss([point["value"], point["low"], point["high"]])
        # A point has no quartiles. Those of a normal distribution lie 0.41 of the way to the ends of a 90% interval.
        row = [better, median + 0.41 * (better - median), median, median + 0.41 * (worse - median), worse]
        if doublings >= 0:
            rows = {knot: other for knot, other in rows.items() if abs(knot - doublings) > 1e-3}
            rows[doublings] = np.array(row)

    saved = {knot: interpolated(logit(LEVELS), logit(BAND_LEVELS), row) for knot, row in rows.items()}
    measured = {knot: row for knot, row in zip(today.knots.tolist(), today.log_loss, strict=True) if knot < 0}
    knots, table = zip(*sorted((measured | saved).items()), strict=True)
    forecast["distribution"] = plain(
        {"knots": knots, "log_loss": table, "floor": today.floor, "sampling_error": today.sampling_error}
    )
