"""What following the advice costs over a whole campaign.

    python benchmarks/campaigns.py replay CACHE_DIR
    python benchmarks/campaigns.py live SHARED_DIR CACHE_DIR

A campaign starts from a pilot, and buys the labels that each audit advises, for at most five batches and up to 4,800
rows. Its *loss* is the labels bought, plus the goal's worth if the goal is missed, both in pilots. Its *regret* is
that loss less the least that any size would have had.
"""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import typer
from corpus import CAMPAIGN_SIZES, Audited, Series, arrivals_of, campaigns, read, truths
from pilots import folds_of, left_out_constants
from worlds import results, tables

import enoughdata as ed
from enoughdata._curves.curve import ScoreAt, Trivial
from enoughdata._decision.rule import decide
from enoughdata._forecast.answers import answered, shape_of
from enoughdata._forecast.options import ForecastOptions
from enoughdata._forecast.trend import Constants, TrendDistribution
from enoughdata._results.results import AnyResults, DataFacts, Results

GOALS = (-0.1, 0.1, 0.2, 0.35, 0.5)  # Shares of the way from the pilot's true score to a perfect one.
LEAST_DISTANCE = 0.005
TOLERANCE = 0.2  # A goal is reached if the score falls short by this share of its distance at most.
MOST_BATCHES = 5
WORTH = 20
# The pilot's rows and the goal's worth. The first is the protocol's, and the others show that it is not a special case.
SETTINGS = ((300, WORTH), (300, 10), (300, 40), (600, WORTH), (1200, 10))
FIXED_RULES = {"Buy nothing": 1, "Double once": 2, "Quadruple once": 4, "Buy 8 times": 8}

app = typer.Typer(add_completion=False)

# From the rows in hand, the goal and the last round's answer: this round's answer, which has a decision.
Auditor = Callable[[int, float, object], AnyResults | ed.Report]


@dataclass(frozen=True)
class World:
    """The true score at any number of rows, and the ``sizes`` from the pilot's on at which a campaign might stop."""

    truth: Callable[[int], float]
    sizes: list[int]
    worth: float

    def goals(self) -> Iterator[float]:
        start = self.truth(self.sizes[0])
        return (start + share * (1 - start) for share in GOALS if abs(share * (1 - start)) > LEAST_DISTANCE)

    def is_reached(self, goal: float, rows: int) -> bool:
        return self.truth(rows) >= goal - TOLERANCE * abs(goal - self.truth(self.sizes[0]))

    def loss(self, goal: float, rows: int) -> float:
        return rows / self.sizes[0] - 1 + self.worth * (not self.is_reached(goal, rows))

    def outcome(self, goal: float, rows: int) -> dict[str, float]:
        """Of a campaign that ends with that many rows."""
        is_ahead = goal > self.truth(self.sizes[0])
        is_reachable = is_ahead and any(self.is_reached(goal, size) for size in self.sizes)
        return {
            "regret": self.loss(goal, rows) - min(self.loss(goal, size) for size in self.sizes),
            "bought": rows / self.sizes[0] - 1,
            "reachable missed": float(not self.is_reached(goal, rows)) if is_reachable else np.nan,
        }

    def nearest(self, rows: float) -> int:
        return min(self.sizes, key=lambda size: abs(np.log(size / rows)))


def followed(world: World, goal: float, auditor: Auditor, on_grid: bool) -> dict[str, float]:
    """The outcome of doing as each audit says."""
    rows = world.sizes[0]
    answer = auditor(rows, goal, None)
    batches = 0
    while answer.decision.action == "label" and batches < MOST_BATCHES and rows < world.sizes[-1]:
        rows = min(rows + answer.decision.options[0].amount, world.sizes[-1])
        if on_grid:
            rows = world.nearest(rows)
        answer = auditor(rows, goal, answer)
        batches += 1
    ends = {"batches": batches, "cannot tell": float(answer.decision.action == "cannot_tell")}
    return world.outcome(goal, rows) | ends


def played(world: World, auditors: dict[str, Auditor], on_grid: bool) -> list[dict]:
    """The outcome of every policy for every goal."""
    rows = []
    for goal in world.goals():
        for name, auditor in auditors.items():
            rows.append({"policy": name} | followed(world, goal, auditor, on_grid))
        for name, times in FIXED_RULES.items():
            rows.append({"policy": name} | world.outcome(goal, world.nearest(times * world.sizes[0])))
    return rows


def replayed(
    audits: dict[int, Audited],
    constants: Constants,
    penalty: float | None,
    rows: int,
    goal: float,
    last: object,
) -> AnyResults:
    """What a recorded audit would have advised. ``penalty`` is in labels."""
    audit = audits[rows]
    earlier = last.rounds if last else []
    evidence = replace(audit.evidence, earlier=last.now if last else None)
    future = TrendDistribution.of(audit.curve, evidence, constants)
    curve = audit.curve._with(
        now=ScoreAt(**asdict(future.at(rows)), n=rows),
        shape=shape_of(audit.curve, evidence.standard_error / 2, future),
        trivial=Trivial("usual guess", evidence.trivial),
        evidence=evidence,
    )
    terms = ForecastOptions(goal, label_cost=penalty and 1, penalty=penalty)
    forecast = answered(replace(future, curve=curve), rows, ForecastOptions(), [rows])
    blank = dict.fromkeys(("target", "classes", "positive_class", "groups"))
    data = DataFacts(rows=rows, columns=0, task="", roles={}, ignored=[], **blank)
    found = Results(
        kind="table", unit="row", data=data, goal=goal, curve=curve, forecast=forecast, earlier=earlier
    )
    return replace(found, decision=decide(found, [], terms))


def show(title: str, table: pd.DataFrame) -> None:
    """Each policy's means, and its regret against the best fixed rule's, with a standard error by population."""
    means = table.groupby("policy", sort=False).mean(numeric_only=True)
    best = means.regret[list(FIXED_RULES)].idxmin()
    by_source = table.pivot_table("regret", "source", "policy")
    means["÷ best fixed"] = means.regret / means.regret[best]
    means["its standard error"] = by_source.sub(by_source[best], axis=0).sem() / means.regret[best]
    print(f"\n{title}: {(table.policy == best).sum()} campaigns\n{means.round(2).to_string()}")


@app.command()
def replay(cache: Path) -> None:
    """Campaigns along the audits that ``corpus.py`` recorded, each with constants that did not see its population."""
    constants = left_out_constants(cache)
    series = defaultdict(dict)
    for audit in read(cache, "campaigns"):
        series[audit.facts["name"], audit.facts["model"], audit.facts["draw"]][audit.evidence.have] = audit
    for pilot, worth in SETTINGS:
        rows = []
        for audits in series.values():
            if pilot not in audits:
                continue
            first = audits[pilot]
            advise = partial(replayed, audits, constants[folds_of(first.facts)])
            auditors = {"The advice": partial(advise, None), "Told the worth": partial(advise, worth * pilot)}
            world = World(first.truth.get, [size for size in audits if size >= pilot], worth)
            rows += [row | {"source": first.facts["source"]} for row in played(world, auditors, on_grid=True)]
        show(f"A pilot of {pilot} rows, and a goal worth {worth} pilots", pd.DataFrame(rows))


def audited_live(series: Series) -> list[dict]:
    """The campaigns on one order of a population's rows, through the public interface."""
    arrivals = arrivals_of(series)
    population = series.population
    if not population.has_enough_events(arrivals.order[: CAMPAIGN_SIZES[0]]):
        return []

    @cache
    def truth(rows: int) -> float:
        return truths(replace(series, true_at=(rows,)), arrivals, rows)[""][rows]

    def audit(store: str, rows: int, goal: float, last: object) -> ed.Report:
        X = population.X[arrivals.order[:rows]]
        y = population.y[arrivals.order[:rows]]
        quick = {"only": "forecast", "repeats": 2, "n_jobs": 1, "progress": False, "store": store}
        return ed.audit(X, y, series.new_model(), goal, metric=series.metric, previous=last, **quick)

    sizes = sorted({min(size, len(arrivals.order)) for size in CAMPAIGN_SIZES})
    with TemporaryDirectory() as store:
        return played(World(truth, sizes, WORTH), {"The advice": partial(audit, store)}, on_grid=False)


@app.command()
def live(shared: Path, cache: Path, model: list[str] = ("linear", "lightgbm")) -> None:
    """Campaigns of real audits, on fresh orders of the rows, with the constants that ship."""
    warnings.simplefilter("ignore")
    worlds = list(tables(shared))
    cases = (
        ({"source": series.population.source, "model": name}, partial(audited_live, series))
        for name in model
        for series in campaigns(worlds, name, draw=15)
    )
    show("Real audits", results(cache / "live campaigns.jsonl", cases))


if __name__ == "__main__":
    app()
