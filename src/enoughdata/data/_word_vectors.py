"""Word vectors in the formats of word2vec and GloVe."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from io import BufferedReader, TextIOWrapper
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from enoughdata._errors import InputError, listing
from enoughdata._reading._arrays import read_npz
from enoughdata._reading._encodings import BOM, UNICODE, find_encoding
from enoughdata._reading._limits import USUAL, Limits
from enoughdata._reading._streams import open_single, reading
from enoughdata.data._sources import WORD_VECTORS, Folder

_HEADER = re.compile(r"\s*(\d+)[ \t]+(\d+)\s*")
_CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_BLANKS = re.compile(r"[ \t]+")
_DECIMAL = re.compile(r"[-+]?\d*\.\d+([eE][-+]?\d+)?")
_SUFFIXES = (".npz", ".bin", ".txt", ".vec", ".gz", ".bz2", ".xz", ".zip")
_Wanted = Collection[str] | None
_Entries = Iterator[tuple[str, np.ndarray]]


@dataclass(frozen=True, eq=False)
class WordVectors:
    """``words[i]`` has the float32 vector ``vectors[i]``."""

    words: tuple[str, ...]
    vectors: np.ndarray

    def __repr__(self) -> str:
        return f"<{len(self.words):,} word vectors of length {self.vectors.shape[1]}>"


def read_word_vectors(
    path: str | PathLike[str], *, words: Collection[str] | None = None, limits: Limits = USUAL
) -> WordVectors:
    """Read word2vec's binary or text format, GloVe's text format, or an ``.npz`` of words and vectors.

    The file may be compressed. It is streamed, so naming the ``words`` to keep saves gigabytes on the
    large published sets. Of a word that comes twice, the first vector is kept.
    """
    path = Path(path)
    wanted = None if words is None else frozenset(words)
    found: dict[str, np.ndarray] = {}
    with reading(path):
        for word, vector in (_from_npz if path.suffix == ".npz" else _from_stream)(path, wanted, limits):
            limits.allow_in_memory((len(found) + 1) * vector.nbytes, path)
            if not np.isfinite(vector).all():
                raise _damaged(path, f"the vector of {word!r} is not finite")
            found.setdefault(word, vector)
    if not found:
        what = "no vectors" if wanted is None else "none of the words asked for"
        raise InputError(f"{path} holds {what}. Give a word2vec or GloVe file in the texts' language.")
    return WordVectors(tuple(found), np.array(list(found.values()), dtype=np.float32))


def find_word_vectors(data: Folder) -> Path:
    """The one file of vectors in ``data/word-vectors``."""
    folder = WORD_VECTORS.locate(data)
    names = sorted(f.name for f in folder.iterdir() if f.suffix in _SUFFIXES and not f.name.startswith("."))
    if len(names) != 1:
        problem = (
            f"There are several files of vectors: {listing(names)}." if names else "No vectors were found."
        )
        raise WORD_VECTORS.missing(problem, folder)
    return folder / names[0]


def _damaged(path: Path, problem: str) -> InputError:
    return InputError(f"{path} is not a sound file of word vectors: {problem}. Replace it with a full copy.")


def _from_npz(path: Path, wanted: _Wanted, limits: Limits) -> _Entries:
    arrays = read_npz(path, limits)
    try:
        words, vectors = arrays["words"].astype(str), arrays["vectors"].astype(np.float32)
    except (KeyError, ValueError, TypeError):
        raise _damaged(path, "it needs the plain arrays 'words' and 'vectors'") from None
    if vectors.ndim != 2 or words.shape != vectors.shape[:1]:
        raise _damaged(path, f"its words have the shape {words.shape}, but its vectors {vectors.shape}")
    pairs = zip(words.tolist(), vectors, strict=True)
    return ((word, vector) for word, vector in pairs if wanted is None or word in wanted)


def _from_stream(path: Path, wanted: _Wanted, limits: Limits) -> _Entries:
    with open_single(path) as raw:
        file = BufferedReader(cast(Any, raw), buffer_size=1 << 20)
        start = file.peek()[:4096]
        first, _, rest = start.partition(b"\n")
        header = _HEADER.fullmatch(first.decode("latin-1"))
        if header and (_CONTROL_BYTES.search(rest) or ".bin" in path.suffixes):
            file.readline()
            limits.allow_in_memory(4 * int(header[2]), f"A vector in {path}")
            yield from _from_binary(path, file, int(header[1]), int(header[2]), wanted)
        else:
            encoding = find_encoding(start, UNICODE)
            try:
                yield from _from_text(path, TextIOWrapper(file, encoding), wanted)
            except UnicodeError:
                raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8, or replace it.") from None


def _from_binary(path: Path, file: BufferedReader, count: int, length: int, wanted: _Wanted) -> _Entries:
    """Each entry is a word, a space, little-endian float32 numbers and perhaps a line break."""
    for position in range(count):
        letters = bytearray()
        while (letter := file.read(1)) not in (b" ", b""):
            letters += letter
        numbers = file.read(4 * length)
        if len(numbers) < 4 * length:
            raise _damaged(path, f"it ends after {position:,} of its {count:,} words")
        # word2vec cuts long words at a byte count, sometimes in the middle of a character.
        word = letters.lstrip(b"\n").decode(errors="replace")
        if wanted is None or word in wanted:
            yield word, np.frombuffer(numbers, "<f4")


def _from_text(path: Path, file: IO[str], wanted: _Wanted) -> _Entries:
    lines = (
        (number, line.removeprefix(BOM).strip(" \t\n")) for number, line in enumerate(file, 1) if line.strip()
    )
    if (first := next(lines, None)) is None:
        return
    header = _HEADER.fullmatch(first[1])
    length = int(header[2]) if header else len(_BLANKS.split(first[1])) - 1
    count = 0
    for number, line in lines if header else chain([first], lines):
        count += 1
        fields = _BLANKS.split(line) if "\t" in line or "  " in line else line.split(" ")
        word = " ".join(fields[:-length])  # some of GloVe's words hold spaces
        if not word or (" " in word and _DECIMAL.fullmatch(fields[-length - 1])):
            raise _damaged(path, f"line {number} is not a word and {length or 'its'} numbers")
        if wanted is None or word in wanted:
            try:
                yield word, np.array(fields[-length:], dtype=np.float32)
            except ValueError:
                raise _damaged(path, f"line {number} does not end in {length} plain numbers") from None
    if header and count != int(header[1]):
        raise _damaged(path, f"it announces {int(header[1]):,} words, but has {count:,}")
