"""The audit of texts, whose dimensions are the words, and the phrases that many texts share."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from enoughdata._arrays import take
from enoughdata._curves.curve import Curve
from enoughdata._curves.design import Design
from enoughdata._curves.models import fresh_model
from enoughdata._curves.near_duplicates import plain_text
from enoughdata._curves.tasks._task import Task
from enoughdata._data.dataset import Dataset, Examples
from enoughdata._data.options import AuditOptions, resolve_model
from enoughdata._data.request import Request
from enoughdata._errors import InputError, listing, option
from enoughdata._io.folders import is_collection
from enoughdata._io.tables.files import write_changed
from enoughdata._kinds.experiment import (
    FEWEST_ROWS,
    Analysis,
    Experiment,
    OutOfTimeError,
    Rival,
    StageLog,
    plan,
)
from enoughdata._kinds.gain import measure_gain
from enoughdata._kinds.items import Pool
from enoughdata._kinds.kind import Kind, TrimRequest
from enoughdata._notes import Note
from enoughdata._results.results import DataFacts
from enoughdata._running.runner import Runner
from enoughdata._texts import models as models
from enoughdata._texts.models import embed
from enoughdata._texts.read import (
    TextItems,
    holds_texts,
    read_text_files,
    read_texts,
    text_copies,
    text_pool,
    write_text_files,
)
from enoughdata._texts.terms import TermFindings, TextFacts, TextResults, judge_terms, terms_that_give_away
from enoughdata._texts.view import VIEW, unrelated_counts
from enoughdata.networks._encoders import SentenceEncoder
from enoughdata.networks._pretrained import installed_folder

_EMBEDDING_SHARE, _VERDICT_SHARE, _BASELINE_SHARE, _COST_SHARE = 0.6, 0.2, 0.35, 0.9
_MOST_MLP_TERMS, _MOST_RIVAL_TEXTS = 5000, 5000


def plan_texts(dataset: Dataset, options: AuditOptions) -> Experiment:
    """Choose the model, and draw the fits."""
    if name := models.encoder_named(options.model):
        encoder = SentenceEncoder(name, options.device or "cpu", models.offline_remedy())
        return EncodedTextAnalysis(encoder).planned(dataset, options)
    model = resolve_model(options.model, models.DESCRIPTIONS)

    def build(task: type[Task]) -> tuple[Any, str]:
        if isinstance(model, str):
            return models.tfidf_model(task), f"A{models.DESCRIPTIONS['tfidf'][1:]} (tfidf)"
        return models.own_model(model, options.device)

    return plan(
        dataset, options, TextAnalysis(), build, None if isinstance(model, str) else fresh_model(model, 0)
    )


class TextAnalysis(Analysis):
    """The cost of filler comes from a paired curve, with the filler learned and dropped inside each fit."""

    curve_share = 0.5

    def describe(self, facts: DataFacts, dataset: Dataset) -> TextFacts:
        return TextFacts(**vars(facts), text_column=str(dataset.train.frame.columns[0]))

    def items(self, experiment: Experiment) -> TextItems:
        train, names = experiment.dataset.train, experiment.dataset.media
        return TextItems(_texts(train), None if names is None else take(names, train.rows))

    def pool(self, experiment: Experiment, request: Request) -> Pool:
        return text_pool(experiment.dataset, request, self.items(experiment))

    def give_aways(self, experiment: Experiment) -> list[Note]:
        if (
            experiment.task.name == "multilabel"
        ):  # A label is then often just the name of a thing in the text.
            return []
        options = experiment.options
        trusted = set(map(plain_text, options.trust))
        terms = terms_that_give_away(experiment.dataset.train, experiment.task.family, options.seed)
        if not (leaks := [term for term in terms if plain_text(term) not in trusted]):
            return []
        return [
            Note.alarm(
                "term_gives_away",
                f"{listing(term[:60] for term in leaks)} alone {'gives' if len(leaks) == 1 else 'each give'} a "
                "class or the target away almost perfectly, which suggests a leak. If new texts would not have that, "
                f"remove it. If they would, pass {option('trust', leaks[0])}.",
            )
        ]

    def judge_inputs(
        self, experiment: Experiment, curve: Curve, runner: Runner, log: StageLog
    ) -> TermFindings:
        train = experiment.dataset.train
        with runner.counting("Judging the words", 1) as advance:
            findings = judge_terms(
                train, experiment.task.family, experiment.options.seed, runner.within(_VERDICT_SHARE)
            )
            advance(1)
        if empty := sum(not text.strip() for text in _texts(train)):
            log.notes.append(
                f"{empty:,} {'text is' if empty == 1 else 'texts are'} empty, and counted all the same."
            )
        if findings.cut_short:
            log.notes.append(f"The time budget allowed the verdicts only {findings.rows:,} texts.")
        return self.with_cost(findings, experiment, curve, runner, log)

    def rivals(self, experiment: Experiment) -> dict[str, Rival]:
        task, audited, rivals = type(experiment.task), experiment.options.model, dict[str, Rival]()
        if experiment.options.has_own_model or models.encoder_named(audited):
            rivals["tfidf"] = lambda runner: experiment.with_model(models.tfidf_model(task), _texts)
        is_cheap = sum(map(len, experiment.dataset.parts)) <= _MOST_RIVAL_TEXTS and not models.encoder_named(
            audited
        )
        if is_cheap and (folder := installed_folder(models.DEFAULT_ENCODER)):
            rivals["encoder"] = partial(_encoded_rival, experiment, str(folder))
        return rivals

    def with_cost(
        self, findings: TermFindings, experiment: Experiment, curve: Curve, runner: Runner, log: StageLog
    ) -> TermFindings:
        """The findings, with what the filler costs."""
        trimmed = _without_filler(experiment, experiment.model, curve, runner, log)
        return replace(findings, cost=measure_gain(curve, trimmed, experiment.goal))

    def features(self, experiment: Experiment, train: np.ndarray, held: np.ndarray) -> tuple[Any, Any]:
        words, texts = (
            models.tfidf().set_params(max_features=_MOST_MLP_TERMS),
            _texts(experiment.dataset.train),
        )
        return words.fit_transform(take(texts, train)), words.transform(take(texts, held))


@dataclass(frozen=True, eq=False)
class EncodedTextAnalysis(TextAnalysis):
    """Texts that a pretrained encoder embeds once, before any fit."""

    encoder: SentenceEncoder

    def planned(self, dataset: Dataset, options: AuditOptions) -> Experiment:
        """The experiment of a linear model on ``X``."""
        description = f"A linear model on the embeddings of {self.encoder.name}, which stays frozen"
        return plan(dataset, options, self, lambda task: (models.embedding_head(task), description))

    def items(self, experiment: Experiment) -> TextItems:
        return replace(super().items(experiment), encoder=self.encoder)

    def prepare(self, experiment: Experiment, runner: Runner) -> Experiment:
        dataset, options = experiment.dataset, experiment.options
        texts = [text for part in dataset.parts for text in part.X]
        embeddings, cut = embed(texts, self.encoder, runner, _EMBEDDING_SHARE)
        parts = [part.where(np.array([text in embeddings for text in part.X])) for part in dataset.parts]
        if (done := sum(map(len, parts))) < len(texts):
            short = f"The time budget allowed only {done:,} of the {len(texts):,} texts to be embedded"
            if min(map(len, parts)) < FEWEST_ROWS:
                raise InputError(f"{short}. Give a larger {option('budget')}. {models.offline_remedy()}")
            dataset = dataset.noting(
                f"{short}, and the curves and verdicts are of those. Run it again to embed more."
            )
            options = replace(options, sizes=None)  # Chosen sizes may be more than a sample has.
        if cut:
            dataset = dataset.noting(
                f"Texts too long for the encoder were read only in part: {cut:,} of them."
            )
        parts = [replace(part, X=np.array([embeddings[text] for text in part.X])) for part in parts]
        return self.planned(dataset.with_parts(parts), options)

    def with_cost(
        self, findings: TermFindings, experiment: Experiment, curve: Curve, runner: Runner, log: StageLog
    ) -> TermFindings:
        """Each fit drops its own words, and would have to embed every text anew. So TF-IDF stands in."""
        model = models.tfidf_model(type(experiment.task))
        paired = experiment.with_model(model, _texts)
        if (whole := log.try_to_measure(paired, "the curve of TF-IDF", runner, _BASELINE_SHARE)) is None:
            return findings
        trimmed = _without_filler(experiment, model, whole, runner, log)
        return replace(
            findings,
            cost=measure_gain(whole, trimmed),
            stand_in=Curve(whole.sizes, whole.scores, whole.metric),
        )

    def features(self, experiment: Experiment, train: np.ndarray, held: np.ndarray) -> tuple[Any, Any]:
        return experiment.dataset.train.X[train], experiment.dataset.train.X[held]


def _texts(examples: Examples) -> list[str]:
    return examples.frame.iloc[:, 0].tolist()


def _encoded_rival(experiment: Experiment, folder: str, runner: Runner) -> Design:
    encoder = SentenceEncoder(folder, experiment.options.device or "cpu", models.offline_remedy())
    texts = {text for part in experiment.dataset.parts for text in _texts(part)}
    embeddings, _ = embed(texts, encoder, runner, 1)
    if len(embeddings) < len(texts):
        raise OutOfTimeError
    head = models.embedding_head(type(experiment.task))
    return experiment.with_model(head, lambda part: np.array([embeddings[text] for text in _texts(part)]))


def _without_filler(
    experiment: Experiment, model: Any, curve: Curve, runner: Runner, log: StageLog
) -> Curve | None:
    """The curve that pairs with ``curve``."""
    paired = experiment.with_model(models.without_filler(model, experiment.task.family), _texts)
    found = log.try_to_measure(
        replace(paired, sizes=curve.sizes), "the curve without filler", runner, _COST_SHARE
    )
    if found:
        log.notes.extend(
            f"With filler dropped: {said}" for said in found.warnings if said not in curve.warnings
        )
    return found


def trim_texts(request: TrimRequest, results: TextResults, runner: Runner) -> list[str]:
    """The texts need no labels, and need not be the audited ones."""
    path, out, options, findings = request.path, request.out, request.options, results.findings
    filler = findings.filler()
    notes: list[str] = []
    if is_collection(path):
        files, notes = read_text_files(path, options)
        texts = filler.removed_from([file.text for file in files.values()])
        trimmed = {name: files[name]._replace(text=text) for name, text in zip(files, texts, strict=True)}
        write_text_files(trimmed, out, path)
    else:
        column = results.data.text_column
        write_changed(
            path, out, column, lambda old: list(map(_as_cell, old, filler.removed_from(old))), options
        )
    if not filler.terms:
        return [*notes, f"The audit found no unrelated word or phrase, so {out} has the texts whole."]
    notes.append(f"Wrote {out} without {unrelated_counts(findings)}.")
    if findings.cost and findings.cost.hurts:
        notes.append(
            f"In the audit in {request.audit}, the model scored worse without filler. Keep the originals."
        )
    return notes


def _as_cell(whole: str, trimmed: str) -> str:
    """A text keeps its opening where a spreadsheet would take the rest for a formula."""
    if trimmed.startswith(("=", "+", "-", "@")):
        return whole[: whole.index(trimmed[0])] + trimmed
    return trimmed


KIND = Kind(
    name="text",
    recognises=holds_texts,
    read=read_texts,
    copies=text_copies,
    plan=plan_texts,
    trim=trim_texts,
    results=TextResults,
    view=VIEW,
)
