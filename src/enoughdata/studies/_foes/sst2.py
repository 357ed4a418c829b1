"""Fig. 13: sentiment, as each sentence's neutral phrases are repeated after it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from enoughdata import networks
from enoughdata._notes import Note
from enoughdata._plots.drawing import draw_bars, draw_lines, legend_below, panels
from enoughdata._plots.style import size_axis
from enoughdata.data import load_sst, read_word_vectors
from enoughdata.data._sources import Folder
from enoughdata.data._texts import find_word_vectors
from enoughdata.dimensions import add_phrases
from enoughdata.networks import Protocol
from enoughdata.studies._declaration import (
    FITS_ARE_ALIVE,
    FRESH_SEED,
    CaptionedFigure,
    Claim,
    Loaded,
    Measured,
    Row,
    Settings,
    Study,
    beats_guessing,
)
from enoughdata.studies._evidence import NEGLIGIBLE, Evidence, above, exceeds, within
from enoughdata.studies._foes import PAPER
from enoughdata.studies._foes.digits import cut_short
from enoughdata.studies._sweeps import Sweep, draw_balanced

NEUTRAL = 2
_SHARES = {"none": 0.0, "half": 0.5, "all": 1.0}
_MODELS = ("CNN", "MLP")
_WORD = re.compile(r"-[lr]rb-|([\w']*\w)")  # brackets are escaped as words, and count as punctuation
# Published sets differ tenfold in length. One common length lets one grid of learning rates suit them all.
_MEDIAN_LENGTH = 3.0


@dataclass(frozen=True, kw_only=True)
class TextSettings(Settings):
    mlp_training: Protocol
    cnn_training: Protocol
    cnn_filters: int = 100


class Corpus(NamedTuple):
    """``rows`` gives each word's row of ``vectors``. Row 0 is zero, and pads."""

    texts: list[str]
    neutral_phrases: list[list[str]]
    positive: np.ndarray
    rows: dict[str, int]
    vectors: np.ndarray


_PAPER = TextSettings(
    repeats=10,
    sizes=(5, 10, 25, 50, 100, 250),
    validation_examples=872,
    test_examples=1821,
    mlp_training=Protocol.preset("sst2-mlp"),
    cnn_training=Protocol.preset("sst2-cnn"),
)
_LAPTOP = replace(
    _PAPER,
    repeats=87,
    sizes=(25, 250),
    validation_examples=200,
    test_examples=1000,
    cnn_filters=32,
    mlp_training=_PAPER.mlp_training.replace(learning_rate=(1, 5), batch_size=50),
    cnn_training=_PAPER.cnn_training.replace(
        optimizer="adam", learning_rate=0.002, batch_size=25, max_epochs=20, patience=4
    ),
)
_SMOKE = replace(
    _LAPTOP,
    repeats=2,
    sizes=(5, 10),
    validation_examples=10,
    test_examples=20,
    mlp_training=_LAPTOP.mlp_training.replace(learning_rate=1, max_epochs=2),
    cnn_training=_LAPTOP.cnn_training.replace(max_epochs=1),
)


def _cleaned(text: str) -> str:
    return " ".join(filter(None, _WORD.findall(text.lower())))


def _load(settings: TextSettings, folder: Folder) -> Loaded:
    sentences = [sentence for sentence in load_sst(folder).train if sentence.label != NEUTRAL]
    texts = [_cleaned(sentence.text) for sentence in sentences]
    phrases = [[_cleaned(text) for text, label in one.phrases if label == NEUTRAL] for one in sentences]
    words = " ".join(texts).split()
    path = find_word_vectors(folder)
    found = read_word_vectors(path, words=words)
    scaled = found.vectors * _MEDIAN_LENGTH / np.median(np.linalg.norm(found.vectors, axis=1))
    corpus = Corpus(
        texts,
        [list(filter(None, own)) for own in phrases],
        np.array([sentence.label > NEUTRAL for sentence in sentences], dtype=int),
        {word: row for row, word in enumerate(found.words, start=1)},
        np.vstack([np.zeros_like(scaled[:1]), scaled]),
    )
    covered = np.mean([word in corpus.rows for word in words])
    text = f"The vectors of {path.name} cover {covered:.1%} of the text; the paper used word2vec's."
    notes = [Note.info("vector_coverage", text)]
    notes += [note.reworded(f"For the CNN: {note}") for note in cut_short(settings.cnn_training, "sst2-cnn")]
    return Loaded(corpus, notes)


def _sweeps(settings: TextSettings, corpus: Corpus, seed: int) -> Iterator[Sweep]:
    counts = max(settings.sizes), settings.validation_examples, settings.test_examples
    rows = draw_balanced(corpus.positive, *counts, seed)
    mlp = networks.MLPClassifier(128, protocol=settings.mlp_training)
    build = partial(networks.text_cnn, vectors=corpus.vectors, filters=settings.cnn_filters)
    cnn = networks.TorchLearner(build, settings.cnn_training)
    variants: dict[Any, Any] = {}
    for name, share in _SHARES.items():
        texts = add_phrases(corpus.texts, corpus.neutral_phrases, share=share, random_state=seed)
        known = [[corpus.rows[word] for word in text.split() if word in corpus.rows] for text in texts]
        padded = np.zeros((len(known), max(map(len, known))), dtype=np.int32)
        for line, words in zip(padded, known, strict=True):
            line[: len(words)] = words
        means = np.array([corpus.vectors[words or [0]].mean(axis=0) for words in known])
        variants |= {("CNN", name): (cnn, rows.of(padded)), ("MLP", name): (mlp, rows.of(means))}
    yield Sweep(variants, rows.of(corpus.positive), settings.sizes)


def _lost(m: Measured, model: str, fewer: str = "none", more: str = "all") -> np.ndarray:
    return m.autc(model, fewer) - m.autc(model, more)


def _gap_persists(m: Measured) -> Evidence:
    small, large = np.array_split(m["MLP", "none"] - m["MLP", "all"], 2)
    growth = large.mean(axis=0) - small.mean(axis=0)
    return exceeds("Accuracy lost at the larger half of the sizes less at the smaller", growth, -NEGLIGIBLE)


def _draw(m: Measured) -> Iterator[CaptionedFigure]:
    figure, axes = panels(["CNN", "MLP on the mean vector", "AUTC"])
    for ax, model in zip(axes, _MODELS, strict=False):
        draw_lines(ax, m.settings.sizes, {share: m[model, share] for share in _SHARES}, ordered=True)
        size_axis(ax, "Training sentences a class")
    areas = {share: np.array([m.autc(model, share) for model in _MODELS]) for share in _SHARES}
    draw_bars(axes[2], _MODELS, areas, ordered=True)
    axes[0].set(ylabel="Test accuracy", ylim=(0.45, 0.85))
    legend_below(figure, axes[0], "Neutral phrases added")
    yield CaptionedFigure(figure, "Learning curves on SST-2, and the areas under them. Chance is 0.5.")


SST2 = Study(
    name="sst2",
    title="Sentences with neutral phrases added",
    paper=PAPER,
    source="Fig. 13, App. E",
    thesis="The paper claims that neutral phrases added to a review harm a multilayer perceptron (MLP) that "
    "learns its sentiment, but not a convolutional network (CNN).",
    method="Each review sentence is followed by none, half or all of its own phrases that were labelled "
    "neutral. A text CNN and an MLP on the mean word vector learn whether it is positive.",
    rows=[Row(paper=_PAPER, laptop=_LAPTOP, smoke=_SMOKE, first_seed=FRESH_SEED)],
    load=_load,
    sweeps=_sweeps,
    checks=(
        beats_guessing(lambda m: {model: m[model, "none"][-1] for model in _MODELS}, 0.5),
        FITS_ARE_ALIVE,
    ),
    claims=(
        Claim(
            "Neutral phrases lower the MLP's data efficiency.",
            "Fig. 13",
            lambda m: above("AUTC lost to all of them", _lost(m, "MLP")),
        ),
        Claim(
            "The more neutral phrases, the lower it is.",
            "Fig. 13",
            lambda m: above("AUTC lost from half to all", _lost(m, "MLP", "half")),
        ),
        Claim(
            "Neutral phrases do not affect the CNN.",
            "Fig. 13",
            lambda m: within("AUTC lost", {share: _lost(m, "CNN", more=share) for share in ("half", "all")}),
        ),
        Claim(
            "They harm the CNN less than the MLP.",
            "Fig. 13",
            lambda m: above("The MLP's loss of AUTC less the CNN's", _lost(m, "MLP") - _lost(m, "CNN")),
        ),
        Claim("More examples do not shrink the harm to the MLP.", "App. E", _gap_persists),
    ),
    draw=_draw,
    credit="The Stanford Sentiment Treebank is by Richard Socher and colleagues, on reviews collected by "
    "Bo Pang and Lillian Lee, and was labelled by crowd workers.",
)
