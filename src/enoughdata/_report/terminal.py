"""A report as text for a terminal: the decision first, and all of it on one screen."""

import io
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from enoughdata._errors import count
from enoughdata._plots.style import metric_label
from enoughdata._printable import printable
from enoughdata._report import numbers as show
from enoughdata._report import sentences as say
from enoughdata._report.results import Decision, Outlook, Results
from enoughdata._report.sentences import label_lines, law_that_applies, price
from enoughdata._report.view import View

_WIDEST = 100


def as_text(results: Outlook, view: View | None) -> str:
    """What `print_results` would print into a file."""
    text = io.StringIO()
    print_results(
        results, view, Console(file=text, force_terminal=False, force_jupyter=False, highlight=False)
    )
    return text.getvalue().rstrip()


def print_results(results: Outlook, view: View | None = None, console: Console | None = None) -> None:
    """Outside a terminal, each sentence stays on one line."""
    console, decision, noun = (
        console or Console(highlight=False),
        results.decision,
        view.noun if view else "example",
    )
    assert decision is not None
    if not console.is_terminal:
        console.width = 2 * _WIDEST

    def write(*sentences: str, style: str = "", indent: int = 2) -> None:
        for text in (_text(sentence, style) for sentence in sentences):
            if console.is_terminal:
                console.print(
                    Padding(text, (0, 0, 0, indent), expand=False), width=min(console.width, _WIDEST)
                )
            else:
                console.out(" " * indent + text.plain)

    write(decision.sentence, style="bold", indent=0)
    write(*results.alarms, style="yellow", indent=0)
    if decision.options:
        console.print()
        table = Padding(
            _table(decision, results.metric, view.bought if view else "label"), (0, 0, 0, 2), expand=False
        )
        console.print(table, width=min(console.width, _WIDEST) if console.is_terminal else None, crop=False)
    console.print()
    write(*([say.score_now(results, noun)] if results.beats_guessing else []), *say.outlook(results, noun))
    if view and isinstance(results, Results):
        write(*view.remarks(results))
        write(*([] if results.forecast else say.rivals(results)))
        write(*law_that_applies(results), *(view.waste(results)[:1] if results.dimensions else []))
        write(*label_lines(results, noun))
    write(*(option.how for option in decision.options if option.how and decision.sentence.count(option.what)))
    write(say.legend(results), style="dim")
    if others := results.other_warnings:
        console.print()
        write("Warnings and notes", style="bold yellow", indent=0)
        write(*(f"- {warning}" for warning in others), indent=0)
    console.print()


def source_lines(results: Results[Any, Any], view: View) -> list[str]:
    """What was audited, and with which model."""
    if not (source := results.source) or not (method := results.method):
        return []
    return [
        f"{source.name}: {count(results.data.rows, view.noun)}, {view.inputs(results)}, {results.data.task}",
        f"Model: {method.model} ({method.fits:,} fits, {method.reused:,} of them from the store)",
    ]


def print_lines(lines: list[str]) -> None:
    """Print sentences that may hold users' text."""
    print(*(_text(line).plain for line in lines), sep="\n")


def _table(decision: Decision, metric: str, bought: str) -> Table:
    table = Table(box=None, pad_edge=False, header_style="underline")
    for heading in ("Option", f"Change in {metric_label(metric)}", "Cost"):
        table.add_column(_text(heading), overflow="fold")
    for option in decision.options:
        cells = option.what, show.difference(option.gain, metric), price(option, decision, bought)
        table.add_row(*map(_text, cells))
    return table


def _text(sentence: str, style: str = "") -> Text:
    """Users' text is neither markup nor a terminal's control codes."""
    return Text(printable(sentence), style)
