"""Writing a data set without what an audit found to be waste."""

from pathlib import Path
from typing import Any

from enoughdata._audit._report import open_results
from enoughdata._errors import InputError
from enoughdata._files import check_new_place
from enoughdata._kinds._kind import TrimRequest, kind_named
from enoughdata._reading.table import ReadOptions
from enoughdata._running._runner import Runner


def trim_files(
    path: Path, audit: Path, out: Path, reading: dict[str, Any], runner: Runner, keep: int | None = None
) -> list[str]:
    """Return the lines to print. The audit says what kind of data ``path`` holds.

    The audited file itself is read with the audit's options, unless ``reading`` replaces them.
    """
    results = open_results(audit)
    if results.dimensions is None:
        raise InputError(
            f"The audit in {audit} did not judge the inputs, so there is nothing to trim by. Run it again "
            "without --only, or see its warnings."
        )
    if keep is not None and results.kind != "table":
        raise InputError(
            f"--keep is for tables, and the audit in {audit} is of {results.kind}. Leave it out."
        )
    if results.source and results.source.name in (path.name, path.resolve().name):
        reading = (results.source.reading or {}) | reading
    check_new_place(out, path)
    return kind_named(results.kind).trim(
        TrimRequest(path, audit, out, ReadOptions(**reading), keep), results, runner
    )
