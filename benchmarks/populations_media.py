"""Populations of texts and of images."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from populations import Population
from sklearn.pipeline import Pipeline

from enoughdata._curves.tasks.classification import Classification
from enoughdata._images.models import linear_steps
from enoughdata._texts.models import DEFAULT_ENCODER, embedding_head, tfidf_model
from enoughdata.data import load_cifar, load_mnist, load_sst
from enoughdata.networks._encoders import ImageEncoder, SentenceEncoder


def texts_and_images(shared: Path, cache: Path) -> Iterator[tuple[Population, Any]]:
    """Each population, with the product's model for it. Encoders' outputs are kept in ``cache``."""

    def population(name: str, X: Any, y: Any, rows: int, encode: Any = None) -> Population:
        kept = np.random.default_rng(0).permutation(len(y))[:rows]
        X, y = np.asarray(X)[kept], pd.factorize(np.asarray(y)[kept], sort=True)[0]
        if encode is not None:
            if not (path := cache / f"{name}.npy").exists():
                np.save(path, encode(X))
            X = np.load(path)
        return Population(name, name.split("_")[0], "classes" if y.max() > 1 else "binary", X, y)

    def embed(texts: np.ndarray) -> np.ndarray:
        return SentenceEncoder(DEFAULT_ENCODER, "cpu").encode(texts.tolist())["embeddings"]

    def features(images: np.ndarray) -> np.ndarray:
        return ImageEncoder("microsoft/resnet-50", 48, "cpu").encode(images, patches=False).pooled

    def halved(images: np.ndarray) -> np.ndarray:
        rows, side = images.shape[:2]
        return images.reshape(rows, side // 2, 2, side // 2, 2, -1).mean(axis=(2, 4)).reshape(rows, -1)

    words, head = tfidf_model(Classification), embedding_head(Classification)
    linear = Pipeline(linear_steps(Classification))
    data = shared / "data"
    banking = pd.read_csv(data / "banking77" / "train.csv")
    yield population("banking_words", banking.text, banking.category, 10_003), words
    yield population("banking_embedded", banking.text, banking.category, 10_003, embed), head
    reviews = [sentence for sentence in load_sst(data).train if sentence.label != 2]
    texts, liked = np.array([r.text for r in reviews], object), [r.label > 2 for r in reviews]
    yield population("sst_words", texts, liked, len(texts)), words
    yield population("sst_embedded", texts, liked, 4500, embed), head
    yield population("mnist_pixels", *load_mnist(data).train, 15_000, halved), linear
    cifar = load_cifar(data).train
    yield population("cifar_pixels", *cifar, 15_000, halved), linear
    yield population("cifar_features", *cifar, 6000, features), linear
