"""Recognising images, and making a `Dataset` and a pool of them."""

import re
import zipfile
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from enoughdata._arrays import is_lazy, on_host, take
from enoughdata._curves.arguments import check_lengths
from enoughdata._curves.targets import as_target, plain_target, read_targets
from enoughdata._data.additions import FILE, IMAGE, Additions, cannot_add
from enoughdata._data.dataset import Dataset, Examples, Items, Reading, Roles, Rows, make_dataset
from enoughdata._data.options import AuditOptions
from enoughdata._data.origin import Origin
from enoughdata._data.request import FileRequest, PythonRequest, groups_of_pool, roles_of_test
from enoughdata._data.votes import BALLOTS, vote_names
from enoughdata._errors import InputError, listing, need_count, option
from enoughdata._images.image_set import ImageSet
from enoughdata._io.batches import ADDED_COLUMNS, REASON, file_was_picked
from enoughdata._io.bytes import open_unpacked, reading, unzipping
from enoughdata._io.class_folders import split_column, unlabelled_files
from enoughdata._io.columns import find_column, matches
from enoughdata._io.folders import (
    TEXT_SUFFIXES,
    Directory,
    Member,
    cvat_annotations,
    is_collection,
    is_text,
    list_data,
    safe_name,
)
from enoughdata._io.formats.exports import bookkeeping
from enoughdata._io.formats.parquet import holds_files
from enoughdata._io.identifiers import names_units
from enoughdata._io.images.arrays import array_files, arrays_at, holds_arrays
from enoughdata._io.images.files import ImageFiles, LabelledImages, images_among, is_image
from enoughdata._io.images.pixels import SUFFIXES, UNREAD_SUFFIXES, Range, as_pixels, unit_pixels
from enoughdata._io.images.read import read_with_other_labels
from enoughdata._io.images.tables import OtherLabels, images_of_rows, lacks_label, names_images, parquet_files
from enoughdata._io.limits import USUAL, Limits
from enoughdata._io.tables.files import Table, read_table
from enoughdata._kinds.experiment import FEWEST_ROWS
from enoughdata._notes import Note
from enoughdata._tables.labellings import labelling_alarms

_IMAGE_SUFFIX = re.compile(b"(?i)" + b"|".join(re.escape(suffix.encode()) for suffix in SUFFIXES))
_CVAT = re.compile(rb"[^<]{0,9}(<\?xml[^>]*>\s*)?<annotations>")
_OPENING_BYTES = 2**16  # Of a table, searched for the names of images.
_MOST_TEXTS_AN_IMAGE = 4  # Annotations and captions look like texts.
_POSITION = "\0position"  # The column of each row's place among the images. No file's column has this name.
_SMALLEST_SIZE = 8


def recognises_files(request: FileRequest) -> bool:
    """Files are judged by their names or their first rows, and no image is read.

    A table holds images if it names image files, or if the user names such a column.
    """
    path = request.path.expanduser()
    if is_collection(path):
        files, _ = list_data(path, SUFFIXES + TEXT_SUFFIXES, request.read_options)
        images = sum(name.lower().endswith(SUFFIXES + UNREAD_SUFFIXES) for name in files)
        return bool(array_files(files)) or _MOST_TEXTS_AN_IMAGE * images >= max(sum(map(is_text, files)), 1)
    if request.image_column is not None or holds_arrays(path) or cvat_annotations(path):
        return True
    if request.text is not None:
        return False
    first, *_ = parquet_files(path) or [path]
    if not first.is_file():
        return False
    opening = _opening(first).replace(b"\0", b"")
    if _CVAT.match(opening):
        return True
    if not _IMAGE_SUFFIX.search(opening):
        return False
    return names_images(path, request.read_options) and not _ignores_paths(request)


def _opening(path: Path) -> bytes:
    """Some of a table's first values, whatever its format."""
    with reading(path), open_unpacked(path) as file:
        start = file.read(_OPENING_BYTES)
    if start.startswith(b"PAR1"):
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            with pq.ParquetFile(path) as parquet:
                if any(map(holds_files, parquet.schema_arrow.types)):
                    return b".png"
                return str(next(parquet.iter_batches(10)).to_pydict()).encode()
        except (pa.ArrowException, OSError, ValueError, OverflowError, StopIteration):
            return b""  # The table's reader has the words for it.
    if not start.startswith(b"PK\x03\x04"):
        return start
    with unzipping(path), zipfile.ZipFile(path) as archive:
        return b"".join(archive.open(entry).read(_OPENING_BYTES) for entry in archive.infolist()[:50])


def _ignores_paths(request: FileRequest) -> bool:
    """Whether a table that lists images is to be audited for its other columns."""
    names = request.roles.ignore
    if not names:
        return False
    frame = read_table(request.path, request.read_options, skip=names).frame
    ignored = [frame[find_column(name, frame, request.name)].dropna() for name in names]
    return any(len(column) and is_image(str(column.iloc[0])) for column in ignored)


def recognises_arrays(request: PythonRequest) -> bool:
    """An array of images, or a sequence of images or of their files' paths."""
    return request.text is None and _are_images(request.X)


def _are_images(X: Any) -> bool:
    if _is_array(X):
        return len(X.shape) > 2
    if isinstance(X, str | dict) or not (hasattr(X, "__getitem__") and hasattr(X, "__len__") and len(X)):
        return False
    first = X.iloc[0] if isinstance(X, pd.Series) else _input(X, 0)
    if isinstance(first, str | PathLike):
        return is_image(fspath(first)) and (Path(first).is_file() or " " not in fspath(first))
    return isinstance(first, Image.Image) or _is_array(first)


def _is_array(X: Any) -> bool:
    """Whether it has two dimensions or more."""
    return len(getattr(X, "shape", ())) > 1


def read_files(request: FileRequest) -> Dataset:
    """A given test set takes the place of a ready-made one."""
    _check_sizes(request.options)
    path = request.path
    roles = request.roles
    if request.text is not None:
        raise InputError(f"--text names a column, and {path} is no table. Leave it out.")
    read = partial(
        read_with_other_labels, target=roles.y, column=request.image_column, limits=request.read_options
    )
    found = read(path, boxes=request.boxes, others=_other_labels(request, path))
    given = [role for role, value in vars(roles).items() if value and role != "y"]
    if given and found.frame is None:
        raise InputError(
            f"{option(given[0])} names a column, and {path} has none. Leave it out, or give a table with a "
            "column of the images' paths, one of their labels and that one."
        )
    has_votes = found.frame is not None and BALLOTS in found.frame
    gathered = vote_names(roles.votes)
    ignore = tuple(name for name in roles.ignore if not matches(name, gathered))
    roles = replace(roles, votes=BALLOTS if has_votes else None, ignore=ignore)
    names = [*replace(roles, y=None).named.values(), *roles.ignore]
    used = [find_column(name, () if found.frame is None else found.frame, path.name) for name in names]
    if found.frame is not None and split_column(found.frame) in used:
        unsplit = tuple(note for note in found.notes if note.code != "test_set_found")
        found = replace(found, is_test=None, notes=unsplit)
    images = ImageSet.of(found.images, found.boxes)
    notes = [*found.warnings, *found.notes, *_labelling_alarms(found, used, request.options.trust)]

    table = _table(found, used, 0)
    is_test = np.zeros(len(images), bool) if found.is_test is None else found.is_test
    positions = None if found.rows is None else found.rows[~is_test]
    train = Rows(table[~is_test], replace(roles, y=found.labels[~is_test]), path.name, positions)
    test = Rows(table[is_test], Roles(found.labels[is_test]), path.name) if is_test.any() else None
    if request.test is not None:
        if test is not None:
            said = f"Tested on {request.test}, and left that ready-made test set out."
            notes.append(Note.info("ready_test_left_out", said))
        boxes: Any = False if request.boxes is False else None
        others = _other_labels(request, request.test, is_test=True)
        tested = read(request.test, boxes=boxes, value_range=found.value_range, others=others)
        notes += [note.reworded(f"{request.test.name}: {note}") for note in (*tested.warnings, *tested.notes)]
        test = Rows(_table(tested, used, len(images)), Roles(tested.labels), request.test.name)
        images = images.followed_by(ImageSet.of(tested.images, tested.boxes))

    origin = Origin(path.resolve().name, request.flags, request.image_column, found.value_range)
    tables = replace(request.reading(train, test, notes, origin), lines=found.lines)
    if request.additions:
        tables, images = _with_additions(tables, images, request.additions, request.read_options)
    dataset = _dataset_of_images(tables, images)
    if found.target and (roles.y or found.frame is not None):
        dataset = replace(dataset, columns=dataset.columns | {"y": found.target})
    return dataset


def _other_labels(request: FileRequest, path: Path, is_test: bool = False) -> OtherLabels:
    """How the table at ``path`` holds cheap labels and votes. A test set needs neither."""

    def gather(table: Table, target: str | None) -> tuple[Table, str]:
        roles = replace(request.roles, y=target, cheap=None)
        if is_test:
            roles = roles_of_test(table.frame, roles)
        gathered = request.gathered(table, roles, path)
        return replace(table, frame=gathered.frame, notes=(*table.notes, *gathered.notes)), gathered.roles.y

    return OtherLabels(None if is_test else request.roles.cheap, request.has_columns_of_votes, gather)


def _labelling_alarms(found: LabelledImages, used: list[str], trusted: Collection[str]) -> list[Note]:
    """For the columns of a table that have no role. Where there are votes, one of those may repeat them."""
    if found.frame is None or BALLOTS in found.frame:
        return []
    is_labelled = pd.notna(found.labels)
    own = [found.target, *used, *ADDED_COLUMNS, *bookkeeping(found.frame, found.target)]
    beside = (
        found.frame.drop(columns=own, errors="ignore")[is_labelled]
        if found.labels.ndim == 1
        else pd.DataFrame()
    )
    return labelling_alarms(beside, plain_target(found.labels[is_labelled]), trusted, are_inputs=False)


def _with_additions(
    tables: Reading, images: ImageSet, additions: Additions, limits: Limits
) -> tuple[Reading, ImageSet]:
    """The images that came back with labels, from the campaign's copies of them."""
    folder = Directory(additions.folder, limits)
    names = list(map(safe_name, additions.table[FILE]))
    files = {name: Member(folder, name) for name in names}
    more, skipped = images_among(files, Path(additions.folder.name), limits)
    places = pd.Index(more.names).get_indexer(pd.Index(names))
    table = additions.table.assign(**{_POSITION: np.where(places < 0, -1, len(images) + places)})
    own = pd.DataFrame({IMAGE: images.identities[tables.train.X[_POSITION]].astype(str)})
    tables = replace(additions, table=table).joined_to(tables, additions.find_in(own))
    return replace(tables, notes=[*tables.notes, *skipped]), images.followed_by(ImageSet.of(more))


def _table(found: LabelledImages, columns: list[str], start: int) -> pd.DataFrame:
    """The images' positions from ``start`` on, and those of ``columns`` and the identifiers that their table has."""
    table = pd.DataFrame({_POSITION: start + np.arange(len(found.labels))})
    if isinstance(found.images, ImageFiles):
        table[REASON] = np.where(file_was_picked(found.images.names), "picked", "")
    if found.frame is None:
        return table
    wanted = dict.fromkeys([*columns, REASON, *filter(names_units, found.frame.columns)])
    return table.assign(**found.frame.reset_index(drop=True).filter(wanted))


def read_arrays(request: PythonRequest) -> Dataset:
    """Images from Python, whose roles are all given as one value an image."""
    _check_sizes(request.options)
    roles = request.roles
    test = request.test
    if roles.ignore or roles.named:
        raise InputError("Images have no columns to name. Give y, groups and the like as one value an image.")
    if test is not None and not (isinstance(test, tuple) and len(test) in (2, 3)):
        raise InputError("test is a pair (images, y) of images and their targets.")
    if test is not None and request.boxes is not None:
        raise InputError(
            "boxes cannot be used with a separate test set, whose images have none. Leave one out."
        )
    if request.additions:
        raise cannot_add()
    notes: list[Note] = []
    given, positions, value_range = _as_images(request.X, "X", notes, None)
    check_lengths(_one_a_row(roles.y), X=positions)
    images = ImageSet.of(given, _of_each_image(request.boxes, positions), _unscaled(request.X))
    train = Rows(pd.DataFrame({_POSITION: positions}), roles, "X")
    held_out = None
    if test is not None:
        X, y, weight = (*test, None)[:3]
        more, further, _ = _as_images(X, "test", notes, value_range)
        check_lengths(_one_a_row(y), test=further)
        table = pd.DataFrame({_POSITION: np.where(further < 0, -1, len(images) + further)})
        held_out = Rows(table, Roles(y, sample_weight=weight), "test")
        images = images.followed_by(ImageSet.of(more))
    return _dataset_of_images(request.reading(train, held_out, notes), images)


def _unscaled(X: Any) -> np.ndarray | None:
    """An array whose black and white may move as images are added to it."""
    if not _is_array(X):
        return None
    array = np.asarray(on_host(X))
    return None if array.dtype == np.uint8 else array


def _one_a_row(y: Any) -> np.ndarray:
    return as_target(read_targets([y]).parts[0])


def _of_each_image(boxes: Any, positions: np.ndarray) -> Any:
    """Of the boxes of all rows, those of the files that were read, once each."""
    if boxes is None or not hasattr(boxes, "__len__") or len(boxes) != len(positions):
        return boxes
    distinct, first = np.unique(positions, return_index=True)
    return take(boxes, first[distinct >= 0])


def _as_images(
    X: Any, name: str, notes: list[Note], like: Range | None
) -> tuple[Any, np.ndarray, Range | None]:
    """The images; for each row of ``X`` its place among them, or -1 for a damaged file; and an array's range."""
    if isinstance(X, ImageFiles):
        return X, np.arange(len(X)), None
    if _is_array(X):
        pixels, value_range = as_pixels(np.asarray(on_host(X)), Path(name), USUAL, notes, like)
        return pixels, np.arange(len(X)), value_range
    if not is_lazy(X):
        X = list(X)
    if not isinstance(X[0], str | PathLike):
        return _Pictures(X), np.arange(len(X)), None
    here = Directory(Path.cwd(), USUAL)
    paths = [str(path) for path in X]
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
        if len(shape) == 3 and shape[0] <= 4 < shape[2]:  # Its channels come first.
            image = np.moveaxis(np.asarray(image), 0, 2)
        return unit_pixels(image)


def _check_sizes(options: AuditOptions) -> None:
    for name, least in (("image_size", _SMALLEST_SIZE), ("sample", 2 * FEWEST_ROWS)):
        if getattr(options, name) is not None:
            need_count(least, **{option(name).removesuffix("="): getattr(options, name)})


def _dataset_of_images(tables: Reading, images: ImageSet) -> Dataset:
    """``X`` holds positions among the ``images``, and the frame's one column numbers the distinct images."""
    _, distinct = np.unique(images.digests, return_inverse=True)

    def numbered(part: Examples) -> Examples:
        positions = part.frame[_POSITION].to_numpy()
        frame = pd.DataFrame({"image": distinct[positions]})
        others = part.all_columns().drop(columns=_POSITION)
        return replace(part, X=positions, frame=frame, others=others).where(positions >= 0)

    dataset = make_dataset(tables, "image")
    dataset = dataset.with_parts([numbered(part) for part in dataset.parts])
    return replace(dataset, unlabelled=numbered(dataset.unlabelled), media=images)


def pool_from_files(request: FileRequest, dataset: Dataset) -> Items:
    """Files at any depth of a folder or archive, a table that lists files, or arrays."""
    path = (request.pool or request.path).expanduser()
    options = request.read_options
    notes: list[Note] = []
    if not (is_collection(path) or holds_arrays(path)):
        target = dataset.columns.get("y", "")
        table = read_table(path, options, labels=[target])
        frame = table.frame
        if request.pool is None:
            if "votes" in dataset.columns:
                table, target = _other_labels(request, path).gather(
                    table, target if target in frame else None
                )
            frame = table.without_marks(target, options).frame
            frame = frame[lacks_label(frame[target])]
        if not len(frame):
            return Items(None, np.arange(0))
        images, rows, column = images_of_rows(frame, path, request.image_column, options, notes)
        groups = groups_of_pool(frame.loc[rows], dataset)
        pool = Items(np.arange(len(images)), rows, groups, ImageSet.of(images), notes=notes)
        return replace(pool, path=path, is_table=True, column=column, table=frame)
    if request.pool is not None:
        images = _loose_images(path, dataset, request, notes)
    elif files := _unlabelled_images(path, request):
        images, notes = images_among(files, path, options)
    else:
        return replace(dataset.items(dataset.unlabelled), path=path)
    every = np.arange(len(images))
    return Items(every, every, media=ImageSet.of(images), path=path, notes=notes)


def _unlabelled_images(path: Path, request: FileRequest) -> dict[str, Member]:
    """The image files that lie beside the classes' folders, in one such as ``unlabelled``."""
    if not is_collection(path):
        return {}
    files, _ = list_data(path, SUFFIXES, request.read_options)
    unlabelled = unlabelled_files(filter(is_image, files), request.read_options.marks)
    return {name: files[name] for name in sorted(unlabelled)}


def _loose_images(path: Path, dataset: Dataset, request: FileRequest, notes: list[Note]) -> Any:
    """The image files in a folder or an archive, or the one array of images in a file."""
    limits = request.read_options
    arrays = None if is_collection(path) else arrays_at(path, limits)
    if arrays is None:
        files, said = list_data(path, SUFFIXES, limits)
        images, skipped = images_among({name: files[name] for name in filter(is_image, files)}, path, limits)
        notes += said + skipped
        return images
    names = [name for name in arrays if name == request.image_column]
    if not names:
        names = [name for name, array in arrays.items() if array.ndim > 2]
    if len(names) != 1:
        raise InputError(
            f"{path.name} has the arrays {listing(arrays)}. Name that of the images with --image-column."
        )
    assert dataset.origin is not None
    pixels, _ = as_pixels(arrays[names[0]], path, limits, notes, dataset.origin.value_range)
    return pixels


def pool_from_arrays(request: PythonRequest, dataset: Dataset) -> Items:
    """An array's black and white are those of the labelled images."""
    if request.pool is None:
        return dataset.items(dataset.unlabelled)
    if not _are_images(request.pool):
        raise InputError("X holds images, and pool does not. Give the pool in the form of X.")
    value_range = None
    if _is_array(request.X):
        _, _, value_range = _as_images(request.X, "X", [], None)
    notes: list[Note] = []
    images, positions, _ = _as_images(request.pool, "pool", notes, value_range)
    rows = np.flatnonzero(positions >= 0)
    groups = groups_of_pool(positions, dataset, request.pool_groups)
    if groups is not None:
        groups = take(groups, rows)
    return Items(
        positions[rows], rows, groups, ImageSet.of(images, unscaled=_unscaled(request.pool)), notes=notes
    )
