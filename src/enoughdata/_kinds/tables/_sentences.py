"""In plain sentences, which columns waste labels, and what dropping them would do."""

from enoughdata._errors import count, listing
from enoughdata._kinds.tables._results import TableResults
from enoughdata.plots._style import metric_label
from enoughdata.report import _numbers as show
from enoughdata.report._gains import as_option, change_of, effect
from enoughdata.report._results import Option


def options(results: TableResults) -> list[Option]:
    """Dropping the unrelated columns, and keeping only the smallest set that is enough."""
    findings, found = results.findings, []
    cost, smallest, unrelated = findings.cost, findings.smallest, len(findings.named("unrelated"))
    if cost and unrelated:
        how = "'enoughdata trim' writes the table without the unrelated columns."
        found.append(as_option(cost, "trim", unrelated, f"Drop {count(unrelated, 'column')}", how))
    if smallest and (kept := len(smallest.columns)) < len(findings.verdicts) - (unrelated if found else 0):
        found.append(
            Option(
                action="trim",
                amount=len(findings.verdicts) - kept,
                gain=smallest.change,
                cost=None,
                what=f"Keep only {kept:,} of the {len(findings.verdicts):,} columns",
                how=f"'enoughdata trim --keep {kept}' writes the table with only those.",
            )
        )
    return found


def waste(results: TableResults) -> list[str]:
    """The lead, and then the details."""
    findings = results.findings
    unrelated, cost, total = findings.named("unrelated"), findings.cost, len(findings.verdicts)
    if unrelated and not (cost and results.is_loss(change_of(cost))):
        said = [
            f"You can stop collecting {len(unrelated):,} of your {count(total, 'column')}, which "
            f"{'says' if len(unrelated) == 1 else 'say'} nothing about the target: {listing(unrelated, most=3)}."
        ]
    else:
        said = [f"None of your {count(total, 'column')} is shown to be useless."]
    if cost:
        said.append(
            effect(cost, results, "Dropping the columns that show no link to the target", "keep them")
        )
    if cost and results.is_loss(change_of(cost)) and findings.identifiers:
        said.append(
            f"The model may be reading the target off {listing(findings.identifiers)}, which inflates every score here."
        )
    if findings.kept:
        said.append(
            f"The model scores worse without {listing(findings.kept)}, though no test links them to the target."
        )
    if (smallest := findings.smallest) and len(smallest.columns) < total:
        saving = f" That saves {show.money(smallest.saving, None)} a row." if smallest.saving else ""
        said.append(
            f"{count(len(smallest.columns), 'column is', 'columns are')} enough: "
            f"{listing(smallest.columns)}. Keeping only "
            f"those changes the {metric_label(results.metric)} by "
            f"{show.difference(smallest.change, results.metric)}.{saving}"
        )
    if redundant := len(findings.named("redundant")):
        said.append(f"{count(redundant, 'column says', 'columns say')} much the same as others do.")
        if findings.thinning:
            said.append(effect(findings.thinning, results, "Keeping fewer of those", "keep them all"))
    if undecided := len(findings.named("undecided")):
        said.append(f"There are too few rows to judge {count(undecided, 'column')}.")
    return said
