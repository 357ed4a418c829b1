"""What items hold, as far as is needed to tell which of them are copies, and which files they name."""

import hashlib
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image, ImageOps
from scipy import sparse

from enoughdata._curves.copies import (
    copies_among_images,
    copies_among_names,
    copies_among_rows,
    copies_among_texts,
    joined,
)
from enoughdata._errors import option
from enoughdata._io.bytes import reading
from enoughdata._io.columns import as_frame, as_strings, column_type
from enoughdata._io.formats.detection import has_image_suffix
from enoughdata._io.identifiers import identifiers_in, unit_columns
from enoughdata._notes import Note

_THUMBNAIL = (12, 12)
_TEXT = "the whole item"  # The only column of items that are texts.
_SAMPLE = 20  # Values that are looked up, to tell whether a column names files.
_FEWEST_FILES = 10  # With fewer different files, they do not tell the rows apart.
_PROJECTED_COLUMNS = 10  # Rows of a sparse matrix are compared by this many random sums.
_SMALLEST_SIGNAL = 64  # Arrays with this many values are not equal by chance.
_MEDIA_FOLDERS = ("images", "img", "imgs", "audio", "clips", "wavs")


class Signal(NamedTuple):
    """An image, a recording or any other file or large array. An empty file has no ``digest``."""

    name: str = ""
    digest: bytes | None = None
    thumbnail: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Content:
    """Each item's ``signal``, and its other inputs as a ``frame``. Either may be missing."""

    signals: Sequence[Signal] | None = None
    frame: pd.DataFrame | None = None

    @classmethod
    def of_texts(cls, texts: Sequence[str]) -> "Content":
        """Items that are nothing but a text."""
        return cls(frame=pd.DataFrame({_TEXT: texts}, dtype=object))

    def take(self, rows: np.ndarray) -> "Content":
        """These items, in this order."""
        signals = None if self.signals is None else [self.signals[row] for row in rows]
        frame = None if self.frame is None else self.frame.iloc[rows].reset_index(drop=True)
        return Content(signals, frame)

    def followed_by(self, other: "Content", lengths: tuple[int, int]) -> "Content":
        """Both sets of items, with what the two have in common."""
        signals = frame = None
        if self.signals is not None or other.signals is not None:
            signals = [
                *(self.signals or [Signal()] * lengths[0]),
                *(other.signals or [Signal()] * lengths[1]),
            ]
        if self.frame is not None and other.frame is not None:
            frame = pd.concat([self.frame, other.frame], join="inner", ignore_index=True)
        return Content(signals, frame)


def find_copies(content: Content, total: int, tested: int) -> tuple[np.ndarray, np.ndarray]:
    """For each item, the number of its set of copies, and that of its source. The last ``tested`` are a test set.

    Rows with one source, such as the questions about one image, are different examples that must stay together.
    """
    apart = np.arange(total)
    frame = content.frame
    sources = apart if content.signals is None else _copies_among_signals(content.signals, tested)
    if frame is None or not frame.shape[1]:
        return sources, apart
    if content.signals is None or sources.max() + 1 < _FEWEST_FILES:
        return _copies_in_frame(frame, tested), apart
    frame = frame.drop(columns=identifiers_in(frame)).assign(source=sources)
    rows = pd.util.hash_pandas_object(frame.astype(str), index=False)
    return pd.factorize(rows)[0], sources


def _copies_in_frame(frame: pd.DataFrame, tested: int) -> np.ndarray:
    if _TEXT in frame:
        return copies_among_texts(frame[_TEXT].tolist(), tested)
    copies = copies_among_rows(frame, tested)
    texts = [as_strings(column) for _, column in frame.items() if column_type(column) == "text"]
    if not texts:
        return copies
    return joined(copies, copies_among_texts([" ".join(row) for row in zip(*texts, strict=True)], tested))


def _copies_among_signals(signals: Sequence[Signal], tested: int) -> np.ndarray:
    digests = np.array([signal.digest or row for row, signal in enumerate(signals)], object)
    alike = np.arange(len(signals))
    images = np.flatnonzero([signal.thumbnail is not None for signal in signals])
    if len(images):
        thumbnails = np.array([signals[row].thumbnail for row in images.tolist()])
        tested_images = int((images >= len(signals) - tested).sum())
        alike[images] = len(signals) + copies_among_images(
            digests[images].tolist(), thumbnails, tested_images
        )
    return joined(pd.factorize(digests)[0], alike, copies_among_names(signal.name for signal in signals))


def identifier_to_group_by(
    frame: pd.DataFrame, trusted: Collection[str], target: pd.Series | None = None
) -> Any:
    """The column that names a patient or other unit with several rows, if any does and is not ``trusted``."""
    units = unit_columns(frame, None if target is None else target.to_numpy(), trusted)
    if not units:
        return None
    units[0].groups()  # It refuses blanks that cannot be filled in.
    return units[0].name


def grouping_note(column: object) -> Note:
    """Say that a column became the group."""
    said = (
        f"Column {str(column)!r} looks like the ID of a patient, customer or other unit, so each stayed on one side "
        f"of the split. If the model will only meet these same ones, pass {option('trust', column)}."
    )
    return Note.info("grouped_by_identifier", said)


def digest_file(path: Path) -> bytes:
    """A digest of the content, so that copying or touching a file repeats no run."""
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def signals_of(files: Sequence[Path | None], names: Iterable[str] | None = None) -> list[Signal]:
    """The signal of each file, which is read only once. One that was not found still has its name."""
    distinct = [file for file in dict.fromkeys(files) if file]
    with ThreadPoolExecutor() as pool:
        by_file: dict[Path | None, Signal] = dict(
            zip(distinct, pool.map(_read_signal, distinct), strict=True)
        )
    signals = [by_file.get(file, Signal()) for file in files]
    if names is None:
        return signals
    return [signal._replace(name=name) for signal, name in zip(signals, names, strict=True)]


def _read_signal(file: Path) -> Signal:
    digest = digest_file(file)
    if not file.stat().st_size:
        return Signal(file.name)
    if not has_image_suffix(file.name):
        return Signal(file.name, digest)
    try:
        with Image.open(file) as image:
            image.draft("RGB", _THUMBNAIL)
            return Signal(file.name, digest, _thumbnail(ImageOps.exif_transpose(image)))
    except Exception:  # Pillow fails in many ways. The trainer may read the image all the same.
        return Signal(file.name, digest)


def _thumbnail(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_as_bytes(np.asarray(image)))
    return np.asarray(image.convert("RGB").resize(_THUMBNAIL, Image.Resampling.BOX))


def _as_bytes(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    values = np.nan_to_num(pixels.astype(float))
    return (255 * (values - values.min()) / (np.ptp(values) or 1)).astype(np.uint8)


def find_files(values: Sequence[Any], folders: Sequence[Path]) -> list[Path | None] | None:
    """The file that each value names, or None if a sample of them names none from any of the ``folders``."""
    names = [_as_name(value) for value in values]
    sample = [name for name in names[:: 1 + len(names) // _SAMPLE] if name]
    places = [*folders, Path.cwd()]
    places += [place / inner for place in places for inner in _MEDIA_FOLDERS]
    hits = {place: sum(_is_file(place, name) for name in sample) for place in places}
    best = max(hits, key=hits.__getitem__)
    if not hits[best]:
        return None
    return [best.absolute() / name if _is_file(best, name) else None for name in names]


def _as_name(value: Any) -> str:
    """The value as a path with forward slashes, or nothing if it cannot be one."""
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if not isinstance(value, str) or not ("." in value or "/" in value):
        return ""
    return value.strip().replace("\\", "/")


def _is_file(folder: Path, name: str) -> bool:
    return bool(name) and os.path.isfile(os.path.join(folder, name))  # noqa: PTH113, PTH118 (they take any text)


class NamedFiles(NamedTuple):
    """The ``columns`` that name files, the ``signals`` in the first of them, and a digest of each row's files."""

    columns: list[Any]
    signals: list[Signal] | None
    digests: list[bytes]


def named_files(columns: Mapping[Any, Sequence[Any]], folders: Sequence[Path], total: int) -> NamedFiles:
    """The files that a table names. A missing image still counts by its name, which may mark it as augmented."""
    found = {}
    for name, values in columns.items():
        files = find_files(values, folders)
        if files or (total and has_image_suffix(_as_name(values[0]))):
            found[name] = signals_of(files or [None] * total, map(_as_name, values))
    digests = [b"".join(signals[row].digest or b"" for signals in found.values()) for row in range(total)]
    mostly = [name for name in found if 2 * sum(bool(signal.name) for signal in found[name]) > total]
    if not mostly:
        return NamedFiles([], None, digests)
    return NamedFiles(mostly, found[mostly[0]], digests)


def content_in_memory(items: Any, total: int) -> tuple[Content, list[bytes]]:
    """The content of any sequence of items, with a digest of the files that each one names."""
    signals = None
    if sparse.issparse(items):
        rows = sparse.csr_array(items)
        frame = pd.DataFrame(
            rows @ np.random.default_rng(0).standard_normal((rows.shape[1], _PROJECTED_COLUMNS))
        )
    elif isinstance(items, pd.DataFrame) or (isinstance(items, np.ndarray) and items.ndim == 2):
        frame = as_frame(pd.DataFrame(items))
    else:
        each = items if isinstance(items, pd.Series) else (items[row] for row in range(total))
        parts = [_parts_of(item) for item in each]
        frame = pd.DataFrame([cells for cells, _ in parts], index=range(total))
        if any(signal.digest for _, signal in parts):
            signals = [signal for _, signal in parts]
    words = {name: column.tolist() for name, column in frame.items() if column.dtype.kind == "O"}
    files = named_files(words, [], total)
    content = Content(signals or files.signals, frame.drop(columns=files.columns).reset_index(drop=True))
    if not files.columns and list(words) == list(frame.columns) == [""] and frame[""].notna().all():
        content = replace(Content.of_texts(list(map(str, words[""]))), signals=signals)
    return content, files.digests


def _parts_of(item: Any) -> tuple[dict[str, Any], Signal]:
    """An item's plain values by name, and its first image or large array. Other objects cannot be compared."""
    if isinstance(item, Mapping):
        values = {str(name): value for name, value in item.items()}
    elif isinstance(item, tuple) or (isinstance(item, list) and len(item) < _SMALLEST_SIGNAL):
        values = {str(place): value for place, value in enumerate(item)}
    else:
        values = {"": item}
    cells = {}
    signals = []
    for name, value in values.items():
        if isinstance(value, os.PathLike):
            cells[name] = os.fspath(value)
        elif value is None or isinstance(value, str | int | float | np.number):
            cells[name] = value
        elif isinstance(value, Image.Image):
            signals.append(Signal("", hashlib.sha256(value.tobytes()).digest(), _thumbnail(value)))
        elif isinstance(value, bytes) and len(value) >= _SMALLEST_SIGNAL:
            signals.append(Signal("", hashlib.sha256(value).digest()))
        else:
            array = _as_array(value)
            if array is None:
                cells[name] = repr(value) if isinstance(value, list | dict | tuple) else None
            elif array.size >= _SMALLEST_SIGNAL:
                signals.append(_array_signal(array))
            else:
                cells |= {f"{name}[{place}]": number for place, number in enumerate(array.ravel().tolist())}
    return cells, signals[0] if signals else Signal()


def _as_array(value: Any) -> np.ndarray | None:
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError):  # Ragged lists, and tensors on a GPU or with gradients.
        return None
    return array if array.dtype.kind in "biuf" else None


def _array_signal(array: np.ndarray) -> Signal:
    digest = hashlib.sha256(array.tobytes()).digest()
    if array.ndim == 3 and array.shape[0] in (1, 3):
        array = np.moveaxis(array, 0, -1)
    array = array.squeeze()
    if array.ndim == 2 or (array.ndim == 3 and array.shape[2] == 3):
        return Signal("", digest, _thumbnail(Image.fromarray(_as_bytes(array))))
    return Signal("", digest)
