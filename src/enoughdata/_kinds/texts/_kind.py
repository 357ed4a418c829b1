"""Setting up the audit of texts, and its third answer."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._audit._cost import gain
from enoughdata._audit._own_models import resolve_model
from enoughdata._audit._setup import Kind, Settings, Setup, Waste, plan
from enoughdata._audit._subject import FEWEST_ROWS, Roles, Subject, make_subject, make_test
from enoughdata._errors import InputError, listing
from enoughdata._kinds.texts import _models as models
from enoughdata._kinds.texts._embedding import embed
from enoughdata._kinds.texts._models import DESCRIPTIONS as DESCRIPTIONS
from enoughdata._kinds.texts._strings import as_texts
from enoughdata._kinds.texts._terms import judge_terms
from enoughdata._reading._columns import kind_of
from enoughdata._reading.table import find_column
from enoughdata._rows import take
from enoughdata._running._runner import Runner
from enoughdata.curves._curve import Curve
from enoughdata.curves._design import Design
from enoughdata.curves._experiment import try_to_measure
from enoughdata.curves._metrics import Task
from enoughdata.curves._models import fresh_model
from enoughdata.curves._variant import Variant
from enoughdata.networks._sentences import SentenceEncoder

_EMBEDDING_SHARE, _VERDICT_SHARE, _BASELINE_SHARE, _COST_SHARE = 0.6, 0.2, 0.35, 0.9
_MOST_MLP_TERMS = 5000


def set_up_text(
    X: Any,
    roles: Roles,
    settings: Settings,
    test: Any = None,
    sources: tuple[str, str] = ("the table", "the test set"),
    column: str | None = None,
) -> Setup:
    """``X`` is the texts, or a table whose ``column`` holds them. ``sources`` are what messages call the tables."""
    subject = make_subject(_as_table(X, "text"), roles, sources[0])
    inputs = dict(zip(subject.frame.columns.map(str), subject.frame.columns, strict=True))
    if column is None and len(inputs) > 1:
        raise InputError(f"Say which of {listing(inputs)} holds the texts, with --text.")
    name = next(iter(inputs)) if column is None else find_column(column, inputs, sources[0])
    unused = [other for other in inputs if other not in (name, subject.names.get("slice_by"))]
    subject = replace(_of_texts(subject, inputs[name]), ignored=[*subject.ignored, *unused])
    if isinstance(test, tuple) and test:
        test = (_as_table(test[0], inputs[name]), *test[1:])
    held_out = None if test is None else _of_texts(make_test(test, subject, roles, sources[1]), inputs[name])
    if not any(text.strip() for text in subject.X):
        raise InputError(f"Every text in {sources[0]} is empty. Check that it is the right data.")

    if encoder := models.encoder_named(settings.model):
        kind = EncodedText(settings, SentenceEncoder(encoder, settings.device or "cpu", models.OFFLINE))
        return kind.planned(subject, held_out)
    model = resolve_model(settings.model, DESCRIPTIONS)

    def build(task: Task) -> tuple[Any, str]:
        if isinstance(model, str):
            return models.tfidf_model(task), f"A{DESCRIPTIONS['tfidf'][1:]} (tfidf)"
        return models.own_model(model, settings.device)

    return plan(
        Text(), subject, held_out, settings, build, None if isinstance(model, str) else fresh_model(model, 0)
    )


def _as_table(X: Any, column: Any) -> Any:
    return X if hasattr(X, "columns") else pd.DataFrame({column: as_texts(X)}, dtype=object)


def _of_texts(subject: Subject, column: Any) -> Subject:
    values = subject.frame[column]
    if values.count() and (kind := kind_of(values)) in ("number", "date"):
        raise InputError(
            f"Column {str(column)!r} holds {kind}s, not texts. Name the texts' column with --text."
        )
    texts = as_texts(values)
    return replace(subject, X=texts, frame=pd.DataFrame({column: texts}, dtype=object))


def _texts(subject: Subject) -> list[str]:
    return subject.frame.iloc[:, 0].tolist()


def _on_texts(setup: Setup, name: str, model: Any) -> Design:
    """The audit's own subsets and test rows, for a model that takes the strings."""
    test = (_texts(setup.test), setup.test.y, setup.test.sample_weight) if setup.test else None
    return setup.design.of({name: Variant(model, _texts(setup.subject), test)})


class Text(Kind):
    """The dimensions are the words, and the phrases that many texts share."""

    name = noun = "text"
    curve_share = 0.5

    def describe(self, setup: Setup) -> dict[str, Any]:
        return {"columns": 1, "text_column": str(setup.subject.frame.columns[0])}

    def waste(self, setup: Setup, curve: Curve, goal: float | None, runner: Runner) -> Waste:
        task = setup.design.problem.target.task
        with runner.counting("Judging the words", 1) as advance:
            dimensions = judge_terms(setup.subject, task, setup.seed, runner, _VERDICT_SHARE)
            advance(1)
        warnings = _warnings(setup, dimensions)
        cost, curves = self.cost(setup, curve, goal, runner, warnings)
        return Waste(dimensions | cost, curves, warnings, _alarms(dimensions))

    def cost(
        self, setup: Setup, curve: Curve, goal: float | None, runner: Runner, warnings: list[str]
    ) -> tuple[dict[str, Any], list[Curve]]:
        """The report's ``cost``, and the curves that were measured for it."""
        model = setup.design.problem.variants["all"].model
        trimmed = self.trimmed(setup, model, curve, runner, warnings)
        return {"cost": gain(curve, trimmed, goal), "stand_in": None}, [trimmed] if trimmed else []

    @staticmethod
    def trimmed(setup: Setup, model: Any, curve: Curve, runner: Runner, warnings: list[str]) -> Curve | None:
        """The curve that pairs with ``curve``, with the filler learned and dropped inside each fit."""
        paired = _on_texts(setup, "trimmed", models.without_filler(model, setup.design.problem.target.task))
        paired = replace(paired, sizes=curve.sizes)
        found = try_to_measure(paired, runner, "the curve without filler", _COST_SHARE, warnings).get(
            "trimmed"
        )
        if found:
            warnings += [
                f"With filler dropped: {said}" for said in found.warnings if said not in curve.warnings
            ]
        return found

    def features(self, setup: Setup, train: np.ndarray, held: np.ndarray) -> tuple[Any, Any]:
        words, texts = models.tfidf().set_params(max_features=_MOST_MLP_TERMS), _texts(setup.subject)
        return words.fit_transform(take(texts, train)), words.transform(take(texts, held))


@dataclass(frozen=True, eq=False)
class EncodedText(Text):
    """Texts that a pretrained encoder embeds once, before any fit."""

    settings: Settings
    encoder: SentenceEncoder

    def planned(self, subject: Subject, held_out: Subject | None) -> Setup:
        """The setup for a linear model on ``X``."""
        description = f"A linear model on the embeddings of {self.encoder.name}, which stays frozen"
        return plan(
            self, subject, held_out, self.settings, lambda task: (models.embedding_head(task), description)
        )

    def prepare(self, setup: Setup, runner: Runner) -> Setup:
        parts = [part for part in (setup.subject, setup.test) if part]
        texts = [text for part in parts for text in part.X]
        embeddings, cut = embed(texts, self.encoder, runner, _EMBEDDING_SHARE)
        parts = [part.where(np.array([text in embeddings for text in part.X])) for part in parts]
        warnings = list(setup.warnings)
        if (done := sum(len(part.y) for part in parts)) < len(texts):
            short = f"The time budget allowed only {done:,} of the {len(texts):,} texts to be embedded"
            if min(len(part.y) for part in parts) < FEWEST_ROWS:
                raise InputError(f"{short}. Give a larger --budget. {models.OFFLINE}")
            warnings.append(f"{short}, and the curves and verdicts are of those. Run it again to embed more.")
        if cut:
            warnings.append(f"Texts too long for the encoder were read only in part: {cut:,} of them.")
        subject, *test = (replace(part, X=np.array([embeddings[text] for text in part.X])) for part in parts)
        # Chosen sizes may be more than a sample has.
        kind = self if done == len(texts) else replace(self, settings=replace(self.settings, sizes=None))
        again = kind.planned(subject, test[0] if test else None)
        return replace(again, warnings=warnings, source=setup.source)

    def cost(
        self, setup: Setup, curve: Curve, goal: float | None, runner: Runner, warnings: list[str]
    ) -> tuple[dict[str, Any], list[Curve]]:
        """Each fit drops its own words, and would have to embed every text anew. So TF-IDF stands in."""
        model = models.tfidf_model(setup.design.problem.target.task)
        paired = _on_texts(setup, "tfidf", model)
        whole = try_to_measure(paired, runner, "the curve of TF-IDF", _BASELINE_SHARE, warnings).get("tfidf")
        if whole is None:
            return {"cost": None, "stand_in": None}, []
        trimmed = self.trimmed(setup, model, whole, runner, warnings)
        stand_in = {"sizes": whole.sizes, "scores": whole.scores}
        return {"cost": gain(whole, trimmed, None), "stand_in": stand_in}, [whole, *filter(None, [trimmed])]

    def features(self, setup: Setup, train: np.ndarray, held: np.ndarray) -> tuple[Any, Any]:
        return setup.subject.X[train], setup.subject.X[held]


def _warnings(setup: Setup, dimensions: dict[str, Any]) -> list[str]:
    warnings = []
    if empty := sum(not text.strip() for text in _texts(setup.subject)):
        warnings.append(
            f"{empty:,} {'text is' if empty == 1 else 'texts are'} empty, and counted all the same."
        )
    if dimensions["cut_short"]:
        warnings.append(f"The time budget allowed the verdicts only {dimensions['rows']:,} texts.")
    return warnings


def _alarms(dimensions: dict[str, Any]) -> list[str]:
    if not (leaks := [dimensions["phrases"].get(term, term)[:60] for term in dimensions["leaks"]]):
        return []
    return [
        f"{listing(leaks)} alone {'gives' if len(leaks) == 1 else 'each give'} a class or the target away almost "
        "perfectly, which suggests a leak. If new texts would not have that, remove it."
    ]
