"""Setting up the audit of images, and its third answer."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._audit._setup import Kind, Settings, Setup, Waste, plan
from enoughdata._audit._subject import FEWEST_ROWS, Roles, Subject, make_subject
from enoughdata._checks import need_count
from enoughdata._errors import InputError
from enoughdata._kinds.images._given import as_images
from enoughdata._kinds.images._image_set import ImageSet
from enoughdata._kinds.images._learners import FromEncoder, Learner
from enoughdata._kinds.images._models import choose_learner
from enoughdata._kinds.images._sample import fair_order, on_sample
from enoughdata._kinds.images._study import Study
from enoughdata._kinds.images._waste import image_waste
from enoughdata._rows import take
from enoughdata._running._runner import Runner
from enoughdata.curves._curve import Curve
from enoughdata.curves._given import check_lengths
from enoughdata.curves._target import as_target

_PLACE = "\0place"  # No file's column has this name.
_READING_SHARE = 0.55
_MOST_MLP_PIXELS = 4096
_FEWEST_IMAGES, _FEWEST_A_CLASS, _SMALLEST_SIZE = 48, 4, 8


def set_up_images(X: Any, roles: Roles, settings: Settings, test: Any = None, boxes: Any = None) -> Setup:
    """The audit of images that Python code gives."""
    if roles.ignore or any(isinstance(role, str) for role in vars(roles).values()):
        raise InputError("Images have no columns to name. Give y, groups and the like as one value an image.")
    if test is not None and not (isinstance(test, tuple) and len(test) in (2, 3)):
        raise InputError("test is a pair (images, y) of images and their targets.")
    if test is not None and boxes is not None:
        raise InputError(
            "boxes cannot be used with a separate test set, whose images have none. Leave one out."
        )
    notes: list[str] = []
    scale = None  # Of the training images, which the test images must share.

    def read(given: Any, roles: Roles, name: str, start: int) -> tuple[ImageSet, Subject]:
        nonlocal scale
        images, places, scale = as_images(given, name, notes, scale)
        check_lengths(as_target(roles.y), **{name: places})
        subject = subject_of(np.where(places < 0, -1, start + places), None, roles, name)
        return ImageSet.of(images, _of_each_image(boxes, places)), subject.where(subject.X >= 0)

    (images, subject), held_out = read(X, roles, "X", 0), None
    if test is not None:
        more, held_out = read(test[0], Roles(test[1], sample_weight=(*test, None)[2]), "test", len(images))
        images = images.followed_by(more)
    setup = plan_images(images, subject, held_out, settings)
    return replace(setup, warnings=[*notes, *setup.warnings])


def _of_each_image(boxes: Any, places: np.ndarray) -> Any:
    """Of the boxes of all rows, those of the files that were read, once each."""
    if boxes is None or not hasattr(boxes, "__len__") or len(boxes) != len(places):
        return boxes
    distinct, first = np.unique(places, return_index=True)
    return take(boxes, first[distinct >= 0])


def subject_of(places: np.ndarray, table: pd.DataFrame | None, roles: Roles, source: str) -> Subject:
    """A subject whose ``X`` is each image's place in the image set. ``roles`` may name columns of ``table``."""
    table = pd.DataFrame(index=range(len(places))) if table is None else table.reset_index(drop=True)
    subject = make_subject(table.assign(**{_PLACE: places}), roles, source)
    return replace(subject, X=subject.frame[_PLACE].to_numpy())


def plan_images(images: ImageSet, subject: Subject, held_out: Subject | None, settings: Settings) -> Setup:
    """Check everything. The fits are planned again once the images have been read."""
    if settings.image_size is not None:
        need_count(_SMALLEST_SIZE, **{"--image-size": settings.image_size})
    if settings.sample is not None:
        need_count(2 * FEWEST_ROWS, **{"--sample": settings.sample})

    def by_digest(part: Subject) -> Subject:
        return replace(
            part, frame=pd.DataFrame({"image": np.unique(images.digests, return_inverse=True)[1][part.X]})
        )

    notes: list[str] = []
    learner, own = choose_learner(settings, images, notes)
    setup = plan(
        Images(images, learner, settings),
        by_digest(subject),
        held_out and by_digest(held_out),
        settings,
        lambda task: (learner.model(task), learner.description),
        own,
    )
    return replace(setup, warnings=[*notes, *setup.warnings])


@dataclass(frozen=True, eq=False)
class Images(Kind):
    """The dimensions are the window, the background around it, and the fine detail."""

    name, noun, curve_share = "images", "image", 0.6

    images: ImageSet
    learner: Learner
    settings: Settings
    study: Study | None = None

    def prepare(self, setup: Setup, runner: Runner) -> Setup:
        order, classes = fair_order(setup, self.images.digests), setup.design.problem.target.classes
        fewest = max(_FEWEST_IMAGES, _FEWEST_A_CLASS * (0 if classes is None else len(classes)))
        most = self.settings.sample or (
            max(self.learner.most, fewest) if self.settings.sizes is None else None
        )
        wanted = order[:most]
        seen = self.learner.first_look(self.images, wanted, runner.within(_READING_SHARE))
        if len(seen.get("inputs", ())) < min(fewest, len(wanted)):
            seen = self.learner.first_look(self.images, wanted[:fewest], runner.without_deadline())
        rows, warnings = wanted[: len(seen["inputs"])], list(setup.warnings)
        used = f"{len(rows):,} of the {len(order):,} images"
        if len(rows) < len(wanted):
            warnings.append(
                f"The time budget allowed only {used} to be read. The same command again goes on from there."
            )
        elif len(rows) < len(order):
            warnings.append(
                f"The curve is measured on a sample of {used}, and forecast beyond it. --sample sets how many."
            )
        task = setup.design.problem.target.task
        sampled = on_sample(setup, rows, seen["inputs"], self.learner.model(task), self.settings.sizes)
        study = Study(setup, self.images, self.learner, rows, seen, fewest, self.settings.sizes)
        return replace(sampled, kind=replace(self, study=study), warnings=warnings)

    def describe(self, setup: Setup) -> dict[str, Any]:
        sizes, view = self.images.sizes, self.learner.view
        return {
            "columns": view.values,
            "image_size": np.median(sizes, axis=0).round().astype(int),
            "mixed_sizes": (sizes != sizes[0]).any(),
            "seen_size": [view.width, view.height],
            "encoder": self.learner.encoder.name if isinstance(self.learner, FromEncoder) else None,
            "boxes": self.images.has_box(np.arange(len(sizes))).sum(),
        }

    def waste(self, setup: Setup, curve: Curve, goal: float | None, runner: Runner) -> Waste:
        assert self.study is not None
        return image_waste(self.study, curve, goal, runner)

    def features(self, setup: Setup, train: np.ndarray, held: np.ndarray) -> tuple[Any, Any]:
        """Large images are thinned to every few pixels."""
        X = setup.subject.X
        if isinstance(X, np.ndarray) and X.ndim == 2:
            return X[train], X[held]
        step = int(np.ceil(np.sqrt(self.learner.view.values / _MOST_MLP_PIXELS)))

        def flat(rows: np.ndarray) -> np.ndarray:
            return np.array([X[row][::step, ::step].ravel() for row in rows], np.float32)

        return flat(train), flat(held)
