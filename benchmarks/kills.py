"""Kill a real audit again and again, and see that no finished fit is lost and no score changes.

    python benchmarks/kills.py [--kills 20] [--seed 0]

One command is run on one folder until it ends. Each kill -9 waits for a random number of new fits, and then lands at
a random moment, or inside a write to the store; the last lands while the report is written. It hits the parent
alone or the workers too. The model logs every fit that it finishes, so repeated work can be counted.
"""

import argparse
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import chdir, closing, suppress
from pathlib import Path

import numpy as np
import psutil
from sklearn.datasets import load_iris

from enoughdata._running.store import FILE_NAME, Store
from enoughdata.dimensions import add_columns

AUDIT = "-m enoughdata audit iris.csv --target species --model witness:make --metric log_loss --repeats 10 --jobs 2"
FITS = "SELECT key FROM entries WHERE key LIKE 'fit %'"
WITNESS = """
import time
from pathlib import Path
from sklearn.ensemble import RandomForestClassifier

class Forest(RandomForestClassifier):
    def fit(self, X, y):
        time.sleep(0.1)  # As long as a larger fit, at no cost.
        super().fit(X, y)
        with Path("finished").open("a") as log:
            log.write(".")
        return self

def make():
    return Forest(5)
"""


def finished():
    return Path("finished").stat().st_size


def entries(folder):
    """The predictions of every stored fit. From a copy, so that the next run meets what the kill left."""
    shutil.rmtree("copy", ignore_errors=True)
    with Store(shutil.copytree(folder, "copy")) as store, closing(sqlite3.connect(store.path)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return {key: store.get(key)["response"].tobytes() for (key,) in database.execute(FITS).fetchall()}


def committed():
    """The fits that a reader sees while the run goes on."""
    with closing(sqlite3.connect(Path("killed", FILE_NAME), timeout=60)) as database:
        return {key for (key,) in database.execute(FITS)}


def start(out):
    command = [sys.executable, *AUDIT.split(), "--out", out]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(command, start_new_session=True, **quiet)


def wait(run, happened, pause=0.01):
    while not happened():
        if run.poll() is not None:
            sys.exit(
                f"The audit ended with status {run.returncode} before it could be killed. Use fewer kills."
            )
        time.sleep(pause)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def kill_once(moment, everyone, rng, held):
    """Return the keys seen before the kill, and the number of processes that outlive it by ten seconds."""
    run = start("killed")
    enough = finished() + rng.integers(1, 5)
    try:
        wait(run, lambda: finished() >= enough and len(committed()) > held)
        seen = committed()
        family = psutil.Process(run.pid).children(recursive=True)
        if moment == "fit":
            time.sleep(rng.uniform(0, 0.2))
            seen = committed()
        else:
            pattern = {"write": "*-journal", "report": ".*.partial.*"}[moment]
            wait(run, lambda: any(Path("killed").glob(pattern)), pause=0.0002)
    finally:
        (os.killpg if everyone else os.kill)(run.pid, signal.SIGKILL)
    run.wait()
    end = time.monotonic() + 10
    while any(map(is_alive, family)) and time.monotonic() < end:
        time.sleep(0.05)
    return seen, sum(map(is_alive, family))


def main(kills, seed):
    iris = load_iris(as_frame=True)
    add_columns(iris.data, 2).assign(species=iris.target_names[iris.target]).to_csv("iris.csv", index=False)
    Path("witness.py").write_text(WITNESS)
    Path("finished").touch()
    os.environ["TMPDIR"] = tempfile.mkdtemp(dir=Path.cwd())

    assert start("whole").wait() == 0
    # Each store has keys of its own for a user's model, so the two runs are compared by their predictions.
    whole = Counter(entries("whole").values())
    needed = finished()
    held = {}
    totals = Counter()
    rng = np.random.default_rng(seed)
    print(f"The unbroken run trains the forest {needed} times.")
    print("kill  during  of       stored  lost  half-written  orphans")
    for number in range(1, kills + 1):
        moment = "report" if number == kills else rng.choice(["fit", "write"])
        everyone = rng.random() < 0.5
        seen, orphans = kill_once(moment, everyone, rng, len(held))
        torn = any(any(Path("killed").glob(pattern)) for pattern in ("*-journal", ".*.partial.*"))
        now = entries("killed")
        missing = {*seen, *held} - set(now)
        unexpected = Counter(now.values()) - whole
        lost = len(missing) + unexpected.total()
        held = now
        totals.update(lost=lost, torn=int(torn), orphans=orphans)
        print(
            f"{number:4}  {moment:6}  {'all' if everyone else 'parent':6}  {len(now):7}  {lost:4}  "
            f"{'yes' if torn else 'no':>12}  {orphans:7}",
            flush=True,
        )

    assert start("killed").wait() == 0
    reports = [json.loads(Path(out, "report.json").read_text()) for out in ("whole", "killed")]
    reused = [report["method"].pop("reused") for report in reports]
    same = reports[0] == reports[1] and Counter(entries("killed").values()) == whole
    stray = {*os.listdir("killed"), *os.listdir(os.environ["TMPDIR"])} - set(os.listdir("whole"))  # noqa: PTH208
    print(
        f"{kills} kills, {totals['torn']} inside a write: {totals['lost']} stored fits lost or changed, "
        f"{finished() - 2 * needed} more trainings than the unbroken run, {totals['orphans']} "
        f"orphans, stray files: {sorted(stray) or 0}. The last run reused {reused[1]} fits, and its report "
        f"{'equals' if same else 'DIFFERS FROM'} the unbroken one."
    )
    return int(not same or bool(totals["lost"] or totals["orphans"] or stray))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        sys.exit(main(arguments.kills, arguments.seed))
