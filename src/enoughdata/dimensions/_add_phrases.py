"""Adding phrases that say nothing about the label to texts."""

from collections.abc import Iterable, Sequence

import numpy as np

from enoughdata._checks import need_share
from enoughdata._errors import InputError


def add_phrases(
    texts: Iterable[str], phrases: Iterable[Sequence[str]], *, share: float = 1.0, random_state: int = 0
) -> list[str]:
    """Each text followed by a share of its neutral phrases, drawn at random and kept in their order.

    Parameters
    ----------
    phrases : one list of phrases for each text
        Give every text the same list to add boilerplate.
    share : from 0 to 1
        Where it falls between two counts, it is rounded at random so that it holds on average. With one
        seed, the phrases of a smaller share are among those of a larger.
    """
    need_share(share=share)
    if isinstance(texts, str):
        raise InputError("texts is a single string. Give a list of texts.")
    texts, phrases = list(texts), list(phrases)
    if len(phrases) != len(texts) or any(isinstance(own, str) for own in phrases):
        raise InputError(
            f"phrases must hold one list of phrases for each of the {len(texts):,} texts. "
            "To share one list, pass [phrases] * len(texts)."
        )
    rng = np.random.default_rng(random_state)
    longer = []
    for position, (text, own) in enumerate(zip(texts, phrases, strict=True)):
        if not isinstance(text, str):
            raise InputError(f"Text {position} is {text!r}, not a string. Fill or drop it first.")
        how_many = int(share * len(own) + rng.random())
        chosen = np.sort(rng.permutation(len(own))[:how_many])
        longer.append(" ".join([text, *(own[index] for index in chosen)]))
    return longer
