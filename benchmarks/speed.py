"""A whole audit beside scikit-learn's bare learning curve, both as whole processes on two cores.

    python benchmarks/speed.py SHARED_DIR [--only NAME] [--runs N]

The rival is `learning_curve` of a default HistGradientBoostingClassifier with two jobs. The two take turns, and each
time is the median of the runs. The photos' rival reads and encodes every photo once, with the audit's encoder and size.
Run it on a quiet machine, with every extra installed.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp
from time import perf_counter

import pandas as pd
from scale import measure

CURVE = """
import sys
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import learning_curve

X = pd.read_csv(sys.argv[1])
y = X.pop(sys.argv[2])
X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
print(learning_curve(HistGradientBoostingClassifier(), X, y, n_jobs=2)[2].mean(axis=1))
"""
ENCODING = """
import sys
import torch
from transformers import AutoImageProcessor, AutoModel
from enoughdata.data import load_dogs

photos, name, size = load_dogs(sys.argv[1]).images, "facebook/dinov2-small", {"height": 168, "width": 168}
prepare = AutoImageProcessor.from_pretrained(name, size=size, do_center_crop=False)
model = AutoModel.from_pretrained(name)
with torch.inference_mode():
    for start in range(0, len(photos), 16):
        model(**prepare(list(photos[start : start + 16]), return_tensors="pt"))
"""
# The rows of the census table that each case has. The first two have a dozen of its columns.
ROWS = {"300": 300, "16000": 16_000, "adult": None}


def seconds(*arguments: object) -> float:
    start = perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    return perf_counter() - start


def time_table(name: str, shared: Path, folder: Path, runs: int) -> None:
    table = pd.read_csv(shared / "data" / "tabular" / "adult.csv")
    if ROWS[name]:
        table = table.sample(ROWS[name], random_state=0).iloc[:, -13:]
    table.to_csv(path := folder / f"{name}.csv", index=False)
    taken = []
    for _ in range(runs):
        audit, out = ["-m", "enoughdata", "audit", path, "--target", "income", "--out"], mkdtemp(dir=folder)
        rival, first, second = (
            seconds("-c", CURVE, path, "income"),
            seconds(*audit, out),
            seconds(*audit, out),
        )
        taken.append((rival, first, second, seconds(*audit, mkdtemp(dir=folder), "--only", "forecast")))
    rival, first, second, forecast = map(median, zip(*taken, strict=True))
    print(
        f"{len(table):,} rows: the rival {rival:.1f} s; the audit {first:.1f} s, {first / rival:.2f}×; "
        f"--only forecast {forecast:.1f} s, {forecast / rival:.2f}×; a second run {second:.1f} s, "
        f"{second / first:.3f} of the first",
        flush=True,
    )


def time_photos(shared: Path, folder: Path) -> None:
    rival = seconds("-c", ENCODING, shared / "data")
    (archive,) = (shared / "data" / "stanford-dogs").glob("*.tar*")
    audit = measure(archive, ["--model", "encoder"], Path(mkdtemp(dir=folder)))
    print(
        f"Photos: one encoding {rival:.0f} s; the audit {audit.seconds:.0f} s, {audit.seconds / rival:.2f}×, "
        f"in {audit.gigabytes:.2f} GB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--only", choices=[*ROWS, "photos"], action="append")
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    os.environ.pop("OMP_NUM_THREADS", None)
    with TemporaryDirectory() as scratch:
        os.environ["ENOUGHDATA_CACHE"] = scratch
        for name in given.only or [*ROWS, "photos"]:
            if name in ROWS:
                time_table(name, given.shared, Path(scratch), given.runs)
            else:
                time_photos(given.shared, Path(scratch))


if __name__ == "__main__":
    main()
