"""Self-contained HTML pages: the templates, and figures embedded in them."""

import base64
import io
import warnings
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure

from enoughdata import __version__
from enoughdata._errors import InputError
from enoughdata._files import write_outputs
from enoughdata._printable import printable


def render(template: str, *, package: str = "enoughdata._report", **values: Any) -> str:
    """Fill a template from ``package``'s ``templates`` folder. It may extend ``base.html``."""
    page = _environment(package).get_template(template).render(version=__version__, **values)
    return printable(page, lines=True)


def macros_of(template: str, **values: Any) -> Any:
    """The macros of one of the report's own templates, as attributes that can be called."""
    return _environment("enoughdata._report").get_template(template).make_module(values)


def embed(figure: Figure, kind: str = "svg") -> str:
    """A figure as a ``data:`` address for an ``<img>``. Choose ``"png"`` for one that holds photos."""
    buffer = io.BytesIO()
    # The browser sets the text, so a script that Matplotlib's font lacks still shows. A fixed salt and no
    # date make equal figures equal bytes.
    with rc_context({"svg.hashsalt": "enoughdata", "svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        stamps = ("Date", "Creator", "Format", "Type") if kind == "svg" else ("Software",)
        figure.savefig(buffer, format=kind, dpi=130, metadata=dict.fromkeys(stamps))
    media = "svg+xml" if kind == "svg" else kind
    return f"data:image/{media};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def save_figure(figure: Figure, path: Path) -> list[Path]:
    """Write a figure in the format of the path's suffix, and return what was moved out of its way."""
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"A plot cannot be written as {path.name!r}. End the name with .png, .svg or .pdf.")
    buffer = io.BytesIO()
    figure.savefig(buffer, format=path.suffix.lower().removeprefix("."), dpi=130)
    return write_outputs(path.parent, {path.name: buffer.getvalue()})


@cache
def _environment(package: str) -> Environment:
    return Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("enoughdata._report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
