"""Writing images cut down to the windows that an audit learned."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from enoughdata._data.origin import Origin
from enoughdata._errors import InputError, count
from enoughdata._files import new_folder, replacing
from enoughdata._images.crop.basics import Focus, StillFocus
from enoughdata._images.crop.transformers import in_pixels
from enoughdata._images.image_set import ImageSet, ViewedImages, encoded
from enoughdata._images.models import areas, patches_of
from enoughdata._images.results import ImageResults, Signal
from enoughdata._io.class_folders import sort_into_classes
from enoughdata._io.folders import is_collection, list_data
from enoughdata._io.formats.parquet import Parquet
from enoughdata._io.formats.tiny_imagenet import listed_classes
from enoughdata._io.images.arrays import array_files, holds_arrays
from enoughdata._io.images.files import ImageFiles, LabelledImages, images_among, is_image
from enoughdata._io.images.pixels import SUFFIXES
from enoughdata._io.images.read import read_labelled_images
from enoughdata._io.images.tables import Listed, listed_images
from enoughdata._io.tables.files import open_table, write_changed
from enoughdata._io.tables.grid import Converted
from enoughdata._io.tables.source import Edit, ReadOptions, Source
from enoughdata._kinds.kind import TrimRequest
from enoughdata._notes import Note
from enoughdata._running.runner import Arrays, Runner
from enoughdata.networks._encoders import ImageEncoder

_TOGETHER = 48  # Images in one call to a worker.
_REMEDY = "The audit learned its windows from this encoder's features, so trim needs it too."


def trim_images(request: TrimRequest, results: ImageResults, runner: Runner) -> list[str]:
    """The images need not be the audited ones, and loose files need no labels."""
    path = request.path
    out = request.out
    options = request.options
    signal = results.findings.signal
    if signal is None:
        raise InputError(
            f"The audit in {request.audit} ended before it learned where to crop. Run it again with more time."
        )
    given, notes = _read(path, results, options)
    said: list[str] = [*notes]
    images = given if isinstance(given, ImageFiles) else given.images
    if isinstance(images, np.ndarray) != (out.suffix.lower() == ".npz"):
        wanted = (
            "a name that ends in .npz" if isinstance(images, np.ndarray) else "a new folder, .zip or .tar.gz"
        )
        raise InputError(f"The images of {path.name} cannot be written as {out.name}. Give --out {wanted}.")

    windows = _windows(images, signal, results.data.encoder, runner)
    if isinstance(given, LabelledImages):
        _write_arrays(given, windows, out)
    else:
        assert isinstance(images, ImageFiles)
        with new_folder(out) as folder:
            _write_files(images, windows, folder, runner)
            if isinstance(given, Listed):
                _write_table(path, given, folder, options)
    if signal.window == "whole":
        return [
            *said,
            f"The audit found no background to crop, so {out} has the {count(len(images), 'image')} whole.",
        ]
    said.append(
        f"Wrote {count(len(images), 'cropped image')} to {out}, with {areas(windows).mean():.0%} of their area."
    )
    if results.findings.verdicts["background"] != "unrelated":
        said.append(
            "The audit did not find that cropping helps. Audit the cropped images before you rely on them."
        )
    return said


def _read(
    path: Path, results: ImageResults, options: ReadOptions
) -> tuple[ImageFiles | Listed | LabelledImages, list[Note]]:
    """Loose files, those of a table, or arrays; and what to say of them. Only arrays need their labels."""
    source = results.source or Origin(path.name)
    files = list_data(path, SUFFIXES, options)[0] if is_collection(path) else None
    if files is not None and not array_files(files):
        names = list(filter(is_image, files))
        said = []
        with suppress(InputError):  # Images that are not in class folders are all wanted.
            sorted_out = sort_into_classes(names, path, listed=listed_classes(files))
            names = list(sorted_out.names)
            said = [*sorted_out.notes, *sorted_out.warnings]
        images, skipped = images_among({name: files[name] for name in names}, path, options)
        return images, said + skipped
    if files is None and not holds_arrays(path):
        listed = listed_images(path, source.image_column, options)
        return listed, listed.said
    scale = source.value_range
    named: dict[str, Any] = {"target": results.data.target, "column": source.image_column} if scale else {}
    found = read_labelled_images(path, **named, value_range=scale, limits=options)
    return found, [*found.notes, *found.warnings]


def _windows(images: Any, signal: Signal, encoder_name: str | None, runner: Runner) -> np.ndarray:
    focus = Focus.from_dict(signal.focus)
    view = signal.view
    if isinstance(focus, StillFocus):
        return focus.windows(images)
    encoder = None
    if encoder_name is not None:
        encoder = ImageEncoder(encoder_name, view.side, runner.device or "auto", _REMEDY)
    seen = ImageSet.of(images).seen(np.arange(len(images)), view)
    calls = {str(rows): partial(_found, focus, encoder, seen, rows) for rows in _chunks(len(images))}
    done = runner.run(
        calls, label="Finding the windows", device=encoder.device if encoder else None, keep=False
    ).found
    return np.concatenate([chunk["windows"] for chunk in done.values()])


def _chunks(total: int) -> list[range]:
    return [range(total)[start : start + _TOGETHER] for start in range(0, total, _TOGETHER)]


def _found(focus: Focus, encoder: ImageEncoder | None, seen: ViewedImages, rows: range) -> Arrays:
    views = [seen[row] for row in rows]
    if encoder is None:
        return {"windows": focus.windows(views)}
    return {"windows": focus.windows(patches_of(encoded(encoder, True, views)["tokens"]))}


def _cropped(pixels: np.ndarray, window: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels).crop(tuple(in_pixels(window, pixels.shape)))


def _write_files(images: ImageFiles, windows: np.ndarray, folder: Path, runner: Runner) -> None:
    parts = (slice(rows.start, rows.stop) for rows in _chunks(len(images)))
    calls = {str(part): partial(_written, images[part], windows[part], folder) for part in parts}
    runner.run(calls, label="Writing the images", keep=False)


def _written(images: ImageFiles, windows: np.ndarray, folder: Path) -> Arrays:
    """Each file keeps its name and its format. One without any colour is written as grey."""
    for name, pixels, window in zip(images.names, images, windows, strict=True):
        crop = _cropped(pixels if np.ptp(pixels, axis=2).any() else pixels[..., 0], window)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        crop.save(folder / name, Image.registered_extensions()[Path(name).suffix.lower()], quality=95)
    return {}


def _write_table(path: Path, listed: Listed, folder: Path, options: ReadOptions) -> None:
    """The table with its paths leading to the crops, and every other value as it was."""
    names = dict(zip(listed.entries, listed.images.names, strict=True))

    def redirected(entries: list[str]) -> list[str]:
        return [names.get(entry.strip(), entry) for entry in entries]

    table = open_table(Source(path, options))
    if isinstance(table, Converted) or (isinstance(table, Parquet) and table.images()):
        name = f"{path.stem}.csv"  # The crops are files now.
        as_csv = Converted(table.cells(), Source(path, options))
        as_csv.write(Edit(column=listed.column, new=names), folder / name, Path(name))
    else:
        name = path.name if path.is_file() else f"{path.name}.parquet"
        write_changed(path, folder / name, listed.column, redirected, options)


def _write_arrays(found: LabelledImages, windows: np.ndarray, out: Path) -> None:
    """An array has one shape, which is that of the median window."""
    crops = [_cropped(pixels, window) for pixels, window in zip(found.images, windows, strict=True)]
    width, height = np.median([crop.size for crop in crops], axis=0).astype(int).tolist()
    images = np.stack([np.asarray(crop.resize((width, height), Image.Resampling.BICUBIC)) for crop in crops])
    arrays = {"x": images, "y": found.labels}
    if found.is_test is not None:
        splits = {"train": ~found.is_test, "test": found.is_test}
        arrays = {f"{name}_{split}": arrays[name][rows] for split, rows in splits.items() for name in arrays}
    with replacing(out) as partial_file, partial_file.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)
