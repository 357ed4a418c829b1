"""What the benchmarks of picking and of checking labels share: their data, and their results on disk."""

import argparse
import json
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from populations import Population
from sklearn.pipeline import Pipeline

from enoughdata._curves.tasks.classification import Classification
from enoughdata._images.models import linear_steps
from enoughdata._texts.models import DEFAULT_ENCODER, embedding_head
from enoughdata.data import load_cifar
from enoughdata.networks._encoders import ImageEncoder, SentenceEncoder


def arguments(description: str, parts: Iterable[str]) -> argparse.Namespace:
    """The part to run, the shared folder, and a folder for embeddings and finished cases."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=list(parts))
    parser.add_argument("shared", type=Path)
    parser.add_argument("cache", type=Path)
    given = parser.parse_args()
    given.cache.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    return given


def encoded(shared: Path, cache: Path) -> Iterator[tuple[Population, Any]]:
    """banking77 through MiniLM and CIFAR-10 through ResNet-50, each with the product's model for it."""

    def population(name: str, load: Callable[[], tuple[Any, Any]], rows: int, encode: Callable) -> Population:
        if not (path := cache / f"{name}.npz").exists():
            X, y = map(np.asarray, load())
            kept = np.random.default_rng(0).permutation(len(y))[:rows]
            np.savez(path, X=encode(X[kept]), y=pd.factorize(y[kept], sort=True)[0])
        return Population(name, name, "classes", **np.load(path))

    def banking() -> tuple[Any, Any]:
        frame = pd.read_csv(shared / "data" / "banking77" / "train.csv")
        return frame.text, frame.category

    def embed(texts: np.ndarray) -> np.ndarray:
        return SentenceEncoder(DEFAULT_ENCODER, "cpu").encode(texts.tolist())["embeddings"]

    def features(images: np.ndarray) -> np.ndarray:
        return ImageEncoder("microsoft/resnet-50", 64, "cpu").encode(images, patches=False).pooled

    yield population("banking77", banking, 10_003, embed), embedding_head(Classification)
    cifar = population("cifar10", lambda: load_cifar(shared / "data").train, 4500, features)
    yield cifar, Pipeline(linear_steps(Classification))


def results(path: Path, cases: Iterable[tuple[dict, Callable[[], list[dict]]]]) -> pd.DataFrame:
    """The rows of each case, which is a key and a call. A case that is in the file already is not run again."""
    done = dict(map(json.loads, path.read_text().splitlines())) if path.exists() else {}
    rows = []
    for key, call in cases:
        if (name := json.dumps(key)) not in done:
            done[name] = call()
            with path.open("a") as file:
                print(json.dumps([name, done[name]], default=float), file=file)
        rows += [key | row for row in done[name]]
    return pd.DataFrame(rows)
