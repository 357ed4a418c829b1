"""Time the CNN's 24-point grid on MNIST at 20 examples a class, in full and by successive halving.

    python benchmarks/halving.py --data DIR [--seeds 0 1 2] [--max-epochs 500] [--validation 1000]

DIR holds MNIST's IDX files in ``mnist/``. The protocol is ``natural-mnist``, with validation digits outside
the count. Both searches get the same subset and seed. Each fit has one thread and is timed in processor
seconds, so other work on the machine matters little.
"""

import argparse
import time

import numpy as np
from threadpoolctl import threadpool_limits

from enoughdata.data import load_mnist
from enoughdata.networks import Protocol, TorchLearner, three_conv_cnn

PER_CLASS = 20


def compare(digits, seed, options):
    """Rows of (processor seconds, epochs, test accuracy) for the full grid and for halving."""
    X, y = digits.train
    protocol, device = Protocol.preset("natural-mnist").replace(max_epochs=options.max_epochs), options.device
    rows = np.random.default_rng(seed).permutation(len(y))
    validation, pool = rows[: options.validation], rows[options.validation :]
    train = np.concatenate([pool[y[pool] == digit][:PER_CLASS] for digit in range(10)])
    clock = time.process_time if device == "cpu" else time.perf_counter
    results = []
    for halving in (False, True):
        model = TorchLearner(three_conv_cnn, protocol, halving=halving, device=device, random_state=seed)
        start = clock()
        model.fit(X[train], y[train], X_val=X[validation], y_val=y[validation])
        seconds, epochs, accuracy = clock() - start, model.search_.epochs.sum(), model.score(*digits.test)
        print(
            f"| {seed} | {'halving' if halving else 'full'} | {seconds:.1f} | {epochs} "
            f"| {model.learning_rate_:g} | {model.batch_size_} | {accuracy:.4f} |",
            flush=True,
        )
        results.append((seconds, epochs, accuracy))
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", help="the folder that holds mnist/; without it, MNIST is downloaded")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--max-epochs", type=int, default=500)
    parser.add_argument("--validation", type=int, default=1000, help="the number of validation digits")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()

    digits = load_mnist(options.data)
    print(
        "| Seed | Search | Seconds | Epochs | Rate | Batch | Test accuracy |\n|---|---|---|---|---|---|---|"
    )
    with threadpool_limits(1):
        full, halved = np.mean([compare(digits, seed, options) for seed in options.seeds], axis=0)
    print(
        f"\nHalving is {full[0] / halved[0]:.1f}× faster (target: 3×), and changes accuracy by "
        f"{100 * (halved[2] - full[2]):+.2f} points (target: within 1)."
    )


if __name__ == "__main__":
    main()
