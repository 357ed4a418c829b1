"""Time and peak memory of `enoughdata audit` at the usual size and at ten times that, and on a million rows.

    python benchmarks/scale.py DATA [--only NAME] [--jobs N] [--scratch DIR]

The pairs use the linear model and two repeats. The quicker the fits, the more any waste around them shows.
"""

import argparse
import io
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from large_inputs import clusters, dogs, long_adult, wide_madelon, with_pool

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
    start, peak = time.monotonic(), 0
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=CASES, action="append")
    parser.add_argument("--jobs", default="-1")
    parser.add_argument("--scratch", type=Path, help="a folder that keeps the made files and the reports")
    options = parser.parse_args()
    print(f"{'':20} {'Seconds':>8} {'In fits':>8} {'Peak GB':>8} {'Largest fit':>12}")
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["ENOUGHDATA_CACHE"], folder = temporary, options.scratch or Path(temporary)
        for case in options.only or CASES:
            (inputs, flags), found = CASES[case], []
            for name, make in inputs.items():
                if not (folder / name).exists():
                    make(options.data, folder / name)
                out = Path(tempfile.mkdtemp(prefix=f"{case}-", dir=folder))
                found.append(measure(folder / name, [*flags, "--jobs", options.jobs], out))
                print("{:20} {:8.1f} {:8.1f} {:8.2f} {:12,}".format(name, *found[-1]), flush=True)
            if len(found) == 2:
                print("{:20} {:7.1f}× {:7.1f}× {:7.1f}×".format("growth", *np.divide(found[1], found[0])))


if __name__ == "__main__":
    main()
