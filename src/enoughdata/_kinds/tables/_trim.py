"""Writing a table without the columns that an audit found unrelated, or with only its best few."""

from enoughdata._errors import InputError, count, listing, option
from enoughdata._kinds._kind import TrimRequest
from enoughdata._kinds.tables._results import TableResults
from enoughdata._reading._names import spelled_like
from enoughdata._reading.table import read_table
from enoughdata._reading.table._vectors import whole_of
from enoughdata._reading.table._writing import write_without
from enoughdata._running._runner import Runner
from enoughdata.plots._style import metric_label
from enoughdata.report._numbers import difference


def trim_table(request: TrimRequest, results: TableResults, runner: Runner) -> list[str]:
    """The file need not be the audited one, so long as it has the same inputs."""
    findings, data, out = results.findings, results.data, request.out
    # No value is interpreted here, so none can be ambiguous.
    named = [*findings.verdicts, *data.ignored, *data.roles.values(), data.target]
    table = read_table(request.path, request.options, skip=[name for name in named if name])
    columns = spelled_like(list(table.frame), list(findings.verdicts))
    if absent := [name for name in findings.verdicts if name not in columns]:
        raise InputError(
            f"The audit in {request.audit} is of another table: {request.path.name} has no {listing(absent)}. "
            "Give the audited file, or audit this one first."
        )
    dropped, said = (
        _unrelated(request, results) if request.keep is None else _all_but(request.keep, request, results)
    )
    own_names = spelled_like(table.names, list(findings.verdicts))
    parts = [name for name in findings.verdicts if name not in own_names]
    if needed := {whole_of(name) for name in parts if name not in dropped} & set(map(whole_of, dropped)):
        said.append(f"Lists of numbers are kept or dropped whole, so all of {listing(sorted(needed))} stays.")
    whole = {whole_of(name) if name in parts else name for name in dropped}
    write_without(request.path, out, whole - needed, request.options)
    return [*table.notes, *said]


def _unrelated(request: TrimRequest, results: TableResults) -> tuple[list[str], list[str]]:
    """The columns to drop, and what to say. A report of release 0.1 calls columns unrelated even if they are needed."""
    findings, out = results.findings, request.out
    kept = [*findings.kept, *findings.harmful(results.sign)]
    dropped = [name for name in findings.named("unrelated") if name not in kept]
    if dropped:
        said = [f"Wrote {out} without {count(len(dropped), 'unrelated column')}: {listing(dropped)}."]
    else:
        said = [
            f"The audit found no {'column safe to drop' if kept else 'unrelated column'}, so {out} has them all."
        ]
    if kept:
        said.append(
            f"Kept {count(len(kept), 'column')} that no test links to the target, because the model scored worse "
            f"without: {listing(kept, most=20)}."
        )
    return dropped, said


def _all_but(keep: int, request: TrimRequest, results: TableResults) -> tuple[list[str], list[str]]:
    """The same, for keeping the first columns of the ranking."""
    ranking, smallest = results.findings.ranking, results.findings.smallest
    if not ranking:
        raise InputError(
            f"The audit in {request.audit} has no ranking of the columns, which {option('keep')} needs. "
            "Run the audit again."
        )
    if not 1 <= keep <= len(ranking):
        raise InputError(
            f"{option('keep')} must be from 1 to {len(ranking):,}, the number of inputs, but is {keep}."
        )
    kept = listing(ranking[:keep], most=20)
    said = [f"Wrote {request.out} with {keep:,} of the {count(len(ranking), 'input')}: {kept}."]
    if smallest and keep < len(ranking):
        for step in smallest.steps:
            if step.count == keep:
                change = difference(step.change, results.metric)
                said.append(
                    f"In the audit, keeping so many changed the {metric_label(results.metric)} by {change}."
                )
        if keep < len(smallest.columns):
            said.append(f"That is too few: the audit found that the model needs {len(smallest.columns):,}.")
    return ranking[keep:], said
