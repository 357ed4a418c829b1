"""Keeping identifiers and secrets out of the sentences of a report, which gets sent on."""

import os
import re
from collections.abc import Set

from enoughdata._inputs._dataset import Dataset
from enoughdata._printable import without_contact_details
from enoughdata._reading._columns import as_levels, column_type
from enoughdata._reading._identifiers import may_identify

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH|URL|URI|DSN", re.IGNORECASE)
_SHORTEST_SECRET = 6
_QUOTED = re.compile(r"""(?<!\w)(['"])(.+?)\1(?!\w)""")


def private_values(dataset: Dataset) -> set[str]:
    """The texts in the columns that could tell who a row is about. Names of columns and classes are none."""
    values: set[str] = set()
    public: set[str] = set()
    for part in dataset.parts:
        for table in (part.frame, part.others):
            public.update(map(str, table.columns))
            for _, column in table.select_dtypes(exclude=["number", "bool"]).items():
                if column_type(column) != "date" and may_identify(column):
                    values.update(as_levels(column)[1])
        if part.y.dtype.kind in "OU":
            public.update(map(str, part.y.ravel()))
        if part.groups is not None:
            values.update(name for name in part.groups if isinstance(name, str))
    return {value.strip().casefold() for value in values} - {value.casefold() for value in public}


def redacted(sentence: str, private: Set[str]) -> str:
    """A sentence without the ``private`` values that it quotes, contact details, or the values of secret variables.

    They come in through notes on odd cells, and through the error messages of a model.
    """
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET:
            sentence = sentence.replace(value, "…")

    def hidden(quote: re.Match[str]) -> str:
        return "'…'" if quote[2].strip().casefold() in private else quote[0]

    return without_contact_details(_QUOTED.sub(hidden, sentence))
