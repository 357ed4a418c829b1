"""The score in what a training script prints or writes."""

import ast
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

from enoughdata._errors import InputError, listing, remedy, suggest
from enoughdata._scores._metric import score_names

_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf)"
_BARE = re.compile(rf"(?:tensor\(|np\.float\d+\()?({_NUMBER})(?: ?(%)|(?:, \w+=.*)?\))?", re.I)
_NAMED = re.compile(
    rf"([a-z](?:[\w/@.()-]|(?<=\d):(?=[\d.]+[ :=]))*)(?:\s*[:=]\s*|\s+)({_NUMBER})(?!\w|[.,/]\d) ?(%?)", re.I
)


def read_score(output: str, metric: str | None, key: str | None = None) -> float:
    """A bare number; or, of JSON or of pairs such as ``mAP: 0.61``, the one that ``key`` or the ``metric`` names."""
    output = output.strip()
    if bare := _BARE.fullmatch(output):
        return float(bare[1]) / (100 if bare[2] else 1)
    if (document := _parsed(output)) is not None:
        values = dict(_numbers(document))
    else:
        pairs = _NAMED.findall(output.rpartition("\n")[2])
        values = {name: float(number) / (100 if percent else 1) for name, number, percent in pairs}
    return chosen(values, metric, key, output, is_structured=document is not None)


def chosen(
    values: Mapping[str, float], metric: str | None, key: str | None, output: str, *, is_structured: bool
) -> float:
    """The score among named numbers. The only number of a sentence, such as ``Epoch 3 done``, is not taken for it."""
    if key is not None and values:
        if key not in values:
            raise InputError(f"The output has no number called {key!r}. {suggest(key, values)}")
        return values[key]
    fits = score_names(values, metric) or (list(values) if is_structured else [])
    if len(fits) == 1:
        return values[fits[0]]
    if fits:
        advice = remedy(cli="Name it with --score-key.", python="Return that one alone.")
        raise InputError(f"The score could be {listing(fits, most=8)}. {advice}")
    raise InputError(
        f"There is no score in {output[-100:]!r}. "
        + remedy(
            cli="Print a number or JSON as the last line, write it to the file {score}, or give --score-key.",
            python="Return a number, or a dictionary with the metric's name.",
        )
    )


def _parsed(text: str) -> dict[Any, Any] | None:
    """An object as JSON or Python prints it."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            document = parse(re.sub(r"np\.float\d+(?=\()|tensor(?=\()", "", text))
            document = document[0] if isinstance(document, list) and len(document) == 1 else document
            return document if isinstance(document, dict) else None
    return None


def _numbers(document: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    """Nested keys are joined by dots."""
    for name, value in document.items():
        if isinstance(value, dict):
            yield from _numbers(value, f"{prefix}{name}.")
        elif isinstance(value, Real) and not isinstance(value, bool):
            yield f"{prefix}{name}", float(value)
