"""Whether labels that differ only in case are one class."""

import re
from collections.abc import Collection

_LETTERS_OF_AN_ALPHABET = 10
_GENOTYPE = re.compile(r"(?i)(?:([a-z])\1)+")


def case_matters(labels: Collection[str]) -> bool:
    """Whether these distinct labels are the letters of an alphabet, or genotypes such as ``AA``, ``Aa`` and ``aa``."""
    genotypes = [label for label in labels if _GENOTYPE.fullmatch(label)]
    is_alphabet = sum(len(label) == 1 for label in labels) > _LETTERS_OF_AN_ALPHABET
    return is_alphabet or (
        2 * len(genotypes) > len(labels) and not all(g.isupper() or g.islower() for g in genotypes)
    )
