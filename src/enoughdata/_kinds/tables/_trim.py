"""Writing a table without the columns that an audit found unrelated."""

from pathlib import Path
from typing import Any

from enoughdata._errors import InputError, listing
from enoughdata._reading.table import ReadOptions, read_table
from enoughdata._reading.table._writing import write_without
from enoughdata.report._numbers import count


def trim_table(
    path: Path, summary: dict[str, Any], audit: Path, out: Path, reading: dict[str, Any]
) -> list[str]:
    """Return the lines to print.

    The file need not be the audited one, so long as it has the same inputs. The audited one is read with the
    audit's options, unless ``reading`` replaces them.
    """
    verdicts, source = summary["dimensions"]["verdicts"], summary["source"] or {}
    inherited = source["reading"] if source.get("name") == path.name else None
    options = ReadOptions(**((inherited or {}) | reading))
    # No value is interpreted here, so none can be ambiguous.
    named = [
        *verdicts,
        *summary["data"]["ignored"],
        *summary["data"]["roles"].values(),
        summary["data"]["target"],
    ]
    table = read_table(path, options, skip=[name for name in named if name])
    if absent := [name for name in verdicts if name not in table.frame.columns]:
        raise InputError(
            f"The audit in {audit} is of another table: {path.name} has no {listing(absent)}. "
            "Give the audited file, or audit this one first."
        )
    unrelated = [name for name, verdict in verdicts.items() if verdict == "unrelated"]
    write_without(path, out, unrelated, options)
    if not unrelated:
        return [*table.notes, f"The audit found no unrelated column, so {out} has them all."]
    dropped = count(len(unrelated), "unrelated column")
    return [*table.notes, f"Wrote {out} without {dropped}: {listing(unrelated)}."]
