"""Made-up reviews whose useful words are known."""

import numpy as np

GOOD = ["great", "superb", "lovely", "moving", "witty", "fresh", "charming", "gripping"]
BAD = ["dull", "awful", "tired", "clumsy", "bland", "tedious", "shallow", "crude"]
FILLER = ["the", "a", "of", "it", "this", "film", "was", "and"]
FOOTER = "Sent from my phone, please excuse the typos."


def reviews(rows, seed=0, negated=0.0, negation="not", footer=0.0):
    """Texts and 0/1 labels. One word gives the label, but after ``negation`` it gives the other."""
    rng = np.random.default_rng(seed)
    labels, texts = rng.integers(2, size=rows), []
    for label in labels:
        flipped = rng.random() < negated
        cue = f"{negation} " * flipped + rng.choice(GOOD if label != flipped else BAD)
        words = [*rng.choice(FILLER, rng.integers(2, 9)), f"title{rng.integers(10 * rows)}", cue]
        texts.append(" ".join(rng.permutation(words)) + "." + f" {FOOTER}" * (rng.random() < footer))
    return texts, labels
