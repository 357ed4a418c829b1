"""Writing images cut down to the windows that an audit learned."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from enoughdata._audit._images._features import encoded
from enoughdata._audit._images._image_set import ImageSet, Seen, View
from enoughdata._audit._images._windows import areas, patches_of
from enoughdata._errors import InputError
from enoughdata._files import replacing
from enoughdata.curves._calls import Arrays, run_stored
from enoughdata.data._decoding import SUFFIXES
from enoughdata.data._files import is_collection, list_data
from enoughdata.data._images import ImageFiles, images_among, is_image
from enoughdata.data._labelled import LabelledImages, read_labelled_images
from enoughdata.data._labelled._from_arrays import array_files
from enoughdata.data._table import ReadOptions
from enoughdata.dimensions._crop import Focus
from enoughdata.dimensions._crop._focus import StillFocus
from enoughdata.networks._pretrained_images import ImageEncoder
from enoughdata.report._numbers import count

_TOGETHER = 48
_ARCHIVES = {".zip": "zip", ".tar": "tar", ".tar.gz": "gztar", ".tgz": "gztar"}
_REMEDY = "The audit learned its windows from this encoder's features, so trim needs it too."


def trim_images(
    path: Path, summary: dict[str, Any], audit: Path, out: Path, reading: dict[str, Any], jobs: int
) -> list[str]:
    """Return the lines to print. The images need not be the audited ones, and loose files need no labels."""
    signal, source = summary["dimensions"]["signal"], summary["source"] or {}
    if signal is None:
        raise InputError(
            f"The audit in {audit} ended before it learned where to crop. Run it again with more time."
        )
    _check_out(path, out)
    audited = source.get("name") == path.resolve().name
    options = ReadOptions(**((source["reading"] if audited else {}) | reading))
    files = list_data(path, SUFFIXES, options)[0] if is_collection(path) else None
    images: ImageFiles | np.ndarray
    if files is not None and not array_files(files):
        found = None
        images, said = images_among({name: files[name] for name in filter(is_image, files)}, path, options)
    else:
        named = {"target": summary["data"]["target"], "column": source.get("image_column")} if audited else {}
        found = read_labelled_images(path, **named, boxes=False, limits=options)
        images, said = found.images, list(found.warnings)
    if isinstance(images, np.ndarray) != (out.suffix.lower() == ".npz"):
        wanted = (
            "a name that ends in .npz" if isinstance(images, np.ndarray) else "a new folder, .zip or .tar.gz"
        )
        raise InputError(f"The images of {path.name} cannot be written as {out.name}. Give --out {wanted}.")

    windows = _windows(images, signal, summary["data"]["encoder"], jobs)
    if isinstance(images, ImageFiles):
        with _new_folder(out) as folder:
            _write_files(images, windows, folder, jobs)
            if found is not None and found.frame is not None:
                _write_table(path, found.frame, images.names, folder)
    else:
        assert found is not None
        _write_arrays(found, windows, out)
    if signal["window"] == "whole":
        return [
            *said,
            f"The audit found no background to crop, so {out} has the {count(len(images), 'image')} whole.",
        ]
    said.append(
        f"Wrote {count(len(images), 'cropped image')} to {out}, with {areas(windows).mean():.0%} of their area."
    )
    if summary["dimensions"]["verdicts"]["background"] != "unrelated":
        said.append(
            "The audit did not find that cropping helps. Audit the cropped images before you rely on them."
        )
    return said


def _check_out(path: Path, out: Path) -> None:
    if out.resolve().is_relative_to(path.resolve()):
        raise InputError(
            f"{out} is {path} or lies in it, and the originals are never changed. Give --out another place."
        )
    if os.path.lexists(out) and not (out.is_dir() and not any(out.iterdir())):
        raise InputError(
            f"{out} already exists, and may hold originals. Give --out a new name, or remove it first."
        )


def _windows(images: Any, signal: dict[str, Any], encoder_name: str | None, jobs: int) -> np.ndarray:
    focus, view = Focus.from_dict(signal["focus"]), View(**signal["view"])
    if isinstance(focus, StillFocus):
        return focus.windows(images)
    encoder = None
    if encoder_name is not None:
        encoder = ImageEncoder(encoder_name, view.side, remedy=_REMEDY)
        jobs = jobs if encoder.load().network.device.type == "cpu" else 1
    seen = ImageSet.of(images).seen(np.arange(len(images)), view)
    calls = {str(rows): partial(_found, focus, encoder, seen, rows) for rows in _chunks(len(images))}
    done = run_stored(calls, None, n_jobs=jobs, label="Finding the windows", progress=True).found
    return np.concatenate([chunk["windows"] for chunk in done.values()])


def _chunks(total: int) -> list[range]:
    return [range(total)[start : start + _TOGETHER] for start in range(0, total, _TOGETHER)]


def _found(focus: Focus, encoder: ImageEncoder | None, seen: Seen, rows: range) -> Arrays:
    views = [seen[row] for row in rows]
    return {
        "windows": focus.windows(
            views if encoder is None else patches_of(encoded(encoder, True, views)["tokens"])
        )
    }


def _cropped(pixels: np.ndarray, window: np.ndarray) -> Image.Image:
    extent = np.array(pixels.shape[1::-1])
    corner = np.minimum(np.rint(window[:2] * extent), extent - 1)
    return Image.fromarray(pixels).crop((*corner, *np.maximum(np.rint(window[2:] * extent), corner + 1)))


@contextmanager
def _new_folder(out: Path) -> Iterator[Path]:
    """A folder that becomes ``out``, or is packed into it, once it is complete."""
    packing = next((kind for suffix, kind in _ARCHIVES.items() if out.name.lower().endswith(suffix)), None)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".partial.", dir=out.resolve().parent) as scratch:
            (folder := Path(scratch, "images")).mkdir()
            yield folder
            Path(shutil.make_archive(str(folder), packing, folder) if packing else folder).replace(out)
    except OSError as error:
        raise InputError(
            f"{out} cannot be written: {error.strerror or error}. Check the folder's permissions and free space."
        ) from error


def _write_files(images: ImageFiles, windows: np.ndarray, folder: Path, jobs: int) -> None:
    parts = (slice(rows.start, rows.stop) for rows in _chunks(len(images)))
    calls = {str(part): partial(_written, images[part], windows[part], folder) for part in parts}
    run_stored(calls, None, n_jobs=jobs, label="Writing the images", progress=True)


def _written(images: ImageFiles, windows: np.ndarray, folder: Path) -> Arrays:
    """Each file keeps its name and its format. One without any colour is written as grey."""
    for name, pixels, window in zip(images.names, images, windows, strict=True):
        crop = _cropped(pixels if np.ptp(pixels, axis=2).any() else pixels[..., 0], window)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        crop.save(folder / name, Image.registered_extensions()[Path(name).suffix.lower()], quality=95)
    return {}


def _write_table(path: Path, frame: pd.DataFrame, names: tuple[str, ...], folder: Path) -> None:
    """The table as it is if its paths lead to the crops, and else as a CSV file whose paths do."""
    texts = {column: values.astype(str) for column, values in frame.items()}
    if any(tuple(values) == names for values in texts.values()):
        shutil.copyfile(path, folder / path.name)
        return
    stems = [PureWindowsPath(name).stem for name in names]
    column = max(
        texts, key=lambda c: np.mean([PureWindowsPath(text).stem for text in texts[c]] == np.array(stems))
    )
    frame.assign(**{str(column): list(names)}).to_csv(folder / f"{path.stem}.csv", index=False)


def _write_arrays(found: LabelledImages, windows: np.ndarray, out: Path) -> None:
    """An array has one shape, which is that of the median window."""
    crops = [_cropped(pixels, window) for pixels, window in zip(found.images, windows, strict=True)]
    width, height = np.median([crop.size for crop in crops], axis=0).astype(int).tolist()
    images = np.stack([np.asarray(crop.resize((width, height), Image.Resampling.BICUBIC)) for crop in crops])
    parts: dict[str, Any] = (
        {"": slice(None)} if found.is_test is None else {"_train": ~found.is_test, "_test": found.is_test}
    )
    arrays = {
        f"{name}{part}": values[rows]
        for part, rows in parts.items()
        for name, values in (("x", images), ("y", found.labels))
    }
    with replacing(out) as partial_file, partial_file.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)
