"""Writing texts without the words and boilerplate that an audit found unrelated."""

from pathlib import Path
from typing import Any

from enoughdata._kinds.texts._sentences import unrelated_counts
from enoughdata._kinds.texts._terms import filler_of
from enoughdata._kinds.texts._text_files import read_text_files, write_text_files
from enoughdata._reading._folders import is_collection
from enoughdata._reading.table import ReadOptions
from enoughdata._reading.table._writing import write_changed
from enoughdata.report._gains import hurts


def trim_text(
    path: Path, summary: dict[str, Any], audit: Path, out: Path, reading: dict[str, Any]
) -> list[str]:
    """Return the lines to print. The texts need no labels, and need not be the audited ones.

    The audited ones are read with the audit's options, unless ``reading`` replaces them.
    """
    dimensions, source = summary["dimensions"], summary["source"] or {}
    inherited = source["reading"] if source.get("name") == path.name else None
    options, filler = ReadOptions(**((inherited or {}) | reading)), filler_of(dimensions)
    notes: list[str] = []
    if is_collection(path):
        files, notes = read_text_files(path, options)
        texts = filler.removed_from([file.text for file in files.values()])
        trimmed = {name: files[name]._replace(text=text) for name, text in zip(files, texts, strict=True)}
        write_text_files(trimmed, out, path)
    else:
        column = summary["data"]["text_column"]
        write_changed(
            path, out, column, lambda old: list(map(_as_cell, old, filler.removed_from(old))), options
        )
    if not filler.terms:
        return [*notes, f"The audit found no unrelated word or phrase, so {out} has the texts whole."]
    notes.append(f"Wrote {out} without {unrelated_counts(dimensions)}.")
    if dimensions["cost"] and hurts(dimensions["cost"]):
        notes.append(f"In the audit in {audit}, the model scored worse without filler. Keep the originals.")
    return notes


def _as_cell(whole: str, trimmed: str) -> str:
    """A text keeps its opening where a spreadsheet would take the rest for a formula."""
    if trimmed.startswith(("=", "+", "-", "@")):
        return whole[: whole.index(trimmed[0])] + trimmed
    return trimmed
