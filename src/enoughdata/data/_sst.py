"""The Stanford Sentiment Treebank: sentences with a label on every phrase."""

import re
from dataclasses import dataclass
from itertools import accumulate
from pathlib import PurePosixPath

from enoughdata._errors import InputError
from enoughdata._reading._encodings import BOM, UNICODE, find_encoding
from enoughdata._reading._folders import list_files
from enoughdata._reading._limits import USUAL, Limits, PastLimit
from enoughdata.data._sources import SST, Folder

# Only ASCII white space separates: a few words of the treebank, such as "8 1\/2", hold a no-break space.
_TOKEN = re.compile(r"[()]|[^() \t\r]+")
_LABELS = frozenset("01234")


@dataclass(frozen=True)
class Sentence:
    """A sentence, labelled from 0 (very negative) to 4 (very positive); 2 is neutral.

    ``phrases`` has the text and label of every smaller phrase down to single words, inner ones first.
    """

    text: str
    label: int
    phrases: tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class Treebank:
    """The sentences of the three official splits."""

    train: tuple[Sentence, ...]
    dev: tuple[Sentence, ...]
    test: tuple[Sentence, ...]

    def __repr__(self) -> str:
        return f"<Treebank of {len(self.train):,} + {len(self.dev):,} + {len(self.test):,} sentences>"


def load_sst(data: Folder = None, *, limits: Limits = USUAL) -> Treebank:
    """The treebank (Socher et al.) from ``data/sst``; without ``data`` it is downloaded once."""
    folder = SST.locate(data)
    files = {PurePosixPath(name).name: member for name, member in list_files(folder, limits).items()}
    splits = []
    for name in ("train.txt", "dev.txt", "test.txt"):
        if name not in files:
            raise SST.missing(f"trees/{name} is missing.", folder)
        content = files[name].read_bytes()
        try:
            text = content.decode(find_encoding(content, UNICODE))
            splits.append(parse_trees(text.removeprefix(BOM), limits, f"trees/{name}"))
        except PastLimit:
            raise
        except UnicodeDecodeError:
            raise SST.missing(f"trees/{name} is not UTF-8 text, as the original is.", folder) from None
        except InputError as error:
            raise SST.missing(f"trees/{name} is damaged: {error}", folder) from None
    return Treebank(*splits)


def parse_trees(text: str, limits: Limits = USUAL, name: str = "the text") -> tuple[Sentence, ...]:
    """One sentence for each line of the form ``(3 (2 a) (3 treat))``. Blank lines are skipped."""
    sentences = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text), start=1):
        if line.strip():
            # Each level repeats the words below it, so a deep tree takes memory by the square of its length.
            depth = max(accumulate(1 if mark == "(" else -1 for mark in re.findall("[()]", line)), default=0)
            limits.allow_depth(depth, f"The tree on line {number} of {name}")
            if (sentence := _parse(line)) is None:
                raise InputError(f"line {number} is not one tree with labels from 0 to 4: {line[:40]!r}.")
            sentences.append(sentence)
    if not sentences:
        raise InputError("it holds no trees.")
    return tuple(sentences)


def _parse(line: str) -> Sentence | None:
    words: list[str] = []
    unclosed: list[tuple[int, int]] = []  # each phrase's label and first word
    phrases: list[tuple[str, int]] = []
    tokens = iter(_TOKEN.findall(line))
    for token in tokens:
        if token == "(" and (label := next(tokens, "")) in _LABELS:
            unclosed.append((int(label), len(words)))
        elif token == "(" or not unclosed:
            return None
        elif token != ")":
            words.append(token)
        else:
            sentiment, start = unclosed.pop()
            phrases.append((" ".join(words[start:]), sentiment))
            if not unclosed:
                whole = bool(words) and next(tokens, None) is None
                return Sentence(*phrases[-1], tuple(phrases[:-1])) if whole else None
    return None
