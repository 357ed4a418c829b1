"""Train a language model of characters on one text file, and print its loss on another, in nats a character.

    python train.py TRAIN TEST

It is an n-gram model with Witten-Bell smoothing, so it needs no seed. It knows nothing of enoughdata.
"""

import math
import sys
from collections import Counter, defaultdict
from pathlib import Path

CONTEXT = 4


def steps(path):
    """Each byte of each line, with those before it."""
    for line in Path(path).read_bytes().splitlines():
        padded = b"\n" * CONTEXT + line + b"\n"
        for end in range(CONTEXT, len(padded)):
            yield padded[end - CONTEXT : end], padded[end]


def train(path):
    """What followed each context, and how often."""
    followers = defaultdict(Counter)
    for (context, byte), times in Counter(steps(path)).items():
        for start in range(CONTEXT + 1):
            followers[context[start:]][byte] += times
    return followers


def probability(followers, context, byte):
    """Each longer context refines the guess, and counts for less the more varied its followers are."""
    guess = 1 / 256
    for start in reversed(range(CONTEXT + 1)):
        if seen := followers.get(context[start:]):
            guess = (seen[byte] + len(seen) * guess) / (seen.total() + len(seen))
    return guess


if __name__ == "__main__":
    model, tested = train(sys.argv[1]), Counter(steps(sys.argv[2]))
    loss = (
        -sum(times * math.log(probability(model, *step)) for step, times in tested.items()) / tested.total()
    )
    print(f"loss: {loss:.5f}")
