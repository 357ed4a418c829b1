"""What do `measure` and `forecast` cost beside the user's own command?

    python benchmarks/measure.py [OLDER_SRC]

The command is `echo`, so all time is ours. OLDER_SRC is the `src` of another checkout, whose `forecast` is timed too.
It needs Linux.
"""

import json
import os
import random
import statistics
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

RUNS_A_REPEAT = 6


def write_coco(path, images):
    """Seven boxes an image and 80 classes, as in COCO. It is streamed, since a child inherits our peak memory."""
    rng = random.Random(0)

    def annotation(k):
        box = [round(rng.uniform(1, 300), 2) for _ in range(4)]
        area, kind = round(box[2] * box[3], 2), min(int(rng.expovariate(0.06)), 79)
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


def cost(*arguments, source=None):
    """Seconds on the clock, CPU seconds with those of the children, and the peak memory in MB."""
    start, environment = perf_counter(), os.environ | ({"PYTHONPATH": source} if source else {})
    words = [sys.executable, "-m", "enoughdata", *map(str, arguments)]
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    return perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def overhead(folder):
    found = {}
    for images, repeats in ((10_000, 3), (10_000, 9), (100_000, 3)):
        write_coco(coco := folder / "coco.json", images)
        flags = ["--metric", "mAP", "--repeats", repeats, "--out", folder / f"{images}-{repeats}"]
        found[images, repeats] = cost("measure", coco, "--command", "echo {train} {test} mAP 0.5", *flags)
        (seconds, cpu, memory), runs = found[images, repeats], RUNS_A_REPEAT * repeats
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


def start_of_forecast(folder, sources):
    (file := folder / "scores.csv").write_text(
        "n,score\n100,0.71\n200,0.775\n400,0.82\n800,0.855\n1600,0.88\n"
    )
    (other := folder / "sheet.csv").write_text(file.read_text().replace(",", ";"))
    for path in (file, other):
        taken = [
            [
                cost("forecast", path, "--metric", "accuracy", "--goal", 0.9, source=source)[1]
                for source in sources
            ]
            for _ in range(5)
        ]
        for source, seconds in zip(sources, zip(*taken, strict=True), strict=True):
            print(f"forecast {path.name}, {source or 'this code'}: {statistics.median(seconds):.2f} CPU s")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        overhead(Path(scratch))
        start_of_forecast(Path(scratch), [None, *sys.argv[1:]])
