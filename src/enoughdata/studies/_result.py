"""``result.json``: the measurements of a study's rows, and the claims judged from them."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from enoughdata import __version__
from enoughdata._errors import InputError
from enoughdata._files import plain
from enoughdata.studies._declaration import Measured, Row, Study, described
from enoughdata.studies._verdicts import LEVEL

FORMAT_VERSION = 1
Record = dict[str, Any]
_VERBS = {
    "holds": ("holds", "hold"),
    "fails": ("fails", "fail"),
    "inconclusive": ("is inconclusive", "are inconclusive"),
}


def row_record(row: Row, scale: str, arrays: Mapping[str, np.ndarray], **facts: Any) -> Record:
    """All that is kept of one row's run."""
    return plain(
        {
            "row": row.name,
            "about": row.about,
            "version": __version__,
            **facts,
            "settings": described(getattr(row, scale)),
            "departures": row.departures(scale),
            "measurements": arrays,
        }
    )


def measured_in(study: Study, scale: str, record: Record) -> Measured:
    """A row's measurements, as claims and figures take them."""
    settings = next(getattr(row, scale) for row in study.rows if row.name == record["row"])
    return Measured(settings, {name: np.array(data, float) for name, data in record["measurements"].items()})


def judged(study: Study, scale: str, records: Sequence[Record]) -> Record:
    """The whole result, with every claim judged in every row that was run."""
    claims = []
    for record in records:
        measured = measured_in(study, scale, record)
        for claim in study.claims:
            evidence = claim.test(measured)
            claims.append(
                {
                    "claim": claim.text,
                    "verdict": evidence.verdict,
                    "measured": str(evidence),
                    "row": record["row"],
                    "source": claim.source,
                    "effect": {"value": evidence.value, "low": evidence.low, "high": evidence.high},
                }
            )
    run = {record["row"] for record in records}
    return plain(
        {
            "format_version": FORMAT_VERSION,
            "study": study.name,
            "scale": scale,
            "paper": study.paper,
            "level": LEVEL,
            "claims": claims,
            "rows_not_run": [row.name for row in study.rows if row.name not in run],
            "rows": records,
        }
    )


def tally(claims: Sequence[Record]) -> str:
    """``3 hold, 1 fails, 2 are inconclusive``."""
    counts = Counter(claim["verdict"] for claim in claims)
    return ", ".join(f"{counts[verdict]} {verb[counts[verdict] != 1]}" for verdict, verb in _VERBS.items())


def earlier_rows(path: Path, study: Study, scale: str) -> dict[str, Record]:
    """The rows in an earlier result that still stand. Anything else at ``path`` is refused, to keep it."""
    if not path.exists():
        return {}
    remedy = "Choose another folder, or move that file away."
    try:
        result = json.loads(path.read_bytes())
        if result["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a later release of enoughdata. {remedy}")
        if (result["study"], result["scale"]) != (study.name, scale):
            raise InputError(f"{path} holds {result['study']} at {result['scale']} scale. {remedy}")
        records = {record["row"]: record for record in result["rows"]}
        return {
            row.name: records[row.name]
            for row in study.rows
            if row.name in records and records[row.name]["settings"] == described(getattr(row, scale))
        }
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{path} is not the result of a study, or cannot be read. {remedy}") from None
