"""Which model should audit images by default? Accuracy, and the CPU time that encoding an image takes.

    python benchmarks/image_models.py DATA_FOLDER [--keep FOLDER]

The folder holds scenes/, stanford-dogs/, cifar10/ and mnist/. Features are kept in --keep between runs.
"""

import argparse
from pathlib import Path
from time import process_time

import numpy as np
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

import enoughdata as ed
from enoughdata._images.image_set import joined
from enoughdata._images.models import linear_steps
from enoughdata._io.images.pixels import resized, unit_pixels
from enoughdata.data import load_cifar, load_dogs, load_mnist, read_images
from enoughdata.networks._encoders import ImageEncoder

DINO, RESNET = "facebook/dinov2-small", "microsoft/resnet-50"
PHOTOS = [(DINO, 112), (DINO, 168), (DINO, 224), (RESNET, 224)]
SMALL = [(DINO, 112), (RESNET, 112)]


def data_sets(folder: Path):
    """Each set's images and labels, how many of a class are used, and the encoders to try."""
    scenes = read_images(folder / "scenes" / "sun-8-scenes.tar.gz")
    yield "scenes", scenes, np.array([Path(name).parent.name for name in scenes.names]), 20, PHOTOS
    dogs = load_dogs(folder)
    yield "dogs", dogs.images, dogs.breeds, 30, PHOTOS
    yield "cifar10", *load_cifar(folder).train, 25, SMALL
    yield "mnist", *load_mnist(folder).train, 25, SMALL


def encoded(images, name: str, size: int, path: Path) -> tuple[np.ndarray, float]:
    if not path.exists():
        encoder = ImageEncoder(name, size, "cpu")
        encoder.load()
        with threadpool_limits(1):
            start = process_time()
            pooled, patches = encoder.encode(images)
        np.savez(path, pooled=pooled, patches=patches, seconds=(process_time() - start) / len(images))
    with np.load(path) as kept:
        return joined(kept["pooled"], kept["patches"].mean((1, 2), np.float32)), float(kept["seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--keep", type=Path, default=Path("image-features"))
    arguments = parser.parse_args()
    arguments.keep.mkdir(exist_ok=True)
    for title, images, y, each, encoders in data_sets(arguments.folder):
        rng = np.random.default_rng(0)
        rows = np.concatenate([rng.permutation(np.flatnonzero(y == label))[:each] for label in np.unique(y)])
        images, y = images[rows], y[rows]
        edge = min(*images[0].shape[:2], 64)
        tried = {"pixels": (np.stack([resized(unit_pixels(image), edge, edge) for image in images]), 0.0)}
        for name, size in encoders:
            path = arguments.keep / f"{title}-{Path(name).name}-{size}.npz"
            tried[f"{name} at {size}"] = encoded(images, name, size, path)
        for name, (X, seconds) in tried.items():
            curve = ed.learning_curve(Pipeline(linear_steps("classification")), X, y, repeats=10, n_jobs=1)
            print(
                f"{title:8} {name:30} log AUTC {curve.autc(log=True):.3f}, "
                f"accuracy {curve.mean[-1]:.3f} at {curve.sizes[-1]}, {seconds:.2f} s an image",
                flush=True,
            )


if __name__ == "__main__":
    main()
