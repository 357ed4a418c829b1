"""Processor time and peak memory of reading large tables and sets of images, each in a process of its own.

python benchmarks/reading.py DATA [--only NAME] [--scratch DIR]
"""

import argparse
import os
import resource
import shutil
import tarfile
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from io import BytesIO
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from enoughdata.data import read_labelled_images
from enoughdata.data._table import read_table


def long_table(data: Path, path: Path) -> None:
    header, *rows = (data / "tabular" / "adult.csv").read_text().splitlines(keepends=True)
    path.write_text(header + "".join(rows[row % len(rows)] for row in range(1_000_000)))


def wide_table(data: Path, path: Path) -> None:
    columns = np.random.default_rng(0).normal(size=(5_000, 2_600))
    pyarrow.csv.write_csv(pa.table({f"f{index}": column for index, column in enumerate(columns)}), path)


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


def dogs(copies: int, data: Path, path: Path) -> None:
    """Stanford Dogs' photos and boxes, several times over under new names."""
    (original,) = (data / "stanford-dogs").glob("*.tar.gz")
    with tarfile.open(original) as source, tarfile.open(path, "w:gz", compresslevel=1) as archive:
        for entry in source:
            if file := source.extractfile(entry):
                content, (folder, _, name) = file.read(), entry.name.rpartition("/")
                for copy in range(copies):
                    entry.name = f"{folder}/{copy}_{name}"
                    archive.addfile(entry, BytesIO(content))


CASES: dict[str, Callable[[Path, Path], None]] = {
    **dict.fromkeys(["adult.csv", "adult.parquet", "adult.jsonl", "adult-5000.xlsx"], adult),
    "adult-million.csv": long_table,
    "wide.csv": wide_table,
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
