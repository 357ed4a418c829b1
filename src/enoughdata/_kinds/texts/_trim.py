"""Writing texts without the words and boilerplate that an audit found unrelated."""

from enoughdata._kinds._kind import TrimRequest
from enoughdata._kinds.texts._results import TextResults
from enoughdata._kinds.texts._sentences import unrelated_counts
from enoughdata._kinds.texts._text_files import read_text_files, write_text_files
from enoughdata._reading._folders import is_collection
from enoughdata._reading.table._writing import write_changed
from enoughdata._running._runner import Runner


def trim_texts(request: TrimRequest, results: TextResults, runner: Runner) -> list[str]:
    """The texts need no labels, and need not be the audited ones."""
    path, out, options, findings = request.path, request.out, request.options, results.findings
    filler = findings.filler()
    notes: list[str] = []
    if is_collection(path):
        files, notes = read_text_files(path, options)
        texts = filler.removed_from([file.text for file in files.values()])
        trimmed = {name: files[name]._replace(text=text) for name, text in zip(files, texts, strict=True)}
        write_text_files(trimmed, out, path)
    else:
        column = results.data.text_column
        write_changed(
            path, out, column, lambda old: list(map(_as_cell, old, filler.removed_from(old))), options
        )
    if not filler.terms:
        return [*notes, f"The audit found no unrelated word or phrase, so {out} has the texts whole."]
    notes.append(f"Wrote {out} without {unrelated_counts(findings)}.")
    if findings.cost and findings.cost.hurts:
        notes.append(
            f"In the audit in {request.audit}, the model scored worse without filler. Keep the originals."
        )
    return notes


def _as_cell(whole: str, trimmed: str) -> str:
    """A text keeps its opening where a spreadsheet would take the rest for a formula."""
    if trimmed.startswith(("=", "+", "-", "@")):
        return whole[: whole.index(trimmed[0])] + trimmed
    return trimmed
