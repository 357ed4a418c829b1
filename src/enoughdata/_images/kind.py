"""Images, whose dimensions are the window, the background around it, and the fine detail."""

import io
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from enoughdata._curves.copies import copies_among_images, copies_among_names, joined
from enoughdata._curves.curve import Curve
from enoughdata._curves.design import Design
from enoughdata._data.dataset import Dataset, Items
from enoughdata._data.options import AuditOptions
from enoughdata._errors import option
from enoughdata._images import read
from enoughdata._images.image_set import ImageSet, View
from enoughdata._images.models import FromEncoder, Learner, choose_learner, installed_encoder
from enoughdata._images.results import ImageFacts, ImageFindings, ImageResults
from enoughdata._images.trim import trim_images
from enoughdata._images.view import ImageView
from enoughdata._images.waste import Variations, as_thumbnail, fair_order, image_waste, on_sample
from enoughdata._io.folders import Directory
from enoughdata._io.images.files import ImageFiles
from enoughdata._kinds.experiment import Experiment, OutOfTimeError, StageLog, plan_fits
from enoughdata._kinds.kind import Kind, Rival, TrimRequest
from enoughdata._notes import Note
from enoughdata._results.results import DataFacts
from enoughdata._running.runner import Runner

_READING_SHARE = 0.55  # Of the time that a budget has left.
_FEWEST_IMAGES = 48  # In a sample, whatever the budget.
_FEWEST_A_CLASS = 4
_MOST_RIVAL_IMAGES = 1000  # An encoder is a cheap rival only for so many.
_MOST_FEATURES = 4096
_COMPARED_SIDE = 12  # In pixels, where images are compared for a varied batch.
_SHOWN_SIDE = 160


class Images(ImageView, Kind):
    """``X`` holds positions in the `ImageSet` that is the ``media``. `prepare` puts what the model sees there."""

    noun = "image"
    results = ImageResults
    own_options = ("boxes", "image_size", "sample")
    curve_share = 0.6
    field_name = "image"

    _learner: Learner  # From `plan`.
    _variations: Variations  # From `prepare`.

    recognises_files = staticmethod(read.recognises_files)
    recognises_arrays = staticmethod(read.recognises_arrays)
    read_files = staticmethod(read.read_files)
    read_arrays = staticmethod(read.read_arrays)
    pool_from_files = staticmethod(read.pool_from_files)
    pool_from_arrays = staticmethod(read.pool_from_arrays)

    def copies(self, dataset: Dataset) -> np.ndarray:
        """By their content, and by their files' names."""
        images: ImageSet = dataset.media
        rows = np.concatenate([part.X for part in dataset.parts])
        tested = len(rows) - len(dataset.train)
        by_content = copies_among_images(images.digests[rows], images.thumbnails(rows), tested)
        # Photos in different classes' folders may well have had one name.
        labels = [str(label) for part in dataset.parts for label in part.y]
        originals = copies_among_names(map(images.name, rows.tolist()))
        by_name = pd.DataFrame({"original": originals, "label": labels}).groupby(["original", "label"])
        return joined(by_content, by_name.ngroup().to_numpy())

    def plan(self, dataset: Dataset, options: AuditOptions) -> Experiment:
        """The fits are drawn again once the images have been decoded."""
        notes: list[Note] = []
        learner, own_model = choose_learner(options, dataset.media, notes)
        self._learner = learner
        dataset = dataset.noting(*notes)
        return plan_fits(
            self, dataset, options, lambda task: (learner.model(task), learner.description), own_model
        )

    def prepare(self, experiment: Experiment, runner: Runner) -> Experiment:
        images = experiment.dataset.media
        order = fair_order(experiment)
        fewest = max(_FEWEST_IMAGES, _FEWEST_A_CLASS * len(experiment.task.class_names))
        most = experiment.options.sample
        if most is None and experiment.options.sizes is None:
            most = max(self._learner.most, fewest)
        wanted = order[:most]
        seen = self._learner.first_look(images, wanted, runner.within(_READING_SHARE))
        if len(seen.get("inputs", ())) < min(fewest, len(wanted)):
            seen = self._learner.first_look(images, wanted[:fewest], runner.without_budget())
        rows = wanted[: len(seen["inputs"])]
        self._variations = Variations(experiment, self._learner, rows, seen, fewest)

        notes = []
        used = f"{len(rows):,} of the {len(order):,} images"
        if len(rows) < len(wanted):
            said = (
                f"The time budget allowed only {used} to be read. The same command again goes on from there."
            )
            notes.append(Note.warning("out_of_time", said))
        elif len(rows) < len(order):
            said = f"The curve is measured on a sample of {used}, and forecast beyond it."
            notes.append(Note.info("images_sampled", f"{said} {option('sample')} sets how many."))
        sampled = on_sample(experiment, rows, seen["inputs"], experiment.model)
        return replace(sampled, dataset=sampled.dataset.noting(*notes))

    def describe(self, facts: DataFacts, dataset: Dataset) -> ImageFacts:
        images: ImageSet = dataset.media
        view = self._learner.view
        return ImageFacts(
            **vars(replace(facts, columns=view.values)),
            image_size=np.median(images.sizes, axis=0).round().astype(int).tolist(),
            mixed_sizes=bool((images.sizes != images.sizes[0]).any()),
            seen_size=[view.width, view.height],
            encoder=self._learner.encoder.name if isinstance(self._learner, FromEncoder) else None,
            boxes=int(images.has_box(np.arange(len(images))).sum()),
        )

    def judge_inputs(
        self, experiment: Experiment, curve: Curve, runner: Runner, log: StageLog
    ) -> ImageFindings:
        return image_waste(self._variations.beside(curve, log), runner)

    def rivals(self, experiment: Experiment) -> dict[str, Rival]:
        """Pixels are no rival to an encoder."""
        if self.is_encoded:
            return {}
        images = experiment.dataset.media
        rows = self._variations.rows

        def design(learner: Learner, runner: Runner) -> Design:
            seen = learner.look(images, rows, learner.view, runner, "Preparing another model")
            if len(seen.get("inputs", ())) < len(rows):
                raise OutOfTimeError
            return self._variations.sample(rows, seen["inputs"], learner.model(type(experiment.task))).design

        rivals: dict[str, Rival] = {}
        linear, _ = choose_learner(replace(experiment.options, model="linear"), images, [])
        if linear.description != self._learner.description and len(rows) <= linear.most:
            rivals["linear"] = partial(design, linear)
        if len(rows) > _MOST_RIVAL_IMAGES:
            return rivals
        if encoder := installed_encoder(images, experiment.options.device):
            rivals["encoder"] = partial(design, encoder)
        return rivals

    def features(self, experiment: Experiment, train: np.ndarray, held: np.ndarray) -> tuple[Any, Any]:
        """Large images are thinned to every few pixels."""
        X = experiment.dataset.train.X
        if isinstance(X, np.ndarray) and X.ndim == 2:
            return X[train], X[held]
        step = int(np.ceil(np.sqrt(self._learner.view.values / _MOST_FEATURES)))

        def flat(rows: np.ndarray) -> np.ndarray:
            return np.array([X[row][::step, ::step].ravel() for row in rows], np.float32)

        return flat(train), flat(held)

    def trim(self, request: TrimRequest, results: ImageResults, runner: Runner) -> list[str]:
        return trim_images(request, results, runner)

    @property
    def is_encoded(self) -> bool:
        return isinstance(self._learner, FromEncoder)

    @property
    def is_light(self) -> bool:
        return False

    def inputs(self, items: Items, places: np.ndarray, runner: Runner) -> Any:
        learner = self._learner
        return learner.look(items.media, items.X[places], learner.view, runner, "Reading the images")[
            "inputs"
        ]

    def fingerprints(self, items: Items, places: np.ndarray) -> list[Any]:
        """Copies are equal files, or equal pixels."""
        return items.media.digests[items.X[places]].tolist()

    def vectorizer(self, X: Any, y: np.ndarray, family: str) -> Callable[[Any], Any]:
        return np.asarray if self.is_encoded else _shrunk

    def picture(self, items: Items, place: int) -> str:
        size = items.media.sizes[items.X[place]]
        shown = np.ceil(size * min(_SHOWN_SIDE / size.max(), 1))
        return as_thumbnail(self._pixels(items, place, shown))

    def file_name(self, items: Items, place: int) -> str | None:
        return items.media.name(int(items.X[place])) or None

    def file_path(self, items: Items, place: int) -> Path | None:
        source, position = items.media.located(int(items.X[place]))
        if not isinstance(source, ImageFiles):
            return None
        folder, key = source.member(position)
        if not isinstance(folder, Directory):
            return None
        return Path(os.path.normpath(folder.path.absolute() / key))

    def as_file(self, items: Items, place: int) -> tuple[str, bytes]:
        source, position = items.media.located(int(items.X[place]))
        if isinstance(source, ImageFiles):
            return PurePosixPath(source.names[position]).suffix, source.content(position)
        buffer = io.BytesIO()
        Image.fromarray(self._pixels(items, place, items.media.sizes[items.X[place]])).save(buffer, "PNG")
        return ".png", buffer.getvalue()

    def _pixels(self, items: Items, place: int, size: np.ndarray) -> np.ndarray:
        """One image at a width and a height."""
        view = View(int(size[1]), int(size[0]), self._learner.view.grey)
        return items.media.seen(items.X[[place]], view)[0]


def _shrunk(images: Any) -> np.ndarray:
    side = (_COMPARED_SIDE, _COMPARED_SIDE)
    small = (Image.fromarray(images[row]).resize(side, Image.Resampling.BOX) for row in range(len(images)))
    return np.array([np.asarray(image).ravel() for image in small], np.float32)
