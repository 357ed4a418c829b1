"""How well several people's votes agree, what score that allows, and what further votes would add.

Beyond Krippendorff's alpha, all of it rests on one model: each example has a true label, and each vote is an
independent, noisy reading of it.
"""

from dataclasses import astuple, dataclass, replace
from typing import Protocol

import numpy as np
import pandas as pd
from scipy.special import softmax

from enoughdata._curves.curve import Estimate
from enoughdata._curves.predictions import Predictions
from enoughdata._data.dataset import Dataset
from enoughdata._data.votes import as_votes, count_votes
from enoughdata._kinds.experiment import Experiment, StageLog
from enoughdata._kinds.gain import with_interval
from enoughdata._labels.cheap import as_labels, as_targets
from enoughdata._labels.fits import label_type
from enoughdata._labels.trials import Fits, Trials
from enoughdata._results.labellers import Agreement, Annotator, FurtherVotes
from enoughdata._results.results import AnyResults
from enoughdata._running.runner import Runner

_RESAMPLES = 400  # For alpha,
_CEILING_RESAMPLES = 40  # and for the ceiling, each of which fits the noise again.
_MOST_FITTED = 20_000  # Examples that the noise is fitted on.
_SIMULATED = 20_000
_MOST_SIMULATED_CELLS = 400_000  # Examples times classes.
_STEPS = 50  # Of expectation and maximisation.
_PRIOR_VOTES = 10  # For each class, towards mistakes that are spread evenly.
_FEWEST_SHARED = 10  # Votes of an annotator on examples that others voted on too.
_MOST_ANNOTATORS = 5
_NEARLY_ALL = 0.95
# When noise is added to classes: enough is lost to measure, and little enough to extrapolate from.
_KEPT_SIGNAL = 0.7
_NOISY_COPIES = 2
# The extrapolation's own doubt: a standard error as a share of the gain, and a share of the measured loss's interval
# that stays however small the gain. They were checked on the tables of `benchmarks/cheap_labels.py votes --tuning`.
_MODEL_DOUBT = 0.25
_LEAST_DOUBT = 0.3
# Noise also makes a model name a rare class too often, which its lead over chance does not show. So the gain may be
# this many times the measured loss, for the share of the noise that the votes remove.
_HOPE = 2.0
_SHUFFLES = 20


def krippendorff_alpha(sizes: np.ndarray, sums: np.ndarray, squares: np.ndarray, weight: np.ndarray) -> float:
    """α = 1 − Dₒ / Dₑ, of examples that each have ``sizes`` ≥ 2 votes, and count ``weight`` times.

    A vote is a vector v: a number, or a class as a row of 0 and 1. ``sums`` has Σv for each example, and ``squares``
    Σ‖v‖². The squared distances between all pairs of m votes add up to m·Σ‖v‖² − ‖Σv‖². Dₒ divides that by m − 1 in
    each example, and Dₑ does the same for all votes as one.
    """
    observed = weight @ ((sizes * squares - (sums**2).sum(axis=1)) / (sizes - 1))
    votes = weight @ sizes
    expected = (votes * (weight @ squares) - ((weight @ sums) ** 2).sum()) / (votes - 1)
    return float(1 - observed / expected) if expected > 1e-12 * votes else 1.0


def votes_each(whole: Experiment) -> float | None:
    """The mean number of votes behind a label, if the labels are the consensus of votes."""
    train = whole.dataset.train
    if train.votes is None or label_type(whole) is None:
        return None
    votes = _known_votes(train.votes, whole)
    if votes.empty:
        return None
    by_example = votes.groupby("example")["vote"]
    labels = pd.Series(as_labels(train.y, whole))
    if label_type(whole) == "number":
        own = labels[by_example.size().index]
        is_consensus = ((own - by_example.mean()).abs() <= labels.std() / 10) | (own == by_example.median())
    else:
        support = votes.groupby(["example", "vote"])["vote"].transform("size")
        is_label = votes["vote"].to_numpy() == labels[votes["example"]].to_numpy()
        is_consensus = (support * is_label).groupby(votes["example"]).max() == support.groupby(
            votes["example"]
        ).max()
    if is_consensus[by_example.size() > 1].mean() < _NEARLY_ALL:
        return None
    return float(count_votes(train.votes).mean())


def measure_agreement(whole: Experiment) -> Agreement:
    """Alpha, the annotators who differ most, and the ceiling. It needs no fit, and counts unlabelled examples too."""
    are_numbers = label_type(whole) == "number"
    rng = np.random.default_rng([whole.options.seed, 14])
    votes = _shared(as_votes(_all_ballots(whole.dataset)))
    example = votes["example"].to_numpy()
    sizes = np.bincount(example)
    if are_numbers:
        values = votes["vote"].to_numpy(float)
        values = values - values.mean()
        sums = np.bincount(example, values)[:, None]
        squares = np.bincount(example, values**2)
    else:
        sums = _tallies(example, pd.factorize(votes["vote"])[0])
        squares = sizes
    value = krippendorff_alpha(sizes, sums, squares, np.ones(len(sizes)))
    resampled = [
        krippendorff_alpha(sizes, sums, squares, _resample(len(sizes), rng)) for _ in range(_RESAMPLES)
    ]
    low, high = np.quantile(resampled, [0.05, 0.95]).tolist()

    differs = _distance_from_others(votes, are_numbers)
    each = votes_each(whole)
    return Agreement(
        value,
        min(low, value),
        max(high, value),
        level="interval" if are_numbers else "nominal",
        examples=len(sizes),
        votes=len(votes),
        differs=float(differs.mean()),
        annotators=_most_different(votes, differs),
        votes_each=each,
        ceiling=_ceiling(whole, rng) if each else None,
    )


def _all_ballots(dataset: Dataset) -> np.ndarray:
    return np.concatenate(
        [part.votes for part in (*dataset.parts, dataset.unlabelled) if part.votes is not None]
    )


def _known_votes(ballots: np.ndarray, whole: Experiment) -> pd.DataFrame:
    """As `as_votes`, with each vote as a number or as the position of its class."""
    votes = as_votes(ballots)
    return votes.assign(vote=as_labels(votes["vote"].to_numpy(), whole)).dropna(subset="vote")


def _shared(votes: pd.DataFrame) -> pd.DataFrame:
    """The votes on examples that have several. Those examples are numbered anew."""
    votes = votes[votes["example"].duplicated(keep=False)].reset_index(drop=True)
    return votes.assign(example=pd.factorize(votes["example"])[0])


def _tallies(example: np.ndarray, codes: np.ndarray, classes: int | None = None) -> np.ndarray:
    """Of shape (examples, classes): the votes for each."""
    tallies = np.zeros((example.max() + 1, classes or codes.max() + 1))
    np.add.at(tallies, (example, codes), 1)
    return tallies


def _resample(examples: int, rng: np.random.Generator) -> np.ndarray:
    """How often a bootstrap draws each example."""
    return np.bincount(rng.integers(examples, size=examples), minlength=examples).astype(float)


def _distance_from_others(votes: pd.DataFrame, are_numbers: bool) -> pd.Series:
    """For each vote: the share of its example's other votes that differ, or its distance from their mean."""
    by_example = votes.groupby("example")["vote"]
    others = by_example.transform("size") - 1
    if are_numbers:
        return (votes["vote"] - (by_example.transform("sum") - votes["vote"]) / others).abs()
    return 1 - (votes.groupby(["example", "vote"])["vote"].transform("size") - 1) / others


def _most_different(votes: pd.DataFrame, differs: pd.Series) -> list[Annotator]:
    """Those whose distance is most surely large come first. Of two people, neither differs more than the other."""
    people = votes["annotator"]
    are_columns = bool(votes["is_column"].all())
    table = differs[people != ""].groupby(people).agg(["size", "mean", "sem"])
    if len(table) <= 2:
        return []
    annotators = []
    for name, (size, mean, error) in table[table["size"] >= _FEWEST_SHARED].iterrows():
        interval = with_interval(mean, error)
        interval = replace(interval, low=max(interval.low, 0.0))
        annotators.append(Annotator(votes=int(size), differs=interval, name=str(name), is_column=are_columns))
    return sorted(annotators, key=lambda one: -one.differs.low)[:_MOST_ANNOTATORS]


# The noise of a vote


class _Noise(Protocol):
    """``counts`` are the examples' numbers of votes. A `level` of noise is on a scale on which loss is about linear."""

    def ceiling(self, counts: np.ndarray, whole: Experiment) -> float:
        """The score of the true labels against the consensus."""

    def level(self, counts: np.ndarray) -> float:
        """How noisy the consensus is."""

    def worsened(
        self, y: np.ndarray, counts: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        """The labels, as from `as_labels`, with more noise of the same kind; and the level that this adds."""


@dataclass(frozen=True, eq=False)
class _Confusions:
    """Dawid and Skene's model, with one matrix for all annotators: ``votes[true class, vote]`` is a probability."""

    shares: np.ndarray
    votes: np.ndarray

    @classmethod
    def of(cls, tallies: np.ndarray, weight: np.ndarray) -> "_Confusions":
        """By expectation and maximisation, from the distinct ``tallies`` of examples with several votes."""
        classes = tallies.shape[1]
        belief = tallies / tallies.sum(axis=1, keepdims=True)
        for _ in range(_STEPS):
            shares = (weight @ belief + 1 / classes) / (weight.sum() + 1)
            seen = (belief * weight[:, None]).T @ tallies
            right = np.clip(np.trace(seen) / seen.sum(), 1 / classes, 1 - 1e-9)
            even = np.where(np.eye(classes), right, (1 - right) / (classes - 1))
            votes = (seen + _PRIOR_VOTES * even) / (seen.sum(axis=1, keepdims=True) + _PRIOR_VOTES)
            belief = softmax(np.log(shares) + tallies @ np.log(votes).T, axis=1)
        return cls(shares, votes)

    def _simulated(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """True classes, and the majority of their votes. The seed is fixed, so that two calls differ by no luck."""
        rng = np.random.default_rng(0)
        size = min(_SIMULATED, _MOST_SIMULATED_CELLS // len(self.shares))
        truth = rng.choice(len(self.shares), size, p=self.shares)
        tallies = rng.multinomial(rng.choice(counts, size), self.votes[truth])
        return truth, (tallies + rng.random(tallies.shape)).argmax(axis=1)

    def ceiling(self, counts: np.ndarray, whole: Experiment) -> float:
        truth, labels = self._simulated(counts)
        metric = whole.design.metric
        classes = len(self.shares)
        table = np.bincount(truth * classes + labels, minlength=classes**2).reshape(classes, classes) + 1e-9
        response = truth
        if metric.response != "predict":
            response = (table / table.sum(axis=1, keepdims=True))[truth]
        return whole.task.score(metric, whole.task.classes_of(labels), response, None)

    def _signal(self, counts: np.ndarray) -> float:
        """1 for labels that are always right, and 0 for labels that say nothing: Cohen's kappa with the truth."""
        truth, labels = self._simulated(counts)
        by_chance = self.shares @ np.bincount(labels, minlength=len(self.shares)) / len(labels)
        return max(float(((truth == labels).mean() - by_chance) / (1 - by_chance)), 0.05)

    def level(self, counts: np.ndarray) -> float:
        """Labels with the signal s teach as much as s² times as many right ones."""
        return self._signal(counts) ** -2

    def worsened(
        self, y: np.ndarray, counts: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        lost_in_a_vote = 1 - self._signal(np.ones(1, int))
        share = min((1 - _KEPT_SIGNAL) / max(lost_in_a_vote, 1e-9), 1)
        votes = rng.multinomial(1, self.votes[y.astype(int)]).argmax(axis=1)
        kept = 1 - share * lost_in_a_vote
        return np.where(rng.random(len(y)) < share, votes, y), self.level(counts) * (kept**-2 - 1)


@dataclass(frozen=True)
class _Scatter:
    """Each vote is the true number plus normal noise of this ``variance``."""

    variance: float

    def ceiling(self, counts: np.ndarray, whole: Experiment) -> float:
        rng = np.random.default_rng(0)
        y = whole.dataset.parts[-1].y.astype(float)
        reliability = max(1 - self.level(counts) / y.var(), 0)
        truth = y.mean() + np.sqrt(reliability) * rng.choice(y - y.mean(), _SIMULATED)
        labels = truth + rng.normal(0, np.sqrt(self.variance / rng.choice(counts, _SIMULATED)))
        return whole.task.score(whole.design.metric, labels, truth, None)

    def level(self, counts: np.ndarray) -> float:
        return float(np.mean(self.variance / counts))

    def worsened(
        self, y: np.ndarray, counts: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        added = self.level(counts)
        return y + rng.normal(0, np.sqrt(added), len(y)), added


def _noises(whole: Experiment, resamples: int, rng: np.random.Generator) -> list[_Noise]:
    """The noise of the votes, and then that of each bootstrap resample of the examples."""
    votes = _shared(_known_votes(_all_ballots(whole.dataset), whole))
    examples = votes["example"].max() + 1
    votes = _shared(votes[(rng.permutation(examples) < _MOST_FITTED)[votes["example"]]])
    example = votes["example"].to_numpy()
    weights = [np.ones(example.max() + 1), *(_resample(example.max() + 1, rng) for _ in range(resamples))]
    if label_type(whole) == "number":
        by_example = votes.groupby("example")["vote"]
        freedom = by_example.size().to_numpy() - 1
        squares = by_example.var().to_numpy() * freedom
        return [_Scatter(float(weight @ squares / (weight @ freedom))) for weight in weights]
    tallies = _tallies(example, votes["vote"].to_numpy(int), len(whole.task.class_names))
    distinct, which = np.unique(tallies, axis=0, return_inverse=True)
    return [_Confusions.of(distinct, np.bincount(which.ravel(), weight)) for weight in weights]


def _ceiling(whole: Experiment, rng: np.random.Generator) -> Estimate | None:
    """There is none for a test set that has labels of its own, and no votes."""
    counts = count_votes(whole.dataset.parts[-1].votes)
    if not len(counts):
        return None
    value, *resampled = (noise.ceiling(counts, whole) for noise in _noises(whole, _CEILING_RESAMPLES, rng))
    ceiling = with_interval(value, float(np.std(resampled)))
    return Estimate(*np.clip(astuple(ceiling), *whole.design.metric.range).tolist())


# Further votes


def price_further_votes(
    whole: Experiment, experiment: Experiment, results: AnyResults, runner: Runner, log: StageLog
) -> list[FurtherVotes]:
    """What more votes on each example would add to the score against today's labels.

    Nobody has those votes yet. So noise is added to the training labels, and what the model loses by that is
    extrapolated to less noise, as in the SIMEX method of Cook and Stefanski.
    """
    rng = np.random.default_rng([whole.options.seed, 15])
    (noise,) = _noises(whole, 0, rng)
    counts = count_votes(whole.dataset.train.votes)
    task = whole.task
    trials = Trials(whole, experiment, runner, log)
    today = trials.fit("Fitting on today's labels", trials.splits)
    noisier: Fits = []
    for _ in range(_NOISY_COPIES):
        labels, added = noise.worsened(as_labels(trials.y, whole), counts, rng)
        y = as_targets(labels, task)
        noisier += trials.fit("Fitting on noisier labels", trials.splits, y)
    lost = trials.change(noisier, today * _NOISY_COPIES)

    skill = None
    if task.class_names:
        skill = results.sign * (trials.score(today) - _score_by_chance(trials, today, rng))
    least = _LEAST_DOUBT * (lost.high - lost.value)
    level = noise.level(counts)
    further = []
    # A second vote for a class only makes a tie, so those come two at a time.
    for more in (2, 4, 8, 16, 32) if task.class_names else (1, 2, 4, 8, 16, 32):
        less = max(level - noise.level(counts + more), 0)
        gains = [
            results.sign * _gain_from_less_noise(results.sign * loss, skill, level, added, less)
            for loss in astuple(lost)
        ]
        gain = Estimate(*gains).plus(with_interval(0, _MODEL_DOUBT * abs(gains[0])))
        gain = gain.plus(Estimate(0, -least, least))
        if task.class_names:
            hope = _HOPE * less / level * max(results.sign * end for end in astuple(lost))
            gain = Estimate(
                gain.value, min(gain.low, results.sign * hope), max(gain.high, results.sign * hope)
            )
        further.append(FurtherVotes(votes=more * len(whole.dataset.train), gain=gain))
    return further


def _score_by_chance(trials: Trials, fits: Fits, rng: np.random.Generator) -> float:
    """With each fit's answers shuffled. A model that noise has ruined scores this, which is worse than the majority."""
    made = [fit for fit in fits if fit]
    scores = [
        trials.score([Predictions(fit.split, fit.rows, rng.permutation(fit.response)) for fit in made])
        for _ in range(_SHUFFLES)
    ]
    return float(np.mean(scores))


def _gain_from_less_noise(loss: float, skill: float | None, level: float, added: float, less: float) -> float:
    """What a model gains with ``less`` noise, if it has that ``loss`` with so much ``added`` to today's ``level``.

    For numbers the score is linear in the noise. For classes 1 / skill² is, where the ``skill`` is the lead over
    chance. No model can be more sensitive than one that learns its labels by heart, whose 1 / skill² is
    proportional to the level.
    """
    if added <= 0:
        return 0.0
    if skill is None or loss <= 0:
        return loss * less / added
    if skill <= 0:
        return 0.0
    slope = min(((skill / max(skill - loss, 1e-9)) ** 2 - 1) / added, 1 / level)
    return float(skill * ((1 - slope * less) ** -0.5 - 1))
