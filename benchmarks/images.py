"""Images: which model should audit them, and what cropping gains.

    python benchmarks/images.py models DATA_FOLDER
    python benchmarks/images.py cropping DATA_DIR

``--help`` after a command says more.
"""

from functools import cache, partial
from pathlib import Path
from time import process_time

import numpy as np
import typer
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_limits

import enoughdata as ed
from enoughdata import AutoCrop, Foveate
from enoughdata._curves.tasks.classification import Classification
from enoughdata._images.image_set import joined
from enoughdata._images.models import linear_steps
from enoughdata._io.images.pixels import resized, unit_pixels
from enoughdata.data import load_cifar, load_dogs, load_mnist, read_images
from enoughdata.dimensions._pixels import middle_square
from enoughdata.networks._encoders import ImageEncoder

DINO = "facebook/dinov2-small"
RESNET = "microsoft/resnet-50"
PHOTOS = [(DINO, 112), (DINO, 168), (DINO, 224), (RESNET, 224)]
SMALL = [(DINO, 112), (RESNET, 112)]

# The corner is a row and a column; test images are counted by class.
SIDE = 128
CORNER = (19, 77)
TESTED = 40
# The objects, and whether their square replaces the scene or the lighter of the two shows.
SCENES = {
    "digits": ("mnist", False),
    "digits, blended": ("mnist", True),
    "CIFAR-10 images": ("cifar", False),
}

app = typer.Typer(add_completion=False)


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


@app.command()
def models(folder: Path, keep: Path = Path("image-features")) -> None:
    """Which model should audit images by default? Accuracy, and the CPU time that encoding an image takes.

    The folder holds scenes/, stanford-dogs/, cifar10/ and mnist/. Features are kept in --keep between runs.
    """
    keep.mkdir(exist_ok=True)
    for title, images, y, each, encoders in data_sets(folder):
        rng = np.random.default_rng(0)
        rows = np.concatenate([rng.permutation(np.flatnonzero(y == label))[:each] for label in np.unique(y)])
        images = images[rows]
        y = y[rows]
        edge = min(*images[0].shape[:2], 64)
        tried = {"pixels": (np.stack([resized(unit_pixels(image), edge, edge) for image in images]), 0.0)}
        for name, size in encoders:
            path = keep / f"{title}-{Path(name).name}-{size}.npz"
            tried[f"{name} at {size}"] = encoded(images, name, size, path)
        for name, (X, seconds) in tried.items():
            curve = ed.learning_curve(Pipeline(linear_steps(Classification)), X, y, repeats=10, n_jobs=1)
            print(
                f"{title:8} {name:30} log AUTC {curve.autc(log=True):.3f}, "
                f"accuracy {curve.mean[-1]:.3f} at {curve.sizes[-1]}, {seconds:.2f} s an image",
                flush=True,
            )


@cache
def objects(data, name):
    """The training and test pairs, with images of shape (n, H, W, C)."""
    loaded = load_mnist(data) if name == "mnist" else load_cifar(data)
    X, y = loaded.train
    rows = np.concatenate([np.flatnonzero(y == label)[:4000] for label in range(10)])
    return [(X.reshape(*X.shape[:3], -1), y) for X, y in [(X[rows], y[rows]), loaded.test]]


@cache
def scenes(data, grey):
    """The photos' middle squares, and the kind of place that each shows."""
    photos = read_images(next((data / "scenes").iterdir()))
    squares = np.stack([np.atleast_3d(middle_square(photo, 160, grey=grey)) for photo in photos])
    kinds = np.unique([Path(name).parent.name for name in photos.names], return_inverse=True)[1]
    return np.rint(255 * squares).astype(np.uint8), kinds


def draw(data, kind, per_class, seed, *, moving=False, test=False, context=0):
    """Objects in scenes, their labels, and their true boxes' content. Test images have scenes of their own.

    With the chance ``context``, the kind of scene follows the label.
    """
    name, blended = SCENES[kind]
    (X, y) = objects(data, name)[test]
    rng = np.random.default_rng([seed, per_class, test])
    rows = np.concatenate([rng.choice(np.flatnonzero(y == c), per_class, replace=False) for c in range(10)])
    (photos, places) = scenes(data, X.shape[3] == 1)
    side = X.shape[1]
    images = []
    boxed = []
    for row in rows:
        place = y[row] % (places.max() + 1) if rng.random() < context else rng.choice(places)
        down, across = rng.integers(0, 160 - SIDE + 1, 2)
        photo = photos[rng.choice(np.flatnonzero(places == place)[int(test) :: 2])]
        image = photo[down : down + SIDE, across : across + SIDE].copy()
        top, left = rng.integers(0, SIDE - side + 1, 2) if moving else CORNER
        square = image[top : top + side, left : left + side]
        square[:] = np.maximum(square, X[row]) if blended else X[row]
        images.append(image)
        boxed.append(square)
    return np.stack(images), y[rows], np.stack(boxed)


def flatten(images):
    return images.reshape(len(images), -1).astype(np.float32) / 255


def model(*steps):
    return make_pipeline(*steps, FunctionTransformer(flatten), RidgeClassifier(alpha=10))


def gains(data, repeats, *, kinds, sizes, moving):
    print("| Objects | A class | Whole | True box | AutoCrop | Share of the gain | Cropped | Seconds a fit |")
    for kind in kinds:
        X_test, y_test, boxed_test = draw(data, kind, TESTED, 0, moving=moving, test=True)
        for size in sizes:
            rows = []
            for seed in range(repeats):
                X, y, boxed = draw(data, kind, size, seed, moving=moving)
                start = process_time()
                crop = AutoCrop(seed).fit(X, y)
                seconds = process_time() - start
                views = [(X, X_test), (boxed, boxed_test), (crop.transform(X), crop.transform(X_test))]
                scores = [model().fit(train, y).score(test, y_test) for train, test in views]
                rows.append([*scores, crop.decision_ != "whole", seconds, scores[2] - scores[0]])
            whole, box, auto, cropped, seconds, _ = np.mean(rows, axis=0)
            print(
                f"| {kind} | {size} | {whole:.3f} | {box:.3f} | {auto:.3f} | {(auto - whole) / (box - whole):.0%} "
                f"| {cropped * repeats:.0f} of {repeats} | {seconds:.1f} | worst change {np.min(rows, 0)[-1]:+.3f}",
                flush=True,
            )


def plain(data, repeats):
    for name in "mnist", "cifar":
        (X, y), (X_test, y_test) = objects(data, name)
        rows = np.random.default_rng(0).choice(len(y_test), 1000, replace=False)
        options = {"test": (X_test[rows], y_test[rows]), "per_class": True, "n_jobs": 1, "progress": False}
        whole, cropped = (
            ed.learning_curve(one, X, y, [2, 5, 10, 20, 50], repeats, **options)
            for one in (model(), model(AutoCrop()))
        )
        print(
            f"{name}: log AUTC {whole.autc(log=True):.4f} whole, {cropped.autc(log=True):.4f} with AutoCrop; "
            f"changes by size {np.round(cropped.mean - whole.mean, 3)}",
            flush=True,
        )


def shuffled(data, repeats):
    for kind, moving in ("digits", False), ("digits, blended", False), ("digits", True):
        cropped = 0
        for seed in range(3 * repeats):
            X, y, _ = draw(data, kind, (2, 5, 10)[seed % 3], seed, moving=moving)
            cropped += AutoCrop(seed).fit(X, np.random.default_rng(seed).permutation(y)).decision_ != "whole"
        print(
            f"{kind}, moving={moving}, shuffled labels: {cropped} of {3 * repeats} fits cropped", flush=True
        )


def foveation(data, repeats):
    top, left = CORNER
    window = (left, top, left + 28, top + 28)
    print(
        "| Scene follows the label | A class | Whole | True box | Foveate, coarseness 4, 8, 16 | Learned, 8 |"
    )
    for context in 0, 0.9:
        X_test, y_test, boxed_test = draw(data, "digits", TESTED, 0, test=True, context=context)
        for size in 5, 20:
            rows = []
            for seed in range(repeats):
                X, y, boxed = draw(data, "digits", size, seed, context=context)
                steps = [*(Foveate(window=window, coarseness=c) for c in (4, 8, 16)), Foveate(seed)]
                scores = [
                    model().fit(X, y).score(X_test, y_test),
                    model().fit(boxed, y).score(boxed_test, y_test),
                ]
                rows.append(scores + [model(step).fit(X, y).score(X_test, y_test) for step in steps])
            print(
                f"| {context:.0%} | {size} |",
                " | ".join(f"{v:.3f}" for v in np.mean(rows, 0)),
                "|",
                flush=True,
            )


def overlap(windows, boxes):
    """Intersection over union."""
    shared = np.minimum(windows[..., 2:], boxes[:, 2:]) - np.maximum(windows[..., :2], boxes[:, :2])
    shared = np.maximum(shared, 0).prod(axis=-1)
    return shared / (sum((one[..., 2:] - one[..., :2]).prod(axis=-1) for one in (windows, boxes)) - shared)


def dogs(data, repeats, encoder, figure):
    loaded = load_dogs(data)
    train = np.arange(0, len(loaded.breeds), 2)
    test = np.arange(1, len(loaded.breeds), 2)
    photos = loaded.images[test]
    extents = np.array([photo.shape[1::-1] * 2 for photo in photos])
    boxes = loaded.boxes[test] / extents
    margins = np.arange(0, 0.4, 0.01)
    centres = [overlap(np.array([a, b, 1 - a, 1 - b]), boxes) for a in margins for b in margins]
    centre = max(centres, key=np.mean)  # It is chosen on the scored photos, in its own favour.
    print(
        f"{len(test)} held-out photos: mean IoU {centres[0].mean():.3f} whole, {centre.mean():.3f} best centre crop"
    )
    for name, count in (None, len(train)), (encoder, 20), (encoder, 60), (encoder, len(train)):
        scores = []
        decisions = []
        for seed in range(1 if count == len(train) else repeats):
            rows = np.random.default_rng(seed).permutation(train)[:count]
            crop = AutoCrop(seed, encoder=name).fit(loaded.images[rows], loaded.breeds[rows])
            scores.append(overlap(crop.windows(photos) / extents, boxes))
            decisions.append(crop.decision_)
        lead = np.mean(scores, axis=0) - centre
        print(
            f"{name or 'pixels'}, {count} photos: {np.mean(scores):.3f}, lead over the centre crop "
            f"{lead.mean():+.3f} ± {1.645 * lead.std() / len(lead) ** 0.5:.3f}, {decisions}",
            flush=True,
        )
    if figure:
        show(crop, photos[np.arange(0, len(photos), len(photos) // 8)[:8]], figure)


def show(crop, images, path):
    """Each image with its window, above its relevance."""
    figure = Figure(figsize=(12, 3.2), layout="constrained")
    parts = zip(
        images, crop.windows(images), crop.relevance(images), *figure.subplots(2, len(images)), strict=True
    )
    for image, (left, top, right, bottom), relevance, above, below in parts:
        above.imshow(image)
        above.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False, color="orange", lw=2))
        below.imshow(relevance, vmin=0, vmax=1, extent=(0, image.shape[1], image.shape[0], 0))
        above.set_axis_off()
        below.set_axis_off()
    figure.savefig(path, dpi=80)


@app.command()
def cropping(
    data: Path,
    only: list[str] | None = None,
    repeats: int = 4,
    encoder: str = "facebook/dinov2-small",
    figure: Path | None = None,
) -> None:
    """What AutoCrop and Foveate gain where there is a background, and what AutoCrop costs where there is none.

    DATA_DIR holds mnist/, cifar10/, stanford-dogs/ and scenes/. The method was developed on other images than
    these: MNIST's last 10,000 training digits, the last 400 of each CIFAR class, and the even-numbered dogs.
    """
    many = repeats
    few = -(-repeats // 2)
    parts = {
        "fixed": partial(gains, repeats=many, kinds=list(SCENES), sizes=(2, 5, 10, 20), moving=False),
        "moving": partial(gains, repeats=few, kinds=list(SCENES), sizes=(10, 50), moving=True),
        "plain": partial(plain, repeats=many),
        "shuffled": partial(shuffled, repeats=many),
        "foveation": partial(foveation, repeats=many),
        "dogs": partial(dogs, repeats=few, encoder=encoder, figure=figure),
    }
    with threadpool_limits(1):
        for part in only or parts:
            print(f"\n{part}")
            parts[part](data)


if __name__ == "__main__":
    app()
