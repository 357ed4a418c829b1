"""In plain sentences, which columns waste labels, and what dropping them would do."""

from enoughdata._errors import count, listing
from enoughdata._kinds.tables._results import TableResults
from enoughdata.plots._style import metric_label
from enoughdata.report import _numbers as show
from enoughdata.report._gains import as_option, change_of, effect
from enoughdata.report._results import Option

_FEW = 0.25


def options(results: TableResults) -> list[Option]:
    """Dropping the unrelated columns, and keeping only the smallest set that is enough."""
    findings, found = results.findings, []
    cost, smallest, unrelated = findings.cost, findings.smallest, len(findings.named("unrelated"))
    # The cost was measured with a selector, which may drop these too.
    doubtful = sum(findings.evidence[name].recovered is None for name in findings.named("undecided"))
    if cost and unrelated and doubtful <= _FEW * unrelated:
        how = "The command 'enoughdata trim' writes the table without the unrelated columns."
        found.append(as_option(cost, "trim", unrelated, f"Drop {count(unrelated, 'column')}", how))
    elif cost and results.is_gain(change_of(cost)) and not (smallest and results.is_gain(smallest.change)):
        what = f"Train without {count(unrelated + doubtful, 'doubtful column')}"
        how = (
            "Put DropUnrelated before your model. Keep collecting those that are not yet shown to be useless."
        )
        found.append(as_option(cost, "trim", unrelated + doubtful, what, how))
    dropped = sum(option.amount or 0 for option in found)
    if smallest and (kept := len(smallest.columns)) < len(findings.verdicts) - dropped:
        found.append(
            Option(
                action="trim",
                amount=len(findings.verdicts) - kept,
                gain=smallest.change,
                cost=None,
                what=f"Keep only {kept:,} of the {len(findings.verdicts):,} columns",
                how=f"The command 'enoughdata trim --keep {kept}' writes the table without the others.",
            )
        )
    return found


def waste(results: TableResults) -> list[str]:
    """The lead, and then the details."""
    findings = results.findings
    unrelated, cost, total = findings.named("unrelated"), findings.cost, len(findings.verdicts)
    said, smallest = [], findings.smallest
    if unrelated := [name for name in unrelated if name not in findings.harmful(results.sign)]:
        said.append(
            f"You can stop collecting {len(unrelated):,} of your {count(total, 'column')}, which "
            f"{'says' if len(unrelated) == 1 else 'say'} nothing about the target: {listing(unrelated, most=3)}."
        )
    if smallest and len(smallest.columns) < total - len(unrelated):
        currency = results.decision.currency if results.decision else None
        saving = f" That saves {show.money(smallest.saving, currency)} a row." if smallest.saving else ""
        said.append(
            f"For today's model, {count(len(smallest.columns), 'column is', 'columns are')} enough: "
            f"{listing(smallest.columns)}. Keeping no others changes the {metric_label(results.metric)} by "
            f"{show.difference(smallest.change, results.metric)}.{saving}"
        )
    said = said or [f"None of your {count(total, 'column')} is known to be safe to drop."]
    if cost and results.is_loss(change_of(cost)) and findings.identifiers:
        said.append(
            f"The model may be reading the target off {listing(findings.identifiers)}, which inflates every score "
            f"here: without, the {metric_label(results.metric)} changes by "
            f"{show.difference(change_of(cost), results.metric)}."
        )
    elif cost:
        said.append(
            effect(cost, results, "Dropping the columns that show no link to the target", "keep them")
        )
    if findings.kept:
        said.append(
            f"The model scores worse without {listing(findings.kept)}, though no test shows a link to the target."
        )
    if redundant := len(findings.named("redundant")):
        said.append(f"{count(redundant, 'column says', 'columns say')} much the same as others do.")
        if findings.thinning:
            said.append(effect(findings.thinning, results, "Keeping fewer of those", "keep them all"))
    if undecided := len(findings.named("undecided")):
        said.append(f"There are too few rows to judge {count(undecided, 'column')}.")
    return said
