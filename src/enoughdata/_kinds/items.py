"""Examples one by one, with a label or without: as a model takes them, as points, and as a person sees them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from enoughdata._arrays import count_rows
from enoughdata._data.dataset import Dataset
from enoughdata._data.request import FileRequest, Request
from enoughdata._errors import InputError
from enoughdata._io.columns import matches
from enoughdata._printable import without_contact_details
from enoughdata._running.runner import Runner


class Items(ABC):
    """Nothing is decoded or converted until it is asked for, by its position."""

    field_name: ClassVar[str | None] = None  # What Label Studio calls one, if it is a single thing.

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    def is_encoded(self) -> bool:
        """Whether `inputs` runs a pretrained encoder, which is slow, and worth storing."""
        return False

    @property
    def is_light(self) -> bool:
        """Whether a model gets through a hundred thousand in seconds."""
        return not self.is_encoded

    @abstractmethod
    def inputs(self, rows: np.ndarray, runner: Runner) -> Any:
        """What the model takes."""

    @abstractmethod
    def fingerprints(self, rows: np.ndarray) -> list[Any]:
        """Values that copies share."""

    @abstractmethod
    def vectorizer(self, X: Any, y: np.ndarray, family: str) -> Callable[[Any], Any]:
        """What turns `inputs` into a matrix in which like examples lie close, learned from ``X`` and ``y``."""

    def name(self, row: int) -> str | None:
        """The name of an example's file."""
        return None

    def path(self, row: int) -> Path | None:
        """Where an image is, if it is a file of its own on disk."""
        return None

    def texts(self, rows: np.ndarray) -> list[str]:
        """The examples in words."""
        return [""] * len(rows)

    def quotes(self, rows: np.ndarray) -> list[str]:
        """The examples in words, for a report that gets sent on: without what could identify a person."""
        return list(map(without_contact_details, self.texts(rows)))

    def picture(self, row: int) -> str | None:
        """A thumbnail, as a JPEG file in Base64."""
        return None

    def as_file(self, row: int) -> tuple[str, bytes]:
        """The suffix and the content of a file that holds the example."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Pool:
    """Unlabelled examples.

    Attributes
    ----------
    rows
        Each item's position in what the user gave.
    path, is_table
        The file or folder that holds them, and whether ``rows`` are those of a table file.
    column
        The table's column of texts, or of the images' paths.
    """

    items: Items
    rows: np.ndarray
    groups: Any = None
    path: Path | None = None
    is_table: bool = False
    column: str | None = None
    notes: list[str] = field(default_factory=list)


def given_pool(request: Request) -> tuple[Any, list[str]]:
    """The pool that was given apart, and notes on its reading. A file is typed together with the labelled one."""
    if isinstance(request, FileRequest):
        (_, frame), notes = request.read_beside(request.pool)
        return frame, [note for note in notes if request.pool and request.pool.name in note]
    check_filled(request.pool)
    return request.pool, []


def check_filled(pool: Any) -> None:
    """Refuse a pool that holds no examples."""
    if not (hasattr(pool, "__len__") and getattr(pool, "shape", True)):
        raise InputError(f"pool needs examples in the form of X, but is {pool!r:.60}.")
    if not count_rows(pool):
        raise InputError("The pool is empty. Give it unlabelled examples, in the form of X.")


def groups_of(table: Any, dataset: Dataset, request: Request) -> Any:
    """The groups of a pool that was given apart, if they are known."""
    if not isinstance(request, FileRequest) and request.pool_groups is not None:
        if np.shape(request.pool_groups) != (count_rows(table),):
            raise InputError(
                f"pool_groups needs one value for each of the pool's {count_rows(table):,} rows."
            )
        return request.pool_groups
    keys = {str(key): key for key in getattr(table, "columns", ())}
    fits = matches(dataset.columns["groups"], keys) if "groups" in dataset.columns else []
    return table[keys[fits[0]]] if fits else None
