"""What AutoCrop and Foveate gain where there is a background, and what AutoCrop costs where there is none.

python benchmarks/autocrop.py DATA_DIR [--only fixed moving plain shuffled foveation dogs] [--figure PNG]

DATA_DIR holds mnist/, cifar10/, stanford-dogs/ and scenes/. The method was developed on other images than
these: MNIST's last 10,000 training digits, the last 400 of each CIFAR class, and the even-numbered dogs.
"""

import argparse
from functools import cache, partial
from pathlib import Path
from time import process_time

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_limits

import enoughdata as ed
from enoughdata import AutoCrop, Foveate
from enoughdata.data import load_cifar, load_dogs, load_mnist, read_images
from enoughdata.dimensions._pixels import middle_square

SIDE, CORNER, TESTED = (
    128,
    (19, 77),
    40,
)  # The corner is a row and a column; test images are counted by class.
# The objects, and whether their square replaces the scene or the lighter of the two shows.
SCENES = {
    "digits": ("mnist", False),
    "digits, blended": ("mnist", True),
    "CIFAR-10 images": ("cifar", False),
}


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
    (X, y), rng = objects(data, name)[test], np.random.default_rng([seed, per_class, test])
    rows = np.concatenate([rng.choice(np.flatnonzero(y == c), per_class, replace=False) for c in range(10)])
    (photos, places), side = scenes(data, X.shape[3] == 1), X.shape[1]
    images, boxed = [], []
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
    train, test = np.arange(0, len(loaded.breeds), 2), np.arange(1, len(loaded.breeds), 2)
    photos = loaded.images[test]
    extents = np.array([photo.shape[1::-1] * 2 for photo in photos])
    boxes, margins = loaded.boxes[test] / extents, np.arange(0, 0.4, 0.01)
    centres = [overlap(np.array([a, b, 1 - a, 1 - b]), boxes) for a in margins for b in margins]
    centre = max(centres, key=np.mean)  # It is chosen on the scored photos, in its own favour.
    print(
        f"{len(test)} held-out photos: mean IoU {centres[0].mean():.3f} whole, {centre.mean():.3f} best centre crop"
    )
    for name, count in (None, len(train)), (encoder, 20), (encoder, 60), (encoder, len(train)):
        scores, decisions = [], []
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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+")
    parser.add_argument(
        "--repeats", type=int, default=4, help="of fixed objects; half as many of moving ones"
    )
    parser.add_argument("--encoder", default="facebook/dinov2-small")
    parser.add_argument("--figure", type=Path, help="where to draw the windows of some dogs")
    arguments = parser.parse_args()
    many, few = arguments.repeats, -(-arguments.repeats // 2)
    parts = {
        "fixed": partial(gains, repeats=many, kinds=list(SCENES), sizes=(2, 5, 10, 20), moving=False),
        "moving": partial(gains, repeats=few, kinds=list(SCENES), sizes=(10, 50), moving=True),
        "plain": partial(plain, repeats=many),
        "shuffled": partial(shuffled, repeats=many),
        "foveation": partial(foveation, repeats=many),
        "dogs": partial(dogs, repeats=few, encoder=arguments.encoder, figure=arguments.figure),
    }
    with threadpool_limits(1):
        for part in arguments.only or parts:
            print(f"\n{part}")
            parts[part](arguments.data)
