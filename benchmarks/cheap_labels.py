"""Whether an audit prices cheap labels and further votes rightly.

    python benchmarks/cheap_labels.py pilots|texts|votes|alarms SHARED_DIR CACHE_DIR

A pilot has 250 rows with a trusted and a cheap label, and 1,100 with a cheap one alone. The truth is the world's score
of the model that is trained on all of them, less that with the 250 alone. Constants were set on every second
population, which ``--tuning`` shows. The others are shown by default.
"""

import warnings
from dataclasses import asdict
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import typer
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from worlds import Population, model_named, results, tables

import enoughdata as ed
from enoughdata._curves.tasks._task import TASKS
from enoughdata._tables.labellings import other_labellings
from enoughdata._texts.models import tfidf_model

TRUSTED = 250
CHEAP = 1100
DRAWS = 20  # So that each model meets each labeller.
MODELS = ("linear", "lightgbm", "linear", "knn", "trees")
LABELLER_ROWS = (200, 2000)
VOTED = 400  # Examples of a pilot with votes.
VOTE_MODELS = ("linear", "knn", "tree")

app = typer.Typer(add_completion=False, help=__doc__)


def half_of_tables(shared: Path, tuning: bool) -> list[Population]:
    """Those that constants were set on, or the others."""
    return list(tables(shared))[0 if tuning else 1 :: 2]


def audit(X: Any, y: Any, model: Any, **options: Any) -> ed.Report:
    """A quick audit."""
    return ed.audit(X, y, model, repeats=2, n_jobs=1, progress=False, **options)


def true_score(world: Population, model: Any, rows: np.ndarray, y: np.ndarray) -> float:
    """The world's accuracy or R² of the model that is trained on these labels."""
    return clone(model).fit(world.X[rows], y).score(world.X[world.test], world.y[world.test])


def forest_labels(
    world: Population, rows: np.ndarray, others: np.ndarray, leans: bool, seed: int
) -> np.ndarray:
    """What a forest that was trained on ``others`` says of the rows. If it ``leans``, it favours some answers."""
    rng = np.random.default_rng(seed)
    if world.kind == "number":
        forest = RandomForestRegressor(20, max_features=0.5, random_state=0).fit(
            world.X[others], world.y[others]
        )
        return forest.predict(world.X[rows]) + leans * rng.normal(0, 0.4) * world.y.std()
    forest = RandomForestClassifier(30, random_state=0).fit(world.X[others], world.y[others])
    chances = forest.predict_proba(world.X[rows])
    if leans:
        chances = (chances + 0.02) * np.exp(rng.normal(0, 1.2, chances.shape[1]))
    return forest.classes_[chances.argmax(axis=1)]


def cheap_pilot(world: Population, model: Any, rows: np.ndarray, cheap: np.ndarray) -> list[dict]:
    """The audit's answer, beside the truth."""
    trusted = world.y[rows[:TRUSTED]]
    y = np.append(trusted, np.full(CHEAP, np.nan))
    X = world.X[rows]
    report = audit(X.tolist() if X.ndim == 1 else X, y, model, cheap=cheap, only="cheap")
    (option,) = [one for one in report.decision.options if one.action == "use_cheap"]
    mixed = true_score(world, model, rows, np.append(trusted, cheap[TRUSTED:]))
    truth = mixed - true_score(world, model, rows[:TRUSTED], trusted)
    return [{**asdict(option.gain), "truth": truth, "advised": report.decision.action == "use_cheap"}]


def summary(found: pd.DataFrame) -> pd.Series:
    """The four figures of the protocol."""
    losses = found[found.truth < -0.01]
    gains = found[found.truth > 0.03]
    return pd.Series(
        {
            "pilots": len(found),
            "coverage": f"{found.truth.between(found.low, found.high).mean():.0%}",
            "mean error": f"{(found.value - found.truth).abs().mean():.3f}",
            "bias": f"{(found.value - found.truth).mean():+.3f}",
            "advised, of losses over 0.01": f"{losses.advised.sum()} of {len(losses)}",
            "advised, of gains over 0.03": f"{gains.advised.sum()} of {len(gains)}",
        }
    )


@app.command()
def pilots(shared: Path, cache: Path, tuning: bool = False) -> None:
    """The tables, with a forest for the cheap labeller. Models and labellers take turns."""

    def run(world: Population, name: str, draw: int, turn: int) -> list[dict]:
        order = world.order(draw)
        rows = order[: TRUSTED + CHEAP]
        others = order[len(rows) :][: LABELLER_ROWS[turn // 2 % 2]]
        cheap = forest_labels(world, rows, others, leans=bool(turn % 2), seed=1000 * draw + turn)
        return cheap_pilot(world, model_named(name, world.kind), rows, cheap)

    cases = []
    for draw, (position, world) in product(range(DRAWS), enumerate(half_of_tables(shared, tuning))):
        name = MODELS[(position + draw) % len(MODELS)]
        if world.is_slow_for(name):
            name = "trees"
        if world.has_enough_events(world.order(draw)[:TRUSTED]):
            key = {"world": world.name, "numbers": world.kind == "number", "model": name, "draw": draw}
            cases.append((key, partial(run, world, name, draw, position + draw)))
    found = results(cache / "pilots.jsonl", cases)
    print(found.groupby("numbers").apply(summary).to_string())


@app.command()
def texts(shared: Path, cache: Path) -> None:
    """The two public sets of texts with an LLM's labels, and TF-IDF."""
    cases = []
    for name, kind in (("politeness", "binary"), ("sentiment", "number")):
        frame = pd.read_csv(shared / "data" / "labellers" / f"llm_{name}.csv.gz").sample(
            frac=1, random_state=0
        )
        labels = frame[["human", "llm"]].to_numpy()
        if kind == "binary":
            labels = (labels == "polite").astype(int)
        world = Population(name, name, kind, frame.text.to_numpy(object), labels[:, 0])
        model = tfidf_model(TASKS["regression" if kind == "number" else "classification"])
        for draw in range(6):
            rows = world.order(draw)[: TRUSTED + CHEAP]
            run = partial(cheap_pilot, world, model, rows, labels[rows, 1])
            cases.append(({"world": name, "draw": draw}, run))
    print(results(cache / "texts.jsonl", cases).groupby("world").apply(summary).to_string())


def simulated_votes(world: Population, y: np.ndarray, votes: int, noise: float, rng: Any) -> np.ndarray:
    """A vote for a class is drawn at random with twice that chance. A number gets three times that share of spread."""
    truth = np.tile(y[:, None], votes)
    if world.kind == "number":
        return truth + rng.normal(0, 3 * noise * world.y.std(), truth.shape)
    return np.where(
        rng.random(truth.shape) < 2 * noise, rng.integers(world.y.max() + 1, size=truth.shape), truth
    )


def consensus(world: Population, votes: np.ndarray) -> np.ndarray:
    """The mean, or the commonest vote and in a tie the first."""
    if world.kind == "number":
        return votes.mean(axis=1)
    support = (votes[:, :, None] == votes[:, None, :]).sum(axis=2)
    return votes[np.arange(len(votes)), support.argmax(axis=1)]


def votes_pilot(world: Population, name: str, noise: float) -> list[dict]:
    """Each example has two votes. The money buys two more for each, or as many examples again."""
    rng = np.random.default_rng(0)
    model = model_named(name, world.kind)
    rows = world.order(0)[: 2 * VOTED]
    votes = simulated_votes(world, world.y[rows], 4, noise, rng)
    report = audit(world.X[rows[:VOTED]], None, model, votes=votes[:VOTED, :2], only="forecast")
    again = next(one for one in report.decision.options if one.action == "label_again")

    tested = consensus(world, simulated_votes(world, world.y[world.test], 2, noise, rng))

    def score(examples: int, each: int) -> float:
        fitted = clone(model).fit(world.X[rows[:examples]], consensus(world, votes[:examples, :each]))
        return fitted.score(world.X[world.test], tested)

    truth = world.y[world.test]
    ceiling = (truth == tested).mean()
    if world.kind == "number":
        ceiling = 1 - np.mean((truth - tested) ** 2) / tested.var()
    found = report.agreement.ceiling
    now = score(VOTED, 2)
    return [
        asdict(again.gain)
        | {
            "truth": score(VOTED, 4) - now,
            "of_examples": score(2 * VOTED, 2) - now,
            "action": report.decision.action,
        }
        | {"ceiling_error": found.value - ceiling, "ceiling_held": bool(found.low <= ceiling <= found.high)}
    ]


@app.command()
def votes(shared: Path, cache: Path, tuning: bool = False) -> None:
    """Simulated votes on the tables. Each has every model, with little noise and with much."""
    cases = []
    for world, name, noise in product(half_of_tables(shared, tuning), VOTE_MODELS, (0.1, 0.25)):
        key = {"world": world.name, "model": name, "noise": noise}
        cases.append((key, partial(votes_pilot, world, name, noise)))
    found = results(cache / "votes.jsonl", cases)
    print(
        f"{len(found)} pilots. The gain's interval holds {found.truth.between(found.low, found.high).mean():.0%},"
    )
    print(f"and its mean error is {(found.value - found.truth).abs().mean():.3f}.")
    print(
        f"The ceiling's holds {found.ceiling_held.mean():.0%}, with {found.ceiling_error.abs().mean():.3f}."
    )
    lead = found.truth - found.of_examples
    better = np.select([lead > 0.02, lead < -0.02], ["votes", "examples"], "within 0.02")
    print(pd.crosstab(pd.Series(better, name="truly better"), found.action).to_string())


@app.command()
def alarms(shared: Path) -> None:
    """The columns that are taken for another labelling, in tables that have none."""
    checked = 0
    for row in pd.read_csv(shared / "populations" / "catalogue.csv").itertuples():
        frame = pd.read_parquet(shared / "populations" / f"{row.name}.parquet")
        y = np.array(frame.pop(row.target).tolist())
        for size in (100, 300, 1000, len(frame)):
            checked += 1
            if found := other_labellings(frame[:size], y[:size]):
                print(row.name, size, found)
    print(f"Checked {checked} tables.")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    app()
