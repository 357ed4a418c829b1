"""How much of the AUTC that neutral phrases cost a mean-embedding model does DropFiller win back?

    python benchmarks/text.py DATA [--split dev|test] [--repeats 10] [--jobs -1] [--store DIR]

DATA holds sst/ and word-vectors/. The model and the sizes are those of the sst2 study at laptop scale.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import sparse, stats
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import enoughdata as ed
from enoughdata.data import load_sst, read_word_vectors
from enoughdata.data._texts import find_word_vectors
from enoughdata.dimensions import add_phrases
from enoughdata.networks import MLPClassifier, Protocol
from enoughdata.studies._foes.sst2 import NEUTRAL, _cleaned

SIZES = (5, 25, 100, 250)
VALIDATION = 200
LEVEL = 0.9
BOILERPLATE = [
    "this review first appeared in the friday edition of the paper",
    "sign up for our newsletter to get listings and show times every week",
    "opinions are those of the writer and may differ from those of the publisher",
    "running time and rating are given by the distributor",
]


def mean_vectors(texts, rows, vectors):
    known = [[rows[word] for word in text.split() if word in rows] for text in texts]
    lengths = np.array([len(words) for words in known])
    words = np.fromiter((word for words in known for word in words), int)
    weights = np.repeat(1 / np.maximum(lengths, 1), lengths).astype(np.float32)
    return (
        sparse.csr_array((weights, words, np.r_[0, lengths.cumsum()]), (len(known), len(vectors))) @ vectors
    )


def versions(sentences):
    """The sentences, clean and with each kind of addition."""
    texts = [_cleaned(sentence.text) for sentence in sentences]
    own = [
        [c for text, label in one.phrases if label == NEUTRAL and (c := _cleaned(text))] for one in sentences
    ]
    others = [own[row] for row in np.random.default_rng(0).permutation(len(own))]
    return {
        "clean": texts,
        "own neutral phrases": add_phrases(texts, own),
        "another sentence's neutral phrases": add_phrases(texts, others),
        "boilerplate": add_phrases(texts, [BOILERPLATE] * len(texts), share=0.5),
    }


def areas(curve):
    """Each repeat's AUTC."""
    return np.array([ed.Curve(curve.sizes, one[:, None], "accuracy").autc() for one in curve.scores.T])


def with_interval(values):
    low, high = stats.t.interval(LEVEL, len(values) - 1, values.mean(), stats.sem(values))
    return f"{values.mean():+.3f} ({low:+.3f} to {high:+.3f})"


def share(won, lost):
    """Fieller's interval: the ratios r at which the mean of won − r × lost is not clearly off zero."""
    means = np.array([won.mean(), lost.mean()])
    form = np.outer(means, means) - stats.t.ppf((1 + LEVEL) / 2, len(won) - 1) ** 2 * np.cov(won, lost) / len(
        won
    )
    if form[1, 1] <= 0:
        return "no clear loss"
    low, high = sorted(np.roots([form[1, 1], -2 * form[0, 1], form[0, 0]]))
    return f"{means[0] / means[1]:.0%} ({low:.0%} to {high:.0%})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--store")
    args = parser.parse_args()

    treebank = load_sst(args.data)
    train, test = ([s for s in getattr(treebank, k) if s.label != NEUTRAL] for k in ("train", args.split))
    train = [train[row] for row in np.random.default_rng(0).permutation(len(train))]
    y, y_test = (np.array([s.label > NEUTRAL for s in part], int) for part in (train, test))
    known = versions(train)
    new = versions(test)
    words = " ".join([*known["clean"], *new["clean"], *BOILERPLATE]).split()
    found = read_word_vectors(find_word_vectors(args.data), words=words)
    vectors = 3 * found.vectors / np.median(np.linalg.norm(found.vectors, axis=1))
    lookup = {"rows": {word: row for row, word in enumerate(found.words)}, "vectors": vectors}
    protocol = Protocol.preset("sst2-mlp").replace(learning_rate=(1, 5), batch_size=50)
    steps = FunctionTransformer(mean_vectors, kw_args=lookup), MLPClassifier(128, protocol=protocol)

    def measured(name, *first):
        variant = ed.Variant(
            make_pipeline(*first, *steps),
            known[name][VALIDATION:],
            test=(new[name], y_test),
            validation=(known[name][:VALIDATION], y[:VALIDATION]),
        )
        options = {"repeats": args.repeats, "n_jobs": args.jobs, "store": args.store, "per_class": True}
        options["random_state"] = 1 if args.split == "dev" else 2
        return areas(ed.learning_curves({name: variant}, y[VALIDATION:], sizes=SIZES, **options)[name])

    print("| Sentences with | Transform | AUTC | With it | Gain | Share of the loss won back |")
    print("|---" * 6 + "|")
    plain = {name: measured(name) for name in known}
    cases = [(name, ed.DropFiller()) for name in known]
    for name, transform in [*cases, ("own neutral phrases", ed.DropFiller(repeats=False))]:
        before = plain[name]
        after = measured(name, transform)
        back = "" if name == "clean" else share(after - before, plain["clean"] - before)
        scores = f"{before.mean():.3f} | {after.mean():.3f} | {with_interval(after - before)}"
        print(f"| {name} | {transform} | {scores} | {back} |", flush=True)


if __name__ == "__main__":
    main()
