"""Which annotation belongs to which image, when their folders differ and file names come more than once."""

from collections import Counter
from collections.abc import Sequence

_Key = tuple[str, frozenset[str]]


def match(images: Sequence[str], annotations: Sequence[str]) -> list[int | None]:
    """For each image's path, the position of the one annotation that can be meant, or None.

    Paths come without suffixes. Only the folders that both sides know count, so ``Images/cat/1`` has
    ``labels/cat/1``. An annotation that lacks some of those folders fits too, if nothing else has its name.
    """
    shared = _folders(images) & _folders(annotations)

    def key(path: str) -> _Key:
        *folders, stem = path.split("/")
        return stem, frozenset(shared.intersection(folders))

    wanted, offered = list(map(key, images)), list(map(key, annotations))
    by_path, by_key = _pairs(images, annotations), _pairs(wanted, offered)
    by_stem = _pairs([stem for stem, _ in wanted], [stem for stem, _ in offered])
    loose = {row: other for row, other in by_stem.items() if offered[other][1] <= wanted[row][1]}
    found = loose | by_key | by_path
    return [found.get(row) for row in range(len(images))]


def _folders(paths: Sequence[str]) -> set[str]:
    return {folder for path in paths for folder in path.split("/")[:-1]}


def _pairs(left: Sequence[object], right: Sequence[object]) -> dict[int, int]:
    """The positions of the items that come exactly once on each side."""
    on_left, on_right = Counter(left), Counter(right)
    positions = {item: position for position, item in enumerate(right) if on_right[item] == 1}
    return {row: positions[item] for row, item in enumerate(left) if on_left[item] == 1 and item in positions}
