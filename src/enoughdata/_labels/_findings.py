"""Suspicions as a report holds them, and as a table."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from enoughdata._batches import safe_csv
from enoughdata._kinds._experiment import Experiment
from enoughdata._labels._suspects import Suspicion
from enoughdata._reading._identifiers import identifiers_in, names_units
from enoughdata._reading.table._joint import spelled
from enoughdata.report._label_results import Confusion, LabelFindings, Suspect
from enoughdata.report._label_sentences import SHOWN_SUSPECTS

_MOST_PAIRS = 5
_MOST_CHARACTERS = 300
_MOST_IDENTIFIERS = 3

Identifiers = Mapping[str, Sequence[str]]  # By column, a value for each suspect.


def findings_of(found: Suspicion, whole: Experiment, places: np.ndarray) -> LabelFindings:
    """``places`` gives the position of each of ``found.rows`` among the training rows of the unprepared ``whole``."""
    items, train, flagged = whole.analysis.items(whole), whole.dataset.train, found.flagged
    suggested, confused = found.suggested[flagged], []
    if (codes := whole.task.strata(train.y)) is not None:
        suggested = whole.task.classes_of(suggested)
        confused = _confusions(found, codes[places], whole.task.class_names)
    worst = places[flagged]
    columns = (train.rows[worst], train.y[worst], suggested, found.chance[flagged])
    suspects = [
        Suspect(row, given, other, chance, file=items.name(place), text=_shortened(text))
        for place, text, row, given, other, chance in zip(
            worst.tolist(), items.quotes(worst), *(column.tolist() for column in columns), strict=True
        )
    ]
    if (lines := whole.dataset.lines) is not None:
        suspects = [replace(suspect, line=int(lines[suspect.row])) for suspect in suspects]
    for rank, place in enumerate(worst[:SHOWN_SUSPECTS].tolist()):
        suspects[rank] = replace(suspects[rank], picture=items.picture(place))
    return LabelFindings(
        checked=len(places),
        share=found.noise.share,
        overlap=found.noise.overlap,
        suspects=suspects,
        confused=confused,
    )


def _confusions(found: Suspicion, given: np.ndarray, names: list[str]) -> list[Confusion]:
    predicted = found.predicted.argmax(axis=1)

    def pairs(rows: np.ndarray) -> Counter[tuple[int, ...]]:
        both = np.sort(np.column_stack([given[rows], predicted[rows]]), axis=1)
        return Counter(map(tuple, both[both[:, 0] != both[:, 1]].tolist()))

    suspects = pairs(found.flagged)
    return [
        Confusion(names[pair[0]], names[pair[1]], mistakes, suspects[pair])
        for pair, mistakes in pairs(np.arange(len(given))).most_common(_MOST_PAIRS)
    ]


def _shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}…"


def identifiers_of(findings: LabelFindings, whole: Experiment) -> Identifiers:
    """The suspects' values in the columns that name rows, be they inputs or not. No report may hold these."""
    train = whole.dataset.train
    is_table = whole.analysis.items(whole).field_name is None
    table = train.all_columns() if is_table else train.others.reset_index(drop=True)
    unique = identifiers_in(table)
    names = [name for name in table if name in unique or names_units(name)]
    names.sort(key=lambda name: (name not in unique, not names_units(name)))
    places = np.searchsorted(train.rows, [suspect.row for suspect in findings.suspects])
    return {
        str(name): ["" if pd.isna(value) else spelled(value) for value in table[name].iloc[places].tolist()]
        for name in names[:_MOST_IDENTIFIERS]
    }


def as_table(findings: LabelFindings) -> pd.DataFrame:
    """The suspects, with the names of their files and their lines in a table file, if they have any."""
    columns = ["row", "given", "suggested", "confidence"]
    for name in ("file", "line"):
        if any(getattr(suspect, name) for suspect in findings.suspects):
            columns.append(name)
    table = pd.DataFrame([vars(suspect) for suspect in findings.suspects], columns=columns)
    return table.astype({"row": int, "confidence": float})


def as_csv(findings: LabelFindings, identifiers: Identifiers) -> str:
    """The content of ``suspects.csv``, which also shows each example that can be put in words."""
    table = as_table(findings).round({"confidence": 3})
    for name, values in identifiers.items():
        table[f"{name} (yours)" if name in (*table, "example") else name] = values
    if any(suspect.text for suspect in findings.suspects):
        table["example"] = [suspect.text for suspect in findings.suspects]
    return safe_csv(table.to_dict("list"))
