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

from enoughdata._io.tables.files import read_table
from enoughdata.data import read_labelled_images


def long_adult(rows: int, data: Path, path: Path) -> None:
    """Adult's rows, over and over. Each copy gets its own census weight, so that it is no duplicate."""
    frame = pd.read_csv(data / "tabular" / "adult.csv")
    copy, row = np.divmod(np.arange(rows), len(frame))
    frame = frame.iloc[row]
    frame.assign(fnlwgt=frame["fnlwgt"] + copy).to_csv(path, index=False)


def wide_madelon(columns: int, data: Path, path: Path) -> None:
    """Madelon, with shuffled copies of its columns up to this many."""
    frame = pd.read_csv(data / "tabular" / "madelon.csv")
    rng = np.random.default_rng(0)
    added = {f"f{index}": rng.permutation(frame[f"f{index % 500}"]) for index in range(500, columns)}
    pd.concat([pd.DataFrame(added, index=frame.index), frame], axis=1).to_csv(path, index=False)


def wide_floats(data: Path, path: Path) -> None:
    """2,600 rows of 5,000 numbers with all their digits."""
    columns = np.random.default_rng(0).normal(size=(5_000, 2_600))
    pyarrow.csv.write_csv(pa.table({f"f{index}": column for index, column in enumerate(columns)}), path)


def dogs(copies: int, data: Path, path: Path) -> None:
    """Stanford Dogs' photos and boxes, several times over. Bytes after its end make each JPEG a new file."""
    (original,) = (data / "stanford-dogs").glob("*.tar.gz")
    with tarfile.open(original) as source, tarfile.open(path, "w:gz", compresslevel=1) as archive:
        for entry in source:
            if file := source.extractfile(entry):
                content = file.read()
                (folder, _, name) = entry.name.rpartition("/")
                for copy in range(copies):
                    padded = content + b"\0" * copy * name.endswith(".jpg")
                    entry.name = f"{folder}/{copy}_{name}"
                    entry.size = len(padded)
                    archive.addfile(entry, BytesIO(padded))


def clusters(classes: int, data: Path, path: Path) -> None:
    """5,000 rows of 20 numbers, around a centre for each class."""
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=5000)
    X = rng.normal(size=(classes, 20))[y] / 2 + rng.normal(size=(5000, 20))
    pd.DataFrame(X).add_prefix("x").assign(label=[f"class {k}" for k in y]).to_csv(path, index=False)


def with_pool(rows: int, data: Path, path: Path) -> None:
    """2,000 labelled rows of Adult, and so many without a label."""
    table = pd.read_csv(data / "tabular" / "adult.csv")
    pool = table.drop(columns="income").sample(rows, replace=True, random_state=0)
    pd.concat([table[:2000], pool]).to_csv(path, index=False)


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
