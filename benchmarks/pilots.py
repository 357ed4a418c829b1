"""How well an audit's forecast holds, on the pilots that ``audit_pilots.py`` recorded.

    python benchmarks/pilots.py CACHE_DIR

Each population is forecast with constants that were fitted without it. ``pilots_before.py`` gives the yardstick.
"""

import argparse
import json
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import pandas as pd
from populations import MULTIPLES
from train_trend import Record, cases, fit, records

from enoughdata._forecast.pilot import PilotForecast, forecast_pilot

MEASURES = ["coverage", "width", "error", "interval score"]


def judged(said: tuple[float, float, float], truth: float, metric: str) -> dict[str, float]:
    """The interval score is the width plus 20 times any miss. An R² under 0 counts as 0."""
    value, low, high, truth = np.clip([*said, truth], 0 if metric == "r2" else -np.inf, None)
    miss = max(low - truth, truth - high, 0)
    return dict(
        zip(MEASURES, (miss < 1e-9, high - low, abs(value - truth), high - low + 20 * miss), strict=True)
    )


def results(forecasts: dict[Record, PilotForecast]) -> pd.DataFrame:
    """One row for each pilot and multiple."""
    return pd.DataFrame(
        {name: pilot.facts[name] for name in ("name", "kind", "model", "size", "draw", "metric")}
        | {"part": pilot.part, "times": times, "truth": truth}
        | judged(astuple(future.at(times * pilot.facts["size"])), truth, pilot.facts["metric"])
        for pilot, future in forecasts.items()
        for times, truth in pilot.truth.items()
    )


def show(title: str, table: pd.DataFrame, by: str | list[str]) -> None:
    grouped = table.groupby(by)
    print(f"\n{title}\n{grouped[MEASURES].mean().assign(cases=grouped.size()).round(4).to_string()}")


def against_before(table: pd.DataFrame, path: Path) -> None:
    said = json.loads(path.read_text())
    old = [
        said[f"{row.name} {row.model} {row.size} {row.draw}"][str(row.times)] for row in table.itertuples()
    ]
    before = pd.DataFrame(map(judged, old, table.truth, table.metric)).assign(times=table.times.to_numpy())
    show("Before", before, "times")
    ratios = (table.groupby("times")[MEASURES].mean() / before.groupby("times")[MEASURES].mean()).mean()
    print(f"Mean ratios: error {ratios['error']:.3f}, interval score {ratios['interval score']:.3f}")


def goals(forecasts: dict[Record, PilotForecast]) -> None:
    """Goals just out of reach now; and chances at 4×, of goals around the score now."""
    met = [future._met_from(min(pilot.truth[1] + 0.02, 1)) is not None for pilot, future in forecasts.items()]
    print(f"\nCalled met when 0.02 short: {np.mean(met):.1%} of {len(met)}")
    gains = [
        (future._gain(future.have, times * future.have), pilot.truth[times] - pilot.truth[1])
        for pilot, future in forecasts.items()
        for times in (2, 4)
        if times in pilot.truth
    ]
    print(f"Coverage of the gain at 2× and 4×: {np.mean([g.low <= true <= g.high for g, true in gains]):.1%}")
    chances = pd.DataFrame(
        {"chance": future.chance(goal, 4 * future.have), "reached": pilot.truth[4] >= goal}
        for pilot, future in forecasts.items()
        for goal in pilot.curve.mean[-1] + np.array([-0.05, -0.02, 0, 0.02, 0.05, 0.1])
        if 4 in pilot.truth and 0 < goal < 1
    )
    bins = chances.groupby(pd.cut(chances.chance, np.linspace(0, 1, 6), include_lowest=True), observed=True)
    print(bins.mean().assign(cases=bins.size()).round(3).to_string())


def swings(forecasts: dict[Record, PilotForecast]) -> None:
    """The highest chance at 4× less the lowest, over five seeds. It is greatest for a goal at the median."""
    by_pilot: dict[tuple, list[Record]] = {}
    for pilot in forecasts:
        by_pilot.setdefault(tuple(pilot.facts[key] for key in ("model", "name", "size", "draw")), []).append(
            pilot
        )
    rows = []
    for (model, _, size, _), seeds in by_pilot.items():
        if len(seeds) == 5:
            futures, truth = [forecasts[pilot] for pilot in seeds], next(p.truth for p in seeds if p.truth)
            median = np.mean([future.at(4 * size).value for future in futures])
            aims = {
                "the truth at 4×": truth[4],
                "0.02 past the truth now": truth[1] + 0.02,
                "the median": median,
            }
            rows.append(
                {"model": model}
                | {
                    name: np.ptp([f.chance(min(aim, 1), 4 * size) for f in futures])
                    for name, aim in aims.items()
                }
            )
    if rows:
        table = pd.DataFrame(rows).set_index("model")
        print(
            f"\nSwing of {len(table)} pilots, by goal\n{table.groupby('model').mean().round(3).to_string()}"
        )
        print(table.mean().round(3).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    cache = parser.parse_args().cache
    pilots = records(cache)
    known = cases(pilots)
    everything = fit(known)
    without = {source: fit(known[known.source != source], everything) for source in known.source.unique()}

    def forecast(pilot: Record, **changes: object) -> PilotForecast:
        return forecast_pilot(pilot.curve, replace(pilot.evidence, **changes), without[pilot.facts["source"]])

    forecasts = {pilot: forecast(pilot) for pilot in pilots}
    table = results(forecasts)
    near = table[table.times <= MULTIPLES[-1]]
    protocol = near[near.part == "protocol"]
    for by in ("times", "kind", "size", "model"):
        show(f"The protocol, by {by}", protocol, by)
    if (cache / "before.json").exists():
        against_before(protocol, cache / "before.json")
    goals({pilot: future for pilot, future in forecasts.items() if pilot.part == "protocol"})
    swings(forecasts)
    show("Further ahead", table[table.times > MULTIPLES[-1]], "times")
    show("Other pilots", near[~near.part.isin(["protocol", "metrics", "media"])], ["part", "model"])
    show("Other metrics", near[near.part == "metrics"], "metric")
    show("Texts and images", near[near.part == "media"], "name")
    if trimmed := [pilot for pilot in pilots if pilot.evidence.trimmed is not None]:
        show("Where trimming clearly helps", results({pilot: forecasts[pilot] for pilot in trimmed}), "part")
        show("The same, not knowing it", results({p: forecast(p, trimmed=None) for p in trimmed}), "part")


if __name__ == "__main__":
    main()
