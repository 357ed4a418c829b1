"""Texts, whose dimensions are the words, and the phrases that many texts share."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from enoughdata._arrays import take
from enoughdata._curves.copies import copies_among_texts
from enoughdata._curves.curve import Curve
from enoughdata._curves.design import Design
from enoughdata._curves.models import fresh_model
from enoughdata._curves.near_duplicates import plain_text
from enoughdata._data.dataset import Dataset, Examples, Items
from enoughdata._data.options import AuditOptions, resolve_model
from enoughdata._errors import InputError, count, listing, option
from enoughdata._io.folders import is_collection
from enoughdata._io.tables.files import write_changed
from enoughdata._kinds.experiment import FEWEST_ROWS, Experiment, OutOfTimeError, StageLog, plan_fits
from enoughdata._kinds.gain import measure_gain
from enoughdata._kinds.kind import Kind, Rival, TrimRequest
from enoughdata._notes import Note
from enoughdata._results.results import DataFacts
from enoughdata._running.runner import Runner
from enoughdata._texts import models, read
from enoughdata._texts.models import embed
from enoughdata._texts.terms import TermFindings, TextFacts, TextResults, judge_terms, terms_that_give_away
from enoughdata._texts.view import TextView, unrelated_counts
from enoughdata.networks._encoders import SentenceEncoder
from enoughdata.networks._pretrained import installed_folder

# Each of the time that a budget has left when the step begins.
_EMBEDDING_SHARE = 0.6
_VERDICT_SHARE = 0.2
_BASELINE_SHARE = 0.35
_COST_SHARE = 0.9

_MOST_TERMS = 5000  # When texts become a matrix.
_MOST_RIVAL_TEXTS = 5000  # An encoder is a cheap rival only for so many.


class Texts(TextView, Kind):
    """``X`` is a list of strings. With a pretrained encoder, `prepare` puts their embeddings in its place."""

    noun = "text"
    results = TextResults
    curve_share = 0.5
    field_name = "text"

    _encoder: SentenceEncoder | None = None

    recognises_files = staticmethod(read.recognises_files)
    recognises_arrays = staticmethod(read.recognises_arrays)
    read_files = staticmethod(read.read_files)
    read_arrays = staticmethod(read.read_arrays)
    pool_from_files = staticmethod(read.pool_from_files)
    pool_from_arrays = staticmethod(read.pool_from_arrays)

    def copies(self, dataset: Dataset) -> np.ndarray:
        texts = [text for part in dataset.parts for text in part.X]
        return copies_among_texts(texts, len(texts) - len(dataset.train))

    def plan(self, dataset: Dataset, options: AuditOptions) -> Experiment:
        if name := models.encoder_named(options.model):
            self._encoder = _encoder(name, options)
            return self._plan_on_embeddings(self._encoder, dataset, options)
        model = resolve_model(options.model, models.DESCRIPTIONS)
        if isinstance(model, str):
            description = f"A{models.DESCRIPTIONS['tfidf'][1:]} (tfidf)"
            return plan_fits(self, dataset, options, lambda task: (models.tfidf_model(task), description))
        return plan_fits(
            self, dataset, options, lambda _: models.own_model(model, options.device), fresh_model(model, 0)
        )

    def _plan_on_embeddings(
        self, encoder: SentenceEncoder, dataset: Dataset, options: AuditOptions
    ) -> Experiment:
        description = f"A linear model on the embeddings of {encoder.name}, which stays frozen"
        return plan_fits(self, dataset, options, lambda task: (models.embedding_head(task), description))

    def prepare(self, experiment: Experiment, runner: Runner) -> Experiment:
        if self._encoder is None:
            return experiment
        dataset = experiment.dataset
        options = experiment.options
        texts = [text for part in dataset.parts for text in part.X]
        embeddings, cut = embed(texts, self._encoder, runner, _EMBEDDING_SHARE)
        parts = [part.where(np.array([text in embeddings for text in part.X])) for part in dataset.parts]
        done = sum(map(len, parts))
        if done < len(texts):
            short = f"The time budget allowed only {done:,} of the {len(texts):,} texts to be embedded"
            if min(map(len, parts)) < FEWEST_ROWS:
                raise InputError(f"{short}. Give a larger {option('budget')}. {models.offline_remedy()}")
            said = f"{short}, and the curves and verdicts are of those. Run it again to embed more."
            dataset = dataset.noting(Note.warning("out_of_time", said))
            options = replace(options, sizes=None)  # Chosen sizes may be more than a sample has.
        if cut:
            said = f"Texts too long for the encoder were read only in part: {cut:,} of them."
            dataset = dataset.noting(Note.warning("texts_cut", said))
        parts = [replace(part, X=np.array([embeddings[text] for text in part.X])) for part in parts]
        return self._plan_on_embeddings(self._encoder, dataset.with_parts(parts), options)

    def describe(self, facts: DataFacts, dataset: Dataset) -> TextFacts:
        return TextFacts(**vars(facts), text_column=read.text_column(dataset))

    def leak_alarms(self, experiment: Experiment) -> list[Note]:
        if experiment.task.name == "multilabel":
            return []  # A label is then often just the name of a thing in the text.
        options = experiment.options
        trusted = set(map(plain_text, options.trust))
        terms = terms_that_give_away(experiment.dataset.train, experiment.task.family, options.seed)
        leaks = [term for term in terms if plain_text(term) not in trusted]
        if not leaks:
            return []
        said = (
            f"{listing(term[:60] for term in leaks)} alone {'gives' if len(leaks) == 1 else 'each give'} a "
            "class or the target away almost perfectly, which suggests a leak. If new texts would not have that, "
            f"remove it. If they would, pass {option('trust', leaks[0])}."
        )
        return [Note.alarm("term_gives_away", said)]

    def judge_inputs(
        self, experiment: Experiment, curve: Curve, runner: Runner, log: StageLog
    ) -> TermFindings:
        """The cost of filler comes from a paired curve, with the filler learned and dropped inside each fit."""
        train = experiment.dataset.train
        with runner.counting("Judging the words", 1) as advance:
            findings = judge_terms(
                train, experiment.task.family, experiment.options.seed, runner.within(_VERDICT_SHARE)
            )
            advance(1)
        if empty := sum(not text.strip() for text in _texts(train)):
            said = f"{count(empty, 'text is', 'texts are')} empty, and counted all the same."
            log.notes.append(Note.info("empty_texts", said))
        if findings.cut_short:
            said = f"The time budget allowed the verdicts only {findings.rows:,} texts."
            log.notes.append(Note.warning("out_of_time", said))
        if self._encoder is None:
            trimmed = _without_filler(experiment, experiment.model, curve, runner, log)
            return replace(findings, cost=measure_gain(curve, trimmed, experiment.goal))

        # Each fit drops its own words, and would have to embed every text anew. So TF-IDF stands in.
        model = models.tfidf_model(type(experiment.task))
        design = experiment.with_model(model, _texts)
        whole = log.try_to_measure(design, "the curve of TF-IDF", runner, _BASELINE_SHARE)
        if whole is None:
            return findings
        cost = measure_gain(whole, _without_filler(experiment, model, whole, runner, log))
        return replace(findings, cost=cost, stand_in=Curve(whole.sizes, whole.scores, whole.metric))

    def rivals(self, experiment: Experiment) -> dict[str, Rival]:
        task = type(experiment.task)
        rivals: dict[str, Rival] = {}
        if experiment.options.has_own_model or self.is_encoded:
            rivals["tfidf"] = lambda runner: experiment.with_model(models.tfidf_model(task), _texts)
        if self.is_encoded or sum(map(len, experiment.dataset.parts)) > _MOST_RIVAL_TEXTS:
            return rivals
        if folder := installed_folder(models.DEFAULT_ENCODER):
            rivals["encoder"] = partial(_encoded_rival, experiment, str(folder))
        return rivals

    def features(self, experiment: Experiment, train: np.ndarray, held: np.ndarray) -> tuple[Any, Any]:
        X = experiment.dataset.train.X
        if self.is_encoded:
            return X[train], X[held]
        words = models.tfidf().set_params(max_features=_MOST_TERMS)
        return words.fit_transform(take(X, train)), words.transform(take(X, held))

    def trim(self, request: TrimRequest, results: TextResults, runner: Runner) -> list[str]:
        """The texts need no labels, and need not be the audited ones."""
        findings = results.findings
        filler = findings.filler()

        def trimmed_cells(cells: list[str]) -> list[str]:
            return list(map(_as_cell, cells, filler.removed_from(cells)))

        said: list[str] = []
        if is_collection(request.path):
            files, notes = read.read_text_files(request.path, request.options)
            said += notes
            texts = filler.removed_from([file.text for file in files.values()])
            trimmed = {name: files[name]._replace(text=text) for name, text in zip(files, texts, strict=True)}
            read.write_text_files(trimmed, request.out, request.path)
        else:
            write_changed(request.path, request.out, results.data.text_column, trimmed_cells, request.options)
        if not filler.terms:
            return [
                *said,
                f"The audit found no unrelated word or phrase, so {request.out} has the texts whole.",
            ]
        said.append(f"Wrote {request.out} without {unrelated_counts(findings)}.")
        if findings.cost and findings.cost.hurts:
            said.append(
                f"In the audit in {request.audit}, the model scored worse without filler. Keep the originals."
            )
        return said

    @property
    def is_encoded(self) -> bool:
        return self._encoder is not None

    def inputs(self, items: Items, places: np.ndarray, runner: Runner) -> Any:
        texts = self.texts(items, places)
        if self._encoder is None:
            return texts
        embeddings, _ = embed(texts, self._encoder, runner, 1)
        return np.array([embeddings[text] for text in texts])

    def fingerprints(self, items: Items, places: np.ndarray) -> list[Any]:
        """Texts that differ only in case and spacing are copies."""
        return [" ".join(text.casefold().split()) for text in self.texts(items, places)]

    def vectorizer(self, X: Any, y: np.ndarray, family: str) -> Callable[[Any], Any]:
        if self.is_encoded:
            return np.asarray
        return models.tfidf().set_params(max_features=_MOST_TERMS).fit(X).transform

    def texts(self, items: Items, places: np.ndarray) -> list[str]:
        return take(items.X, places)

    def file_name(self, items: Items, place: int) -> str | None:
        return items.media[items.rows[place]] if items.media else None

    def as_file(self, items: Items, place: int) -> tuple[str, bytes]:
        suffix = PurePosixPath(self.file_name(items, place) or "").suffix or ".txt"
        return suffix, items.X[place].encode(errors="replace")


def _texts(examples: Examples) -> list[str]:
    """The strings, also where ``X`` holds their embeddings."""
    return examples.frame.iloc[:, 0].tolist()


def _encoder(name: str, options: AuditOptions) -> SentenceEncoder:
    return SentenceEncoder(name, options.device or "cpu", models.offline_remedy())


def _encoded_rival(experiment: Experiment, folder: str, runner: Runner) -> Design:
    texts = {text for part in experiment.dataset.parts for text in _texts(part)}
    embeddings, _ = embed(texts, _encoder(folder, experiment.options), runner, 1)
    if len(embeddings) < len(texts):
        raise OutOfTimeError
    head = models.embedding_head(type(experiment.task))
    return experiment.with_model(head, lambda part: np.array([embeddings[text] for text in _texts(part)]))


def _without_filler(
    experiment: Experiment, model: Any, curve: Curve, runner: Runner, log: StageLog
) -> Curve | None:
    """The curve that pairs with ``curve``."""
    design = experiment.with_model(models.without_filler(model, experiment.task.family), _texts)
    design = replace(design, sizes=curve.sizes)
    trimmed = log.try_to_measure(design, "the curve without filler", runner, _COST_SHARE)
    if trimmed:
        log.note_new_warnings(trimmed, curve, "With filler dropped")
    return trimmed


def _as_cell(whole: str, trimmed: str) -> str:
    """A text keeps its opening where a spreadsheet would take the rest for a formula."""
    if trimmed.startswith(("=", "+", "-", "@")):
        return whole[: whole.index(trimmed[0])] + trimmed
    return trimmed
