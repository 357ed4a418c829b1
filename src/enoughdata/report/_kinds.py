"""What a report shows differently for tables, images and texts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Summary = Mapping[str, Any]
Drawing = Callable[["Axes"], "Axes"]

KINDS = ("table", "images", "text")


@dataclass(frozen=True)
class View:
    """Each kind has a module of its name with a ``VIEW``, and a template of its name that extends ``audit.html``.

    Attributes
    ----------
    noun
        What one example is called.
    inputs
        A phrase for the title, such as "14 input columns".
    waste
        The third answer: its lead, and then its details.
    drawings
        The plots of the kind's section by name, for the template's ``figure`` macro.
    values
        Whatever else the template needs.
    """

    noun: str
    inputs: Callable[[Summary], str]
    waste: Callable[[Summary], list[str]]
    drawings: Callable[[Summary], dict[str, Drawing]]
    values: Callable[[Summary], dict[str, Any]]


def kind_of(summary: Summary) -> str:
    """A report that names no kind is of a table."""
    return summary.get("kind", "table")


def view_of(summary: Summary) -> View:
    """How to show this summary."""
    folder = {"table": "tables", "images": "images", "text": "texts"}[kind_of(summary)]
    return import_module(f"enoughdata._kinds.{folder}._view").VIEW
