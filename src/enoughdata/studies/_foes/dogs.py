"""Fig. 7: dog breeds, as the background is masked and the dog is centred and cropped."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import RidgeClassifier

from enoughdata import networks
from enoughdata.data import load_dogs
from enoughdata.data._dogs import Dogs
from enoughdata.data._sources import Folder
from enoughdata.dimensions import treat_boxes
from enoughdata.dimensions._add_pixels import BOX_CASES, MadeImages
from enoughdata.networks import Protocol
from enoughdata.plots._panels import draw_bars, draw_lines, gallery, legend_below, panels
from enoughdata.plots._style import size_axis
from enoughdata.studies._declaration import CaptionedFigure, Claim, Loaded, Measured, Row, Settings, Study
from enoughdata.studies._foes import PAPER
from enoughdata.studies._foes.digits import cut_short
from enoughdata.studies._pretrained import PretrainedSweep
from enoughdata.studies._sweep import Sweep, draw_balanced
from enoughdata.studies._verdicts import Evidence, above

BREEDS = 120
_IMAGENET_MEAN = np.array([123.68, 116.78, 103.94], np.float32)
# Treated photos are made beforehand if that takes no more memory than this.
_HELD_BYTES = 2**29


@dataclass(frozen=True, kw_only=True)
class DogSettings(Settings):
    """``sizes`` and the examples that are held out all count by breed."""

    image_edge: int = 227
    most_breeds: int = BREEDS
    most_photos_of_a_breed: int | None = None


@dataclass(frozen=True, kw_only=True)
class ScratchSettings(DogSettings):
    training: Protocol
    network_width: float = 1.0


@dataclass(frozen=True, kw_only=True)
class PretrainedSettings(DogSettings):
    encoder: str = "microsoft/resnet-50"


class Photos(NamedTuple):
    dogs: Dogs
    cases: dict[str, Any]


# No breed has more than 152 official test photos, so the paper scale takes them all.
_SCRATCH = ScratchSettings(
    repeats=3,
    sizes=(5, 10, 20, 45, 90),
    validation_examples=10,
    test_examples=152,
    training=Protocol.preset("dogs"),
)
_SCRATCH_LAPTOP = replace(
    _SCRATCH,
    repeats=6,
    sizes=(15, 60),
    test_examples=78,
    image_edge=64,
    most_breeds=4,
    network_width=0.25,
    training=_SCRATCH.training.replace(max_epochs=30),
)
_PRETRAINED = PretrainedSettings(repeats=10, sizes=(1, 2, 5, 10, 20, 50), test_examples=152)
_SMOKE: dict[str, Any] = {
    "repeats": 2,
    "sizes": (2, 4),
    "test_examples": 4,
    "image_edge": 48,
    "most_breeds": 2,
    "most_photos_of_a_breed": 12,
}
_ROWS = (
    Row(
        name="scratch",
        about="ResNet-18 trained from scratch, as published",
        paper=_SCRATCH,
        laptop=_SCRATCH_LAPTOP,
        smoke=replace(
            _SCRATCH_LAPTOP, **_SMOKE, validation_examples=2, training=_SCRATCH.training.replace(max_epochs=1)
        ),
    ),
    Row(
        name="pretrained",
        about="A linear head on a pretrained ResNet-50 (not in the paper)",
        paper=_PRETRAINED,
        laptop=replace(
            _PRETRAINED, sizes=(1, 2, 5, 10, 20), test_examples=40, most_breeds=4, most_photos_of_a_breed=60
        ),
        smoke=replace(_PRETRAINED, **_SMOKE),
    ),
)


def _load(settings: DogSettings, folder: Folder) -> Loaded:
    dogs = _first_breeds(load_dogs(folder), settings)
    cases: dict[str, Any] = {
        case: treat_boxes(dogs.images, dogs.boxes, case, size=settings.image_edge) for case in BOX_CASES
    }
    notes = []
    if (breeds := len(set(dogs.breeds))) < BREEDS:
        notes.append(
            f"It uses {len(dogs.images):,} photos of {breeds} breeds; the paper has {BREEDS} breeds."
        )
    if dogs.is_test is None:
        notes.append("The official lists were not used, so each repeat splits the photos at random.")
    notes.append(
        "The repeats share these photos, so the intervals leave out the luck of which were collected."
    )
    if isinstance(settings, ScratchSettings):
        notes += cut_short(settings.training, "dogs")
        if 4 * 3 * len(cases) * len(dogs.images) * settings.image_edge**2 <= _HELD_BYTES:
            cases = {case: np.asarray(images) for case, images in cases.items()}
    else:
        notes.append(
            "The encoder has seen ImageNet, which holds these breeds and probably these very photos, whole. "
            "Its accuracy is therefore no measure of learning from few labels, and may favour the originals."
        )
    return Loaded(Photos(dogs, cases), notes)


def _first_breeds(dogs: Dogs, settings: DogSettings) -> Dogs:
    """The photos that a scale uses. Once some of a breed's are left out, the official split is too."""
    breeds = list(dict.fromkeys(dogs.breeds))[: settings.most_breeds]
    most = settings.most_photos_of_a_breed
    rows = np.concatenate([np.flatnonzero(dogs.breeds == breed)[:most] for breed in breeds])
    is_test = None if dogs.is_test is None or most else dogs.is_test[rows]
    return Dogs(dogs.images[rows], dogs.breeds[rows], dogs.boxes[rows], is_test)


def _less_imagenet_mean(image: np.ndarray, _: int) -> np.ndarray:
    return 255 * image - _IMAGENET_MEAN


def _sweeps(settings: DogSettings, photos: Photos, seed: int) -> Iterator[Sweep]:
    y, is_test = photos.dogs.breeds, photos.dogs.is_test
    labels, counts = np.unique(y, return_counts=True)
    spare = counts.min() - max(settings.sizes) - settings.validation_examples
    tested = settings.test_examples if is_test is not None else np.clip(spare, 1, settings.test_examples)
    held = len(labels) * settings.validation_examples, len(labels) * tested
    rows = draw_balanced(y, max(settings.sizes), *held, seed, is_test)
    if isinstance(settings, ScratchSettings):
        resnet = partial(networks.resnet18, form="imagenet", width=settings.network_width)
        variants = {
            case: (
                networks.TorchLearner(resnet, settings.training),
                rows.of(MadeImages(X, _less_imagenet_mean, ())),
            )
            for case, X in photos.cases.items()
        }
        yield Sweep(variants, rows.of(y), settings.sizes)
    elif isinstance(settings, PretrainedSettings):
        variants = {case: (RidgeClassifier(), rows.of(X)) for case, X in photos.cases.items()}
        yield PretrainedSweep(variants, rows.of(y), settings.sizes, encoder=settings.encoder)


def _beats(better: str, worse: str, text: str) -> Claim:
    return Claim(
        text, "Fig. 7", lambda m: above(f"AUTC, {better} less {worse}", m.autc(better) - m.autc(worse))
    )


def _original_is_worst(m: Measured) -> Evidence:
    return above("Lead in AUTC over the original", {c: m.autc(c) - m.autc("original") for c in BOX_CASES[1:]})


def _cropped_is_best(m: Measured) -> Evidence:
    return above(
        "Lead in AUTC of the crop", {f"over {c}": m.autc("cropped") - m.autc(c) for c in BOX_CASES[:-1]}
    )


def _draw(m: Measured) -> Iterator[CaptionedFigure]:
    figure, (curves, areas) = panels(["Test accuracy", "AUTC"])
    draw_lines(curves, m.settings.sizes, {case: m[case] for case in BOX_CASES}, ordered=False)
    size_axis(curves, "Training photos a breed")
    draw_bars(areas, [""], {case: m.autc(case)[None] for case in BOX_CASES})
    areas.set(xlabel="Cases 1 to 5", ylim=(0, 1))
    legend_below(figure, curves)
    yield CaptionedFigure(figure, "The learning curve in each of the five cases, and the area under it.")


def _examples(_: DogSettings, photos: Photos) -> CaptionedFigure:
    """Of the first photos, the one that its box covers least, so that the cases differ."""
    first = zip(photos.dogs.images[:20], photos.dogs.boxes, strict=False)
    index = np.argmin([np.prod(box[2:] - box[:2]) / image.size for image, box in first])
    row = {f"{n}. {case}": images[index] for n, (case, images) in enumerate(photos.cases.items(), start=1)}
    return CaptionedFigure(gallery({"": row}), "One photo in the five cases.")


DOGS = Study(
    name="dogs",
    title="Dog breeds, with and without the background",
    paper=PAPER,
    source="Fig. 7, App. D",
    method="A network learns breeds from the original photos; with all outside the dog's box masked; with "
    "the box also centred; with it also at half the image's edge; and with it cropped to fill the image.",
    rows=_ROWS,
    load=_load,
    sweeps=_sweeps,
    checks=(),
    claims=(
        Claim("The original photos are the least data-efficient case.", "Fig. 7", _original_is_worst),
        Claim("The cropped dog is the most data-efficient case.", "Fig. 7", _cropped_is_best),
        _beats("cropped", "original", "Cropping to the dog raises data efficiency."),
        _beats("masked", "original", "Masking the background raises data efficiency."),
        _beats("centred", "masked", "Fixing the dog's position raises it further."),
        _beats("half", "centred", "Fixing the dog's scale raises it further."),
    ),
    draw=_draw,
    examples=_examples,
    credit="Stanford Dogs is by Aditya Khosla, Nityananda Jayadevaprakash, Bangpeng Yao and Li Fei-Fei, from "
    "ImageNet's photos and annotations.",
)
