"""Processor time and peak memory of reading large tables and sets of images, each in a process of its own.

python benchmarks/reading.py DATA [--only NAME] [--scratch DIR]
"""

import argparse
import os
import resource
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
from large_inputs import dogs, long_adult, wide_floats

from enoughdata._io.tables.files import read_table
from enoughdata.data import read_labelled_images


def adult(data: Path, path: Path) -> None:
    original = data / "tabular" / "adult.csv"
    frame = pd.read_csv(original)
    if path.suffix == ".parquet":
        frame.to_parquet(path)
    elif path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True)
    elif path.suffix == ".xlsx":
        frame[:5_000].to_excel(path, index=False)
    else:
        shutil.copyfile(original, path)


CASES: dict[str, Callable[[Path, Path], None]] = {
    **dict.fromkeys(["adult.csv", "adult.parquet", "adult.jsonl", "adult-5000.xlsx"], adult),
    "adult-million.csv": partial(long_adult, 1_000_000),
    "wide.csv": wide_floats,
    "dogs.tar.gz": partial(dogs, 1),
    "dogs-ten-times.tar.gz": partial(dogs, 10),
}


def measure(path: Path) -> tuple[str, float, float]:
    """What was read, in how many processor seconds, and the process's peak gigabytes."""
    start = time.process_time()
    found = repr(read_labelled_images(path)) if ".tar" in path.suffixes else str(read_table(path).frame.shape)
    return found, time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def alone(function: Callable, *arguments: Path) -> tuple:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=CASES, action="append")
    parser.add_argument("--scratch", type=Path, help="a folder that keeps the made files for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["ENOUGHDATA_CACHE"] = temporary
        for name in options.only or CASES:
            if not (path := (options.scratch or Path(temporary)) / name).exists():
                alone(CASES[name], options.data, path)
            print("{:22} {:36} {:5.1f} s {:5.2f} GB".format(name, *alone(measure, path)), flush=True)


if __name__ == "__main__":
    main()
