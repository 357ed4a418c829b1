"""Does a detector's forecast from a quarter of the images foresee its mAP with all of them?

    python benchmarks/detector.py BCCD OUT_DIR

BCCD is that data set's VOC folder, or an archive of it. Runs are kept in OUT_DIR. It takes about 7 CPU minutes.
"""

import csv
import json
import shlex
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[1] / "examples" / "detector" / "train.py"
QUARTER, ALL = 73, 292


def enoughdata(*arguments):
    subprocess.run([sys.executable, "-m", "enoughdata", *map(str, arguments)], check=True, stdout=sys.stderr)


def main(data, out):
    enoughdata("subsets", data, "--sizes", f"{QUARTER},{ALL}", "--out", out / "subsets")
    with (out / "subsets" / "manifest.csv").open() as file:
        rows = list(csv.DictReader(file))
    python = [sys.executable, str(SCRIPT)]
    for row in rows:
        if int(row["n"]) == QUARTER:
            folder = out / f"quarter-{row['seed']}"
            command = f"{shlex.join(python)} {{train}} {{test}} {{seed}}"
            flags = ["--test", row["test"], "--metric", "mAP", "--repeats", 2, "--at", ALL, "--out", folder]
            enoughdata("measure", row["train"], "--command", command, *flags)
            report = json.loads((folder / "report.json").read_text())
            point = next(point for point in report["forecast"]["points"] if point["n"] == ALL)
            shown = "{value:.3f} ({low:.3f} to {high:.3f})".format_map
            print(
                f"Quarter {row['seed']}: {shown(report['curve']['now'])}; forecast {shown(point)}", flush=True
            )
        else:
            if not (score := Path(row["score_file"])).exists():
                score.write_bytes(subprocess.check_output([*python, row["train"], row["test"], row["seed"]]))
            print(f"All images, seed {row['seed']}: {json.loads(score.read_text())['mAP']:.3f}", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
