"""A report as text for a terminal."""

import io
import re
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from enoughdata._errors import count
from enoughdata.report._results import Outlook, Results
from enoughdata.report._sentences import answers
from enoughdata.report._view import View

_WIDEST = 100
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def as_text(results: Outlook, view: View | None) -> str:
    """What `print_results` would print into a file."""
    text = io.StringIO()
    print_results(
        results, view, Console(file=text, force_terminal=False, force_jupyter=False, highlight=False)
    )
    return text.getvalue().rstrip()


def print_heading(results: Results[Any, Any], view: View) -> None:
    """Say what was audited, and with which model."""
    data, method, source = results.data, results.method, results.source
    assert method
    assert source
    about = f"{source.name}: {count(data.rows, view.noun)}, {view.inputs(results)}, {data.task}"
    print_lines(
        [
            "",
            about,
            f"Model: {method.model} ({method.fits:,} fits, {method.reused:,} of them from the store)",
            "",
        ]
    )


def print_results(results: Outlook, view: View | None = None, console: Console | None = None) -> None:
    """Print the answers and the warnings. Outside a terminal, each sentence stays on one line."""
    console = console or Console(highlight=False)
    blocks: list[tuple[str, str | None, list[str]]] = [
        (a.question, a.lead, a.details) for a in answers(results, view)
    ]
    if results.warnings:
        blocks.append(("Warnings and notes", None, results.warnings))
    for heading, lead, details in blocks:
        console.print(Text(heading, "bold blue" if lead else "bold yellow"))
        lines = [("", _text(lead, "bold"))] if lead else []
        lines += [("" if lead else "-", _text(detail)) for detail in details]
        if console.is_terminal:
            console.print(Group(*(_indented(*line) for line in lines)), width=min(console.width, _WIDEST))
        else:
            console.out(*(f"{mark:2}{text.plain}" for mark, text in lines), sep="\n")
        console.print()


def print_lines(lines: list[str]) -> None:
    """Print sentences that may hold users' text."""
    print(*(_text(line).plain for line in lines), sep="\n")


def _text(sentence: str, style: str = "") -> Text:
    """Users' text is neither markup nor a terminal's control codes."""
    return Text(_CONTROL.sub(" ", sentence), style)


def _indented(mark: str, text: Text) -> RenderableType:
    grid = Table.grid()
    grid.add_column(width=2)
    grid.add_column(overflow="fold")
    grid.add_row(mark, text)
    return grid
