"""The audit of images, whose dimensions are the window, the background around it, and the fine detail."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from enoughdata._curves.curve import Curve
from enoughdata._curves.design import Design
from enoughdata._data.dataset import Dataset
from enoughdata._data.options import AuditOptions
from enoughdata._data.request import Request
from enoughdata._errors import option
from enoughdata._images.image_set import ImageSet
from enoughdata._images.items import ImageItems, image_pool
from enoughdata._images.models import FromEncoder, Learner, choose_learner, installed_encoder
from enoughdata._images.read import holds_images, image_copies, read_images
from enoughdata._images.results import ImageFacts, ImageFindings, ImageResults
from enoughdata._images.trim import trim_images
from enoughdata._images.view import VIEW
from enoughdata._images.waste import Variations, fair_order, image_waste, on_sample
from enoughdata._kinds.experiment import Analysis, Experiment, OutOfTimeError, Rival, StageLog, plan
from enoughdata._kinds.items import Pool
from enoughdata._kinds.kind import Kind
from enoughdata._notes import Note
from enoughdata._results.results import DataFacts
from enoughdata._running.runner import Runner

_READING_SHARE = 0.55
_MOST_MLP_PIXELS, _MOST_RIVAL_IMAGES = 4096, 1000
_FEWEST_IMAGES, _FEWEST_A_CLASS = 48, 4


def plan_images(dataset: Dataset, options: AuditOptions) -> Experiment:
    """Choose the model. The fits are drawn again once the images have been decoded."""
    notes: list[Note] = []
    learner, own = choose_learner(options, dataset.media, notes)
    return plan(
        dataset.noting(*notes),
        options,
        ImageAnalysis(learner),
        lambda task: (learner.model(task), learner.description),
        own,
    )


@dataclass(frozen=True, eq=False)
class ImageAnalysis(Analysis):
    """It has ``variations`` once it is prepared."""

    curve_share = 0.6

    learner: Learner
    variations: Variations | None = None

    def prepare(self, experiment: Experiment, runner: Runner) -> Experiment:
        images, options, order = experiment.dataset.media, experiment.options, fair_order(experiment)
        fewest = max(_FEWEST_IMAGES, _FEWEST_A_CLASS * len(experiment.task.class_names))
        wanted = order[
            : options.sample or (max(self.learner.most, fewest) if options.sizes is None else None)
        ]
        seen = self.learner.first_look(images, wanted, runner.within(_READING_SHARE))
        if len(seen.get("inputs", ())) < min(fewest, len(wanted)):
            seen = self.learner.first_look(images, wanted[:fewest], runner.without_budget())
        rows = wanted[: len(seen["inputs"])]
        sampled = on_sample(experiment, rows, seen["inputs"], experiment.model)
        dataset, used = sampled.dataset, f"{len(rows):,} of the {len(order):,} images"
        if len(rows) < len(wanted):
            dataset = dataset.noting(
                f"The time budget allowed only {used} to be read. The same command again goes on from there."
            )
        elif len(rows) < len(order):
            dataset = dataset.noting(
                f"The curve is measured on a sample of {used}, and forecast beyond it. "
                f"{option('sample')} sets how many."
            )
        variations = Variations(experiment, self.learner, rows, seen, fewest)
        return replace(sampled, dataset=dataset, analysis=replace(self, variations=variations))

    def describe(self, facts: DataFacts, dataset: Dataset) -> ImageFacts:
        images: ImageSet = dataset.media
        view = self.learner.view
        return ImageFacts(
            **vars(replace(facts, columns=view.values)),
            image_size=np.median(images.sizes, axis=0).round().astype(int).tolist(),
            mixed_sizes=bool((images.sizes != images.sizes[0]).any()),
            seen_size=[view.width, view.height],
            encoder=self.learner.encoder.name if isinstance(self.learner, FromEncoder) else None,
            boxes=int(images.has_box(np.arange(len(images))).sum()),
        )

    def items(self, experiment: Experiment) -> ImageItems:
        return ImageItems(experiment.dataset.media, experiment.dataset.train.X, self.learner)

    def pool(self, experiment: Experiment, request: Request) -> Pool:
        return image_pool(experiment.dataset, request, self.learner)

    def judge_inputs(
        self, experiment: Experiment, curve: Curve, runner: Runner, log: StageLog
    ) -> ImageFindings:
        assert self.variations is not None
        return image_waste(self.variations.beside(curve, log), runner)

    def rivals(self, experiment: Experiment) -> dict[str, Rival]:
        """Pixels are no rival to an encoder, and an encoder is a cheap one only for few images."""
        variations, images, task = self.variations, experiment.dataset.media, type(experiment.task)
        if variations is None or isinstance(self.learner, FromEncoder):
            return {}

        def design(learner: Learner, runner: Runner) -> Design:
            seen = learner.look(images, variations.rows, learner.view, runner, "Preparing another model")
            if len(seen.get("inputs", ())) < len(variations.rows):
                raise OutOfTimeError
            return variations.sample(variations.rows, seen["inputs"], learner.model(task)).design

        linear = choose_learner(replace(experiment.options, model="linear"), images, [])[0]
        learners: dict[str, Learner | None] = {}
        if linear.description != self.learner.description and len(variations.rows) <= linear.most:
            learners["linear"] = linear
        if len(variations.rows) <= _MOST_RIVAL_IMAGES:
            learners["encoder"] = installed_encoder(images, experiment.options.device)
        return {name: partial(design, learner) for name, learner in learners.items() if learner}

    def features(self, experiment: Experiment, train: np.ndarray, held: np.ndarray) -> tuple[Any, Any]:
        """Large images are thinned to every few pixels."""
        X = experiment.dataset.train.X
        if isinstance(X, np.ndarray) and X.ndim == 2:
            return X[train], X[held]
        step = int(np.ceil(np.sqrt(self.learner.view.values / _MOST_MLP_PIXELS)))

        def flat(rows: np.ndarray) -> np.ndarray:
            return np.array([X[row][::step, ::step].ravel() for row in rows], np.float32)

        return flat(train), flat(held)


KIND = Kind(
    name="images",
    recognises=holds_images,
    read=read_images,
    copies=image_copies,
    plan=plan_images,
    trim=trim_images,
    results=ImageResults,
    view=VIEW,
    own_options=("boxes", "image_size", "sample"),
)
