"""Recognising images, and making a `Dataset` of them."""

import re
import zipfile
from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from enoughdata._arrays import is_lazy, on_host, take
from enoughdata._curves.arguments import check_lengths
from enoughdata._curves.copies import copies_among_images, copies_among_names, joined
from enoughdata._curves.targets import as_target, read_targets
from enoughdata._data.dataset import Dataset, Roles, Rows, Tables, make_dataset
from enoughdata._data.origin import Origin
from enoughdata._data.request import FileRequest, PythonRequest, Request
from enoughdata._errors import InputError, need_count, option
from enoughdata._images.image_set import ImageSet
from enoughdata._io.batches import REASON, file_was_picked
from enoughdata._io.bytes import open_unpacked, reading, unzipping
from enoughdata._io.columns import find_column
from enoughdata._io.folders import (
    TEXT_SUFFIXES,
    Directory,
    Member,
    cvat_annotations,
    is_collection,
    is_text,
    list_data,
)
from enoughdata._io.formats.parquet import holds_files
from enoughdata._io.identifiers import names_units
from enoughdata._io.images.arrays import array_files, holds_arrays
from enoughdata._io.images.files import ImageFiles, LabelledImages, images_among, is_image
from enoughdata._io.images.pixels import SUFFIXES, UNREAD_SUFFIXES, Range, as_pixels, unit_pixels
from enoughdata._io.images.read import read_labelled_images
from enoughdata._io.images.tables import names_images, parquet_files
from enoughdata._io.limits import USUAL
from enoughdata._io.tables.files import read_table
from enoughdata._kinds.experiment import FEWEST_ROWS


def are_images(X: Any) -> bool:
    """Whether ``X`` is an array of images, or a sequence of images or of their files' paths."""
    if len(getattr(X, "shape", ())) > 1:
        return len(X.shape) > 2
    if isinstance(X, str | dict) or not (hasattr(X, "__getitem__") and hasattr(X, "__len__") and len(X)):
        return False
    first = X.iloc[0] if isinstance(X, pd.Series) else _input(X, 0)
    if isinstance(first, str | PathLike):
        return is_image(fspath(first)) and (Path(first).is_file() or " " not in fspath(first))
    return isinstance(first, Image.Image) or len(getattr(first, "shape", ())) > 1


def as_images(
    X: Any, name: str, notes: list[str], like: Range | None
) -> tuple[Any, np.ndarray, Range | None]:
    """The images; for each row of ``X`` its place among them, or -1 for a damaged file; and an array's range."""
    if isinstance(X, ImageFiles):
        return X, np.arange(len(X)), None
    if len(getattr(X, "shape", ())) > 1:
        pixels, scale = as_pixels(np.asarray(on_host(X)), Path(name), USUAL, notes, like)
        return pixels, np.arange(len(X)), scale
    X = X if is_lazy(X) else list(X)
    if not isinstance(X[0], str | PathLike):
        return _Pictures(X), np.arange(len(X)), None
    here, paths = Directory(Path.cwd(), USUAL), [str(path) for path in X]
    images, skipped = images_among({path: Member(here, path) for path in paths}, Path(name), USUAL)
    notes += skipped
    return images, pd.Index(images.names).get_indexer(pd.Index(paths)), None


def _input(X: Any, row: int) -> Any:
    """A PyTorch data set gives each image with its label."""
    item = X[row]
    return item[0] if is_lazy(X) and isinstance(item, tuple) else item


@dataclass(frozen=True, eq=False)
class _Pictures:
    """Arrays, tensors or PIL images of any sizes, as arrays with their channels last."""

    source: Any

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, row: int) -> np.ndarray:
        image = on_host(_input(self.source, row))
        shape: Any = getattr(image, "shape", ())
        channels_first = len(shape) == 3 and shape[0] <= 4 < shape[2]
        return unit_pixels(np.moveaxis(np.asarray(image), 0, 2) if channels_first else image)


_IMAGE_SUFFIX = re.compile(b"(?i)" + b"|".join(re.escape(suffix.encode()) for suffix in SUFFIXES))
_CVAT = re.compile(rb"[^<]{0,9}(<\?xml[^>]*>\s*)?<annotations>")
_SAMPLE = 2**16
_MOST_TEXTS_AN_IMAGE = 4  # annotations and captions look like texts


def holds_images(request: Request) -> bool:
    """Files are judged by their names or their first rows, and no image is read.

    A table holds images if it names image files, or if the user names such a column.
    """
    if isinstance(request, PythonRequest):
        return request.text is None and are_images(request.X)
    path, options = request.path.expanduser(), request.read_options
    if is_collection(path):
        files, _ = list_data(path, SUFFIXES + TEXT_SUFFIXES, options)
        images = sum(name.lower().endswith(SUFFIXES + UNREAD_SUFFIXES) for name in files)
        return bool(array_files(files)) or _MOST_TEXTS_AN_IMAGE * images >= max(sum(map(is_text, files)), 1)
    if request.image_column is not None or holds_arrays(path) or cvat_annotations(path):
        return True
    if request.text is not None or not (tables := parquet_files(path) or [path] * path.is_file()):
        return False
    opening = _opening(tables[0]).replace(b"\0", b"")
    if _CVAT.match(opening):
        return True
    if not _IMAGE_SUFFIX.search(opening):
        return False
    return names_images(path, options) and not _ignores_paths(request)


def _ignores_paths(request: FileRequest) -> bool:
    """Whether a table that lists images is to be audited for its other columns."""
    if not (names := request.roles.ignore):
        return False
    frame = read_table(request.path, request.read_options, skip=names).frame
    ignored = [frame[find_column(name, frame, request.name)].dropna() for name in names]
    return any(len(column) and is_image(str(column.iloc[0])) for column in ignored)


def _opening(path: Path) -> bytes:
    """Some of a table's first values, whatever its format."""
    with reading(path), open_unpacked(path) as file:
        start = file.read(_SAMPLE)
    if start.startswith(b"PAR1"):
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            with pq.ParquetFile(path) as parquet:
                if any(map(holds_files, parquet.schema_arrow.types)):
                    return b".png"
                return str(next(parquet.iter_batches(10)).to_pydict()).encode()
        except (pa.ArrowException, OSError, ValueError, OverflowError, StopIteration):
            return b""  # the table's reader has the words for it
    if not start.startswith(b"PK\x03\x04"):
        return start
    with unzipping(path), zipfile.ZipFile(path) as archive:
        return b"".join(archive.open(entry).read(_SAMPLE) for entry in archive.infolist()[:50])


_POSITION = "\0position"  # No file's column has this name.
_SMALLEST_SIZE = 8


def read_images(request: Request) -> Dataset:
    """The frame's one column numbers the distinct images, so that copies can be counted."""
    for name, least in (("image_size", _SMALLEST_SIZE), ("sample", 2 * FEWEST_ROWS)):
        if (value := getattr(request.options, name)) is not None:
            need_count(least, **{option(name).removesuffix("="): value})
    images, tables, target = (
        _from_files(request) if isinstance(request, FileRequest) else _from_python(request)
    )
    dataset = make_dataset(tables, "image", request.options.task)
    distinct = np.unique(images.digests, return_inverse=True)[1]
    parts = []
    for part in dataset.parts:
        positions = part.frame[_POSITION].to_numpy()
        numbered = replace(
            part,
            X=positions,
            frame=pd.DataFrame({"image": distinct[positions]}),
            others=part.all_columns().drop(columns=_POSITION),
        )
        parts.append(numbered.where(positions >= 0))
    columns = dataset.columns | ({"y": target} if target else {})
    unlabelled = dataset.pool.frame[_POSITION].to_numpy()
    pool = replace(dataset.pool, X=unlabelled).where(unlabelled >= 0)
    return replace(dataset.with_parts(parts), pool=pool, media=images, columns=columns)


def image_copies(dataset: Dataset) -> np.ndarray:
    """The copies among the training and then the test images, by their content and by their files' names."""
    images: ImageSet = dataset.media
    rows = np.concatenate([part.X for part in dataset.parts])
    by_content = copies_among_images(
        images.digests[rows], images.thumbnails(rows), len(rows) - len(dataset.train)
    )
    # Photos in different classes' folders may well have had one name.
    labels = [str(label) for part in dataset.parts for label in part.y]
    originals = copies_among_names(map(images.name, rows.tolist()))
    by_name = pd.DataFrame({"original": originals, "label": labels}).groupby(["original", "label"]).ngroup()
    return joined(by_content, by_name.to_numpy())


def _from_python(request: PythonRequest) -> tuple[ImageSet, Tables, None]:
    """A damaged file has the position -1."""
    roles, test, boxes = request.roles, request.test, request.boxes
    if roles.ignore or roles.named:
        raise InputError("Images have no columns to name. Give y, groups and the like as one value an image.")
    if test is not None and not (isinstance(test, tuple) and len(test) in (2, 3)):
        raise InputError("test is a pair (images, y) of images and their targets.")
    if test is not None and boxes is not None:
        raise InputError(
            "boxes cannot be used with a separate test set, whose images have none. Leave one out."
        )
    notes: list[str] = []
    given, positions, value_range = as_images(request.X, "X", notes, None)
    check_lengths(_one_a_row(roles.y), X=positions)
    images, held_out = ImageSet.of(given, _of_each_image(boxes, positions)), None
    if test is not None:
        more, further, _ = as_images(test[0], "test", notes, value_range)
        check_lengths(_one_a_row(test[1]), test=further)
        table = pd.DataFrame({_POSITION: np.where(further < 0, -1, len(images) + further)})
        held_out = Rows(table, Roles(test[1], sample_weight=(*test, None)[2]), "test")
        images = images.followed_by(ImageSet.of(more))
    train = Rows(pd.DataFrame({_POSITION: positions}), roles, "X")
    tables = Tables(
        train, held_out, notes, exact_labels=request.exact_labels, no_label=request.options.no_label
    )
    return images, tables, None


def _one_a_row(y: Any) -> np.ndarray:
    return as_target(read_targets([y]).parts[0])


def _of_each_image(boxes: Any, positions: np.ndarray) -> Any:
    """Of the boxes of all rows, those of the files that were read, once each."""
    if boxes is None or not hasattr(boxes, "__len__") or len(boxes) != len(positions):
        return boxes
    distinct, first = np.unique(positions, return_index=True)
    return take(boxes, first[distinct >= 0])


def _from_files(request: FileRequest) -> tuple[ImageSet, Tables, str | None]:
    """A given test set takes the place of a ready-made one."""
    path, roles = request.path, request.roles
    if request.text is not None:
        raise InputError(f"--text names a column, and {path} is no table. Leave it out.")
    how: dict[str, Any] = {"target": roles.y, "column": request.image_column, "limits": request.read_options}
    found = read_labelled_images(path, boxes=request.boxes, **how)
    if found.frame is None and (
        given := [role for role, value in vars(roles).items() if value and role != "y"]
    ):
        raise InputError(
            f"{option(given[0])} names a column, and {path} has none. Leave it out, or give a table with a "
            "column of the images' paths, one of their labels and that one."
        )
    names = [*replace(roles, y=None).named.values(), *roles.ignore]
    used = [find_column(name, () if found.frame is None else found.frame, path.name) for name in names]
    images, notes = ImageSet.of(found.images, found.boxes), [*found.warnings, *found.notes]
    table, is_test = (
        _table(found, used, 0),
        np.zeros(len(images), bool) if found.is_test is None else found.is_test,
    )
    positions = None if found.rows is None else found.rows[~is_test]
    train = Rows(table[~is_test], replace(roles, y=found.labels[~is_test]), path.name, positions)
    test = Rows(table[is_test], Roles(found.labels[is_test]), path.name) if is_test.any() else None
    if request.test is not None:
        if test is not None:
            notes.append(f"Tested on {request.test}, and left that ready-made test set out.")
        boxes: Any = False if request.boxes is False else None
        tested = read_labelled_images(request.test, boxes=boxes, value_range=found.value_range, **how)
        notes += [f"{request.test.name}: {said}" for said in (*tested.warnings, *tested.notes)]
        test = Rows(_table(tested, used, len(images)), Roles(tested.labels), request.test.name)
        images = images.followed_by(ImageSet.of(tested.images, tested.boxes))
    origin = Origin(path.resolve().name, request.reading, request.image_column, found.value_range)
    return (
        images,
        Tables(train, test, notes, origin, lines=found.lines),
        found.target if roles.y or found.frame is not None else None,
    )


def _table(found: LabelledImages, columns: list[str], start: int) -> pd.DataFrame:
    """The images' positions from ``start`` on, and those of ``columns`` and the identifiers that their table has."""
    table = pd.DataFrame({_POSITION: start + np.arange(len(found.labels))})
    if isinstance(found.images, ImageFiles):
        table[REASON] = np.where(file_was_picked(found.images.names), "picked", "")
    if found.frame is None:
        return table
    wanted = dict.fromkeys([*columns, REASON, *filter(names_units, found.frame.columns)])
    return table.assign(**found.frame.reset_index(drop=True).filter(wanted))
