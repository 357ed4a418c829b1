"""How deeply JSON is nested, found before a parser recurses into it."""

import re

import numpy as np

from enoughdata._reading._limits import Limits

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NO_BRACKET = re.compile(r"[^][{}]++")


def allow_nesting(text: str, what: object, limits: Limits) -> None:
    """Refuse JSON that is nested past the limit on depth."""
    brackets = np.frombuffer(_NO_BRACKET.sub("", _STRING.sub("", text)).encode(), np.uint8)
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    limits.allow_depth(int(steps.cumsum(dtype=np.int32).max(initial=0)), what)
