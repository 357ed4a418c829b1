"""The time and memory of a whole audit, and of one learning curve. Run it on a quiet machine.

    python benchmarks/speed.py scale DATA
    python benchmarks/speed.py audit SHARED_DIR
    python benchmarks/speed.py curve

``--help`` after a command says more.
"""

import io
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from time import perf_counter
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil
import typer
from reading import clusters, dogs, long_adult, wide_madelon, with_pool
from sklearn import model_selection
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import enoughdata as ed
from enoughdata._curves.arguments import design

QUICK = ["--model", "linear", "--repeats", "2"]
# For each case: its inputs by file name, and the audit's options.
CASES = {
    "rows": (
        {f"rows-{n}.csv": partial(long_adult, n) for n in (48_842, 490_000)},
        ["--target", "income", *QUICK],
    ),
    "columns": ({f"columns-{n}.csv": partial(wide_madelon, n) for n in (500, 5_000)}, QUICK),
    "classes": ({f"classes-{n}.csv": partial(clusters, n) for n in (5, 50)}, QUICK),
    "pool": (
        {f"pool-{n}.csv": partial(with_pool, n) for n in (50_000, 500_000)},
        ["--target", "income", *QUICK],
    ),
    "photos": ({f"photos-{738 * n}.tar.gz": partial(dogs, n) for n in (1, 10)}, [*QUICK, "--no-boxes"]),
    "million": (
        {"rows-1000000.csv": partial(long_adult, 1_000_000)},
        ["--target", "income", "--budget", "300"],
    ),
}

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
GROWTH = 1.2  # Of the rows, from one round to the next.

SIZES = [50, 100, 200, 400, 800, 1600, 3200]
ROUNDS = 3
MODELS = {
    "logistic regression": make_pipeline(StandardScaler(), LogisticRegression()),
    "random forest": RandomForestClassifier(20),
}

app = typer.Typer(add_completion=False)


class Measurement(NamedTuple):
    """``fitting`` is the seconds spent inside fits, summed over the workers."""

    seconds: float
    fitting: float
    gigabytes: float
    largest: int


def memory_of(process: psutil.Process) -> int:
    """Of the process and its workers. Where the system tells, memory that they share counts once."""
    total = 0
    with suppress(psutil.Error):
        for one in (process, *process.children(recursive=True)):
            usage = one.memory_full_info()
            total += getattr(usage, "pss", usage.rss)
    return total


def measure(path: Path, options: list[str], out: Path) -> Measurement:
    command = [sys.executable, "-m", "enoughdata", "audit", str(path), *options, "--out", str(out)]
    start = time.monotonic()
    peak = 0
    with out.with_suffix(".log").open("w") as log:
        audit = psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT)
        while audit.poll() is None:
            peak = max(peak, memory_of(audit))
            time.sleep(0.25)
    seconds = time.monotonic() - start
    if not (out / "report.json").exists():
        sys.exit(out.with_suffix(".log").read_text())
    with closing(sqlite3.connect(out / "fits.sqlite")) as store:
        fits = store.execute("SELECT arrays FROM entries WHERE key LIKE 'fit %'")
        fitting = sum(float(np.load(io.BytesIO(arrays))["seconds"]) for (arrays,) in fits)
    largest = json.loads((out / "report.json").read_bytes())["curve"]["sizes"][-1]
    return Measurement(seconds, fitting, peak / 1e9, largest)


@app.command()
def scale(data: Path, only: list[str] | None = None, jobs: int = -1, scratch: Path | None = None) -> None:
    """Time and peak memory of `enoughdata audit` at the usual size and at ten times that, and on a million rows.

    The pairs use the linear model and two repeats. The quicker the fits, the more any waste around them shows.
    """
    print(f"{'':20} {'Seconds':>8} {'In fits':>8} {'Peak GB':>8} {'Largest fit':>12}")
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["ENOUGHDATA_CACHE"] = temporary
        folder = scratch or Path(temporary)
        for case in only or CASES:
            (inputs, flags) = CASES[case]
            found = []
            for name, make in inputs.items():
                if not (folder / name).exists():
                    make(data, folder / name)
                out = Path(tempfile.mkdtemp(prefix=f"{case}-", dir=folder))
                found.append(measure(folder / name, [*flags, "--jobs", str(jobs)], out))
                print("{:20} {:8.1f} {:8.1f} {:8.2f} {:12,}".format(name, *found[-1]), flush=True)
            if len(found) == 2:
                print("{:20} {:7.1f}× {:7.1f}× {:7.1f}×".format("growth", *np.divide(found[1], found[0])))


def seconds(*arguments: object) -> float:
    start = perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    return perf_counter() - start


def time_table(name: str, shared: Path, folder: Path, runs: int) -> None:
    table = pd.read_csv(shared / "data" / "tabular" / "adult.csv")
    if ROWS[name]:
        table = table.sample(ROWS[name], random_state=0).iloc[:, -13:]
    table.to_csv(path := folder / f"{name}.csv", index=False)
    table[: round(len(table) / GROWTH)].to_csv(fewer := folder / f"{name}-before.csv", index=False)

    def audit(data: Path, out: str | Path, *flags: str) -> float:
        return seconds("-m", "enoughdata", "audit", data, "--target", "income", "--out", out, *flags)

    campaign = mkdtemp(dir=folder)
    audit(fewer, campaign)
    taken = []
    for _ in range(runs):
        out = mkdtemp(dir=folder)
        last_round = shutil.copytree(campaign, mkdtemp(dir=folder), dirs_exist_ok=True)
        times = {"the rival": seconds("-c", CURVE, path, "income"), "the audit": audit(path, out)}
        times["again"] = audit(path, out)
        times["--only forecast"] = audit(path, mkdtemp(dir=folder), "--only", "forecast")
        times["as a next round"] = audit(path, last_round)
        taken.append(times)
    show(f"{len(table):,} rows", taken)


def time_photos(shared: Path, folder: Path, runs: int) -> None:
    (archive,) = (shared / "data" / "stanford-dogs").glob("*.tar*")
    taken = []
    for _ in range(runs):
        rival = seconds("-c", ENCODING, shared / "data")
        audit = measure(archive, ["--model", "encoder"], Path(mkdtemp(dir=folder)))
        taken.append({"the rival": rival, "the audit": audit.seconds})
    show(f"Photos, in {audit.gigabytes:.2f} GB", taken)


def show(title: str, taken: list[dict[str, float]]) -> None:
    medians = pd.DataFrame(taken).median()
    ratios = {f"÷ {name}": medians / medians[name] for name in ("the rival", "the audit")}
    print(f"\n{title}\n{pd.DataFrame({'seconds': medians, **ratios}).round(2).to_string()}", flush=True)


@app.command()
def audit(shared: Path, only: list[str] | None = None, runs: int = 3) -> None:
    """A whole audit beside scikit-learn's bare learning curve, both as whole processes on two cores.

    The rival is `learning_curve` of a default HistGradientBoostingClassifier with two jobs. The two take turns, and
    each time is the median of the runs. The photos' rival reads and encodes every photo once, with the audit's
    encoder and size. Run it on a quiet machine, with every extra installed.
    """
    os.environ.pop("OMP_NUM_THREADS", None)
    with TemporaryDirectory() as scratch:
        os.environ["ENOUGHDATA_CACHE"] = scratch
        for name in only or [*ROWS, "photos"]:
            if name in ROWS:
                time_table(name, shared, Path(scratch), runs)
            else:
                time_photos(shared, Path(scratch), runs)


def seconds_of_call(function) -> float:
    start = perf_counter()
    function()
    return perf_counter() - start


@app.command()
def curve(jobs: int = -1) -> None:
    """Time learning_curve beside scikit-learn's on the very same fits, and check that a second run refits nothing."""
    X, y = make_classification(4000, 30, n_informative=10, random_state=0)
    for name, model in MODELS.items():
        # scikit-learn takes the first n rows of each split, so these splits give it our subsets and test rows.
        splits = [
            (draw.order, draw.test) for draw in design({"": ed.Variant(model, X)}, y, sizes=SIZES).draws
        ]
        theirs = partial(
            model_selection.learning_curve, model, X, y, train_sizes=SIZES, cv=splits, n_jobs=jobs
        )
        ours = partial(ed.learning_curve, model, X, y, SIZES, n_jobs=jobs, progress=False)
        theirs(), ours()  # Start the workers.
        times = []
        for _ in range(ROUNDS):
            with TemporaryDirectory() as store:
                stored = partial(ours, store=store)
                times.append([seconds_of_call(run) for run in (theirs, ours, stored, stored)])
                again = stored()
        reference, plain, storing, second = np.median(times, axis=0)
        print(
            f"{name}: scikit-learn {reference:.2f} s; ours {plain / reference:.2f}× that, {storing / reference:.2f}× "
            f"with a store; a second run takes {second:.2f} s and refits {again.scores.size - again.reused} of "
            f"{again.scores.size}"
        )


if __name__ == "__main__":
    app()
