"""`measure` with a real detector, and what it costs beside the user's own command.

    python benchmarks/training_script.py detector BCCD OUT_DIR
    python benchmarks/training_script.py own-cost

``--help`` after a command says more.
"""

import csv
import json
import os
import random
import shlex
import statistics
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import typer

SCRIPT = Path(__file__).parents[1] / "examples" / "detector" / "train.py"
QUARTER = 73
ALL = 292

RUNS_A_REPEAT = 6

app = typer.Typer(add_completion=False)


def enoughdata(*arguments):
    subprocess.run([sys.executable, "-m", "enoughdata", *map(str, arguments)], check=True, stdout=sys.stderr)


@app.command()
def detector(data: Path, out: Path) -> None:
    """Does a detector's forecast from a quarter of the images foresee its mAP with all of them?

    BCCD is that data set's VOC folder, or an archive of it. Runs are kept in OUT_DIR. It takes about 7 CPU minutes.
    """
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


def write_coco(path, images):
    """Seven boxes an image and 80 classes, as in COCO. It is streamed, since a child inherits our peak memory."""
    rng = random.Random(0)

    def annotation(k):
        box = [round(rng.uniform(1, 300), 2) for _ in range(4)]
        area = round(box[2] * box[3], 2)
        kind = min(int(rng.expovariate(0.06)), 79)
        return {"id": k, "image_id": k // 7, "category_id": kind, "bbox": box, "area": area, "iscrowd": 0}

    parts = {
        "images": (
            {"id": k, "file_name": f"{k:012}.jpg", "width": 640, "height": 480} for k in range(images)
        ),
        "annotations": map(annotation, range(7 * images)),
        "categories": ({"id": k, "name": f"class {k}"} for k in range(80)),
    }
    with path.open("w") as file:
        for place, (key, entries) in enumerate(parts.items()):
            file.write(f'{"]," if place else "{"}"{key}":[')
            file.writelines(("," if k else "") + json.dumps(entry) for k, entry in enumerate(entries))
        file.write("]}")


def cost(*arguments):
    """Seconds on the clock, CPU seconds with those of the children, and the peak memory in MB."""
    start = perf_counter()
    words = [sys.executable, "-m", "enoughdata", *map(str, arguments)]
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    return perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def overhead(folder):
    found = {}
    for images, repeats in ((10_000, 3), (10_000, 9), (100_000, 3)):
        write_coco(coco := folder / "coco.json", images)
        flags = ["--metric", "mAP", "--repeats", repeats, "--out", folder / f"{images}-{repeats}"]
        found[images, repeats] = cost("measure", coco, "--command", "echo {train} {test}, mAP 0.5", *flags)
        (seconds, cpu, memory) = found[images, repeats]
        runs = RUNS_A_REPEAT * repeats
        print(
            f"{images:,} images ({coco.stat().st_size / 1e6:.0f} MB), {runs} runs: {seconds / runs:.3f} s a run "
            f"({cpu / runs:.3f} of CPU), with the start and the page; {memory:.0f} MB",
            flush=True,
        )
    few, many, large = found.values()
    seconds, cpu = ((many[k] - few[k]) / (6 * RUNS_A_REPEAT) for k in (0, 1))
    print(
        f"Each further run: {seconds:.3f} s ({cpu:.3f} of CPU). Memory at 10× the file: {large[2] / few[2]:.1f}×"
    )


def start_of_forecast(folder):
    (file := folder / "scores.csv").write_text(
        "n,score\n100,0.71\n200,0.775\n400,0.82\n800,0.855\n1600,0.88\n"
    )
    (other := folder / "sheet.csv").write_text(file.read_text().replace(",", ";"))
    for path in (file, other):
        seconds = [cost("forecast", path, "--metric", "accuracy", "--goal", 0.9)[1] for _ in range(5)]
        print(f"forecast {path.name}: {statistics.median(seconds):.2f} CPU s")


@app.command()
def own_cost() -> None:
    """What do `measure` and `forecast` cost beside the user's own command?

    The command is `echo`, so all time is ours. It needs Linux.
    """
    with TemporaryDirectory() as scratch:
        overhead(Path(scratch))
        start_of_forecast(Path(scratch))


if __name__ == "__main__":
    app()
