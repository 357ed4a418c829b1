"""Three small audits, whose reports are pinned in ``pinned/``.

A change that is meant to alter their figures writes them again: ``python tests/pinned_audits.py``.
"""

import json
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from fake_images import scenes
from PIL import Image
from reviews import reviews

from enoughdata._running.libraries import RESULTS_VERSION
from enoughdata.cli import main

PINNED = Path(__file__).with_name("pinned")


def table(folder):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        rng.normal(size=(300, 14)).round(3), columns=["a", "b", *(f"n{k}" for k in range(12))]
    )
    sick = frame.a + frame.b + rng.normal(size=300) / 2 > 0
    frame = frame.assign(
        copy=frame.b, site=rng.choice(["north", "south"], 300), sick=np.where(sick, "yes", "no")
    )
    frame.to_csv(folder / "table.csv", index=False)
    plan = ["--goal", "0.93", "--label-cost", "2", "--penalty", "5000"]
    return [folder / "table.csv", "--target", "sick", "--slice", "site", "--model", "linear", *plan]


def images(folder):
    for number, (image, label) in enumerate(zip(*scenes(60), strict=True)):
        (place := folder / "photos" / label.removeprefix("<b>$")).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(place / f"{number}.png")
    return [folder / "photos", "--model", "linear", "--goal", "0.9"]


def texts(folder):
    text, label = reviews(400, footer=0.5)
    pd.DataFrame({"review": text, "label": label}).to_csv(folder / "texts.csv", index=False)
    return [folder / "texts.csv", "--goal", "0.99"]


INPUTS = {"table": table, "images": images, "texts": texts}


def audited(name, folder, *flags):
    """The ``report.json`` of an audit of the input of that name."""
    arguments = ["audit", *INPUTS[name](folder), "--repeats", 2, "--out", folder / "out", *flags]
    with suppress(SystemExit):
        main(list(map(str, arguments)))
    return figures(json.loads((folder / "out" / "report.json").read_text(encoding="utf-8")))


def figures(value):
    """A report without its pictures, and with its numbers rounded."""
    if isinstance(value, dict):
        return {key: figures(item) for key, item in value.items() if key not in ("picture", "pictures")}
    if isinstance(value, list):
        return list(map(figures, value))
    return float(f"{value:.6g}") if isinstance(value, float) else value


def measured(report):
    """The parts of a report that come from the store."""
    found = report["dimensions"]
    scores = [
        part and part["scores"] for part in (report["curve"], found["cost"], *report["rivals"].values())
    ]
    return scores, report["bottleneck"], found["verdicts"], found.get("evidence"), found.get("ranking")


if __name__ == "__main__":
    import conftest  # noqa: F401 (It hides the installed encoders.)

    version = PINNED / "results_version"
    for name in INPUTS:
        with tempfile.TemporaryDirectory() as scratch:
            pinned, path = audited(name, Path(scratch), "--jobs", 1), PINNED / f"{name}.json"
        is_stale = measured(pinned) != measured(json.loads(path.read_bytes()))
        if is_stale and int(version.read_text()) == RESULTS_VERSION:
            sys.exit(f"The audit of the {name} measures something else now. Raise RESULTS_VERSION first.")
        path.write_text(json.dumps(pinned, ensure_ascii=False) + "\n", encoding="utf-8")
    version.write_text(f"{RESULTS_VERSION}\n")
