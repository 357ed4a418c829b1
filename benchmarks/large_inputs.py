"""Large inputs, made from the public data sets. Each function takes their folder and the path to write."""

import tarfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv


def long_adult(rows: int, data: Path, path: Path) -> None:
    """Adult's rows, over and over. Each copy gets its own census weight, so that it is no duplicate."""
    frame = pd.read_csv(data / "tabular" / "adult.csv")
    copy, row = np.divmod(np.arange(rows), len(frame))
    frame = frame.iloc[row]
    frame.assign(fnlwgt=frame["fnlwgt"] + copy).to_csv(path, index=False)


def wide_madelon(columns: int, data: Path, path: Path) -> None:
    """Madelon, with shuffled copies of its columns up to this many."""
    frame, rng = pd.read_csv(data / "tabular" / "madelon.csv"), np.random.default_rng(0)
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
                content, (folder, _, name) = file.read(), entry.name.rpartition("/")
                for copy in range(copies):
                    padded = content + b"\0" * copy * name.endswith(".jpg")
                    entry.name, entry.size = f"{folder}/{copy}_{name}", len(padded)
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
