"""The quick mode on planted problems, and the time of fitting the law.

python benchmarks/effective_dimension.py [--seeds N]
"""

import argparse
import time

import numpy as np

import enoughdata as ed
from enoughdata.theory import Law, fit_law

ROWS, COLUMNS = 6000, 40


def _outside_the_median_ball(hidden: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(hidden, axis=1)
    return lengths > np.median(lengths)


TARGETS = {
    "orthants": lambda hidden: (hidden > 0) @ 2 ** np.arange(hidden.shape[1]),
    "parity": lambda hidden: hidden.prod(axis=1) > 0,
    "ball": _outside_the_median_ball,
    "sum of sines": lambda hidden: np.sin(2 * hidden).sum(axis=1),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    seeds, times = range(parser.parse_args().seeds), []
    for name, target in TARGETS.items():
        for directions in (1, 2, 3):
            answers = []
            for seed in seeds:
                rng = np.random.default_rng([seed, directions])
                X = rng.normal(size=(ROWS, COLUMNS))
                y = target(X @ np.linalg.qr(rng.normal(size=(COLUMNS, directions))).Q)
                start = time.perf_counter()
                found = ed.effective_dimension(X, y, seed)
                times.append(time.perf_counter() - start)
                answers.append(f"{found.dimension}{'' if found.clear else ' (unclear)'}")
            print(f"{name:13} {directions} planted, found {', '.join(answers)}", flush=True)
    print(f"Seconds: median {np.median(times):.1f}, most {max(times):.1f}")

    sizes = 60_000 * np.array([1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1])
    features, test = np.split(np.random.default_rng(0).normal(size=(40_000, 84)), [30_000])
    errors, start = Law(2, 3.0).error(sizes), time.perf_counter()
    for d in range(1, 6):
        fit_law(sizes, errors, d, features=features, test_features=test)
    print(f"The law for d = 1 to 5, with 40,000 × 84 features: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
