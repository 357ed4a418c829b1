"""How to carry an option out: the command that does it, or else the function.

A report gets sent on, so its commands name no path. They run in the report's folder, which remembers the rest. The
terminal adds that folder to them.
"""

from dataclasses import replace

from enoughdata._errors import count
from enoughdata._report.sentences import SUSPECTS_FILE, VERDICT
from enoughdata._results.decision import Action, Option
from enoughdata._results.results import MEASURED, AnyResults

_BEFORE_COMMAND = "run: "
_PROGRAM = "enoughdata"


def is_of_files(results: AnyResults) -> bool:
    """Whether the command line audited files, and so other commands can go on from there."""
    return results.kind != MEASURED and results.source is not None and results.source.reading is not None


def ending_in(sentence: str, command: str) -> str:
    """A sentence such as "To pick them," that leads to a command. Nothing follows that, so that it can be copied."""
    return f"{sentence} {_BEFORE_COMMAND}{_PROGRAM} {command}"


def split_command(how: str) -> tuple[str, tuple[str, ...]]:
    """The reverse of `ending_in`, with the command as words. There are none if the sentence has no command."""
    sentence, found, command = how.rpartition(f"{_BEFORE_COMMAND}{_PROGRAM} ")
    if not found:
        return how, ()
    return sentence + _BEFORE_COMMAND.strip(), tuple(command.split())


def with_how(option: Option, results: AnyResults) -> Option:
    """The option with its ``how``, if it is to label, to pick or to review."""
    match option:
        case Option(action=Action.LABEL, amount=int(amount), how=None):
            return replace(option, how=_how_to_draw(amount, results))
        case Option(action=Action.PICK, amount=int(amount)):
            return replace(option, how=_how_to_pick(amount, results))
        case Option(action=Action.RELABEL):
            return replace(option, how=_how_to_review(results))
    return option


def _how_to_draw(amount: int, results: AnyResults) -> str | None:
    if not is_of_files(results):
        return None
    if not results.pool:
        return ending_in(f"Add the labelled {results.unit}s to your data, and", "audit")
    lead = f"To draw them at random from your {count(results.pool, f'unlabelled {results.unit}')},"
    if results.pool < amount:
        lead = f"You have only {count(results.pool, f'unlabelled {results.unit}')}. To start with those,"
    return ending_in(lead, f"pick --n {min(amount, results.pool)} --random-share 1")


def _how_to_pick(amount: int, results: AnyResults) -> str | None:
    picking = results.picking
    if not (picking and picking.helps and amount <= picking.pool):
        return None
    lead = "Several smaller batches save more than one. To pick them,"
    if is_of_files(results):
        return ending_in(lead, f"pick --n {amount}")
    return f"{lead} use: pick(X, y, pool, {amount}, previous=report)"


def _how_to_review(results: AnyResults) -> str:
    said = f"The suspects are in {SUSPECTS_FILE}, worst first. Judge each yourself: a suggestion is only a guess."
    if not is_of_files(results):
        return said
    return ending_in(f"{said} Write keep, drop or the right label in its column {VERDICT!r}, and", "audit")


def how_to_trim(results: AnyResults, doing: str, transformer: str, keep: int | None = None) -> str:
    """``doing`` is what the command does, such as "write the cropped images". Python has a ``transformer`` for it."""
    if not is_of_files(results):
        return f"Put {transformer} before your model."
    return ending_in(f"To {doing},", "trim" if keep is None else f"trim --keep {keep}")
