"""Writing a table without the columns that an audit found unrelated."""

from enoughdata._errors import InputError, count, listing
from enoughdata._kinds._kind import TrimRequest
from enoughdata._kinds.tables._results import TableResults
from enoughdata._reading.table import read_table
from enoughdata._reading.table._writing import write_without
from enoughdata._running._runner import Runner


def trim_table(request: TrimRequest, results: TableResults, runner: Runner) -> list[str]:
    """The file need not be the audited one, so long as it has the same inputs."""
    findings, data, out = results.findings, results.data, request.out
    # No value is interpreted here, so none can be ambiguous.
    named = [*findings.verdicts, *data.ignored, *data.roles.values(), data.target]
    table = read_table(request.path, request.options, skip=[name for name in named if name])
    if absent := [name for name in findings.verdicts if name not in table.frame.columns]:
        raise InputError(
            f"The audit in {request.audit} is of another table: {request.path.name} has no {listing(absent)}. "
            "Give the audited file, or audit this one first."
        )
    unrelated = findings.named("unrelated")
    write_without(request.path, out, unrelated, request.options)
    if not unrelated:
        return [*table.notes, f"The audit found no unrelated column, so {out} has them all."]
    return [
        *table.notes,
        f"Wrote {out} without {count(len(unrelated), 'unrelated column')}: {listing(unrelated)}.",
    ]
