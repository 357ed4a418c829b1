"""The speed of the stacked trainer, and of successive halving.

    python benchmarks/networks.py stacked --data DIR
    python benchmarks/networks.py halving --data DIR

``--help`` after a command says more.
"""

import copy
import os
import platform
import statistics
import time
import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
import typer
from sklearn import neural_network
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits
from torch import nn
from torch.nn.functional import cross_entropy

import enoughdata as ed
from enoughdata.data import load_mnist
from enoughdata.networks import MLPClassifier, Protocol, TorchLearner, three_conv_cnn
from enoughdata.networks._mlp import glorot_weights
from enoughdata.networks._problem import Stream, hold_out, stream

RATES = (0.5, 0.2, 0.1, 0.01, 0.001, 0.0001)
UNITS = 128
EPOCHS = 30
REPEATS = 3
TEST_ROWS = 300

PER_CLASS = 20

app = typer.Typer(add_completion=False)


@dataclass(frozen=True)
class Work:
    inputs: int
    sizes: tuple[int, ...]
    batch_size: int
    target: float


WORKS = {
    "small": Work(530, (20, 50, 100), 2, target=20),
    "wide": Work(20_000, (100, 200), 10, target=60),
    "mnist": Work(784, (1000,), 32, target=3),
}


class Baseline(ClassifierMixin, BaseEstimator):
    def __init__(self, batch_size, max_epochs, device="cpu", random_state=0):
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.device = device
        self.random_state = random_state

    def resolve_device(self):
        return self.device

    def split(self, X, y):
        self.classes_, y = np.unique(y, return_inverse=True)
        aside = hold_out(y, 0.2, stream(self.random_state, Stream.SPLIT))
        return X[~aside], X[aside], y[~aside], y[aside]

    def epochs(self, n):
        rng = stream(self.random_state, Stream.BATCHES)
        return (torch.from_numpy(rng.permutation(n)).split(self.batch_size) for _ in range(self.max_epochs))


class Loop(Baseline):
    """One ``nn.Sequential`` and one ``torch.optim.SGD`` for each rate."""

    def fit(self, X, y):
        X, X_val, y, y_val = (torch.as_tensor(part, device=self.device) for part in self.split(X, y))
        widths = X.shape[1], UNITS, len(self.classes_)
        self.net_ = nn.Sequential(nn.Linear(*widths[:2]), nn.ReLU(), nn.Linear(*widths[1:]))
        for layer, weights in zip(self.net_[::2], glorot_weights(widths, self.random_state), strict=True):
            layer.load_state_dict(
                {"weight": torch.from_numpy(weights.T), "bias": torch.zeros(weights.shape[1])}
            )
        self.net_.load_state_dict(self.search(self.net_.to(self.device), X, y, X_val, y_val))
        return self

    def search(self, start, X, y, X_val, y_val):
        lowest = np.inf
        for rate in RATES:
            net = copy.deepcopy(start)
            optimizer = torch.optim.SGD(net.parameters(), lr=rate)
            for batches in self.epochs(len(X)):
                for batch in batches:
                    optimizer.zero_grad()
                    cross_entropy(net(X[batch]), y[batch]).backward()
                    optimizer.step()
                with torch.no_grad():
                    loss = cross_entropy(net(X_val), y_val).item()
                if loss < lowest:
                    lowest = loss
                    best = copy.deepcopy(net.state_dict())
        return best

    @torch.no_grad()
    def predict(self, X):
        return self.classes_[self.net_(torch.tensor(X, device=self.device)).argmax(1).cpu().numpy()]


class Vmap(Loop):
    """The six rates as one ensemble under ``torch.func.vmap``."""

    def search(self, start, X, y, X_val, y_val):
        def loss(weights, X, y):
            return cross_entropy(torch.func.functional_call(start, weights, X), y)

        losses, gradients = (torch.func.vmap(f, (0, None, None)) for f in (loss, torch.func.grad(loss)))
        weights = {name: torch.stack([w] * len(RATES)) for name, w in start.state_dict().items()}
        rates = torch.tensor(RATES, device=self.device)
        lowest = np.inf
        for batches in self.epochs(len(X)):
            for batch in batches:
                for name, gradient in gradients(weights, X[batch], y[batch]).items():
                    weights[name].addcmul_(gradient, rates.view(-1, *[1] * (gradient.ndim - 1)), value=-1)
            score, run = losses(weights, X_val, y_val).nan_to_num(np.inf).min(0)
            if score < lowest:
                lowest = score
                best = {name: w[run].clone() for name, w in weights.items()}
        return best


class ScikitLearn(Baseline):
    """``sklearn.neural_network.MLPClassifier``, which is validated after its last epoch only."""

    def fit(self, X, y):
        X, X_val, y, y_val = self.split(X, y)
        lowest = np.inf
        for rate in RATES:
            net = neural_network.MLPClassifier(
                (UNITS,),
                solver="sgd",
                alpha=0,
                batch_size=self.batch_size,
                learning_rate_init=rate,
                max_iter=self.max_epochs,
                momentum=0,
                nesterovs_momentum=False,
                n_iter_no_change=self.max_epochs,
                random_state=self.random_state,
            )
            with warnings.catch_warnings(action="ignore"):
                try:
                    loss = log_loss(y_val, net.fit(X, y).predict_proba(X_val))
                except ValueError:  # How it reports a rate that diverged.
                    continue
            if loss < lowest:
                lowest = loss
                self.net_ = net
        return self

    def predict(self, X):
        return self.classes_[self.net_.predict(X)]


def contenders(device):
    return {
        "stacked": partial(MLPClassifier, (UNITS,), learning_rate=RATES, patience=None, device=device),
        "loop": partial(Loop, device=device),
        "vmap": partial(Vmap, device=device),
        "scikit-learn": ScikitLearn,
    }


def examples(name, folder):
    """Twice the largest size to draw from, and the test rows."""
    work = WORKS[name]
    rng = np.random.default_rng(0)
    n = 2 * max(work.sizes) + TEST_ROWS
    if name == "mnist":
        images, y = load_mnist(folder).train
        X = images[:n].reshape(n, -1) / np.float32(255)
        y = y[:n]
    else:  # A linear teacher on 30 inputs, among unrelated ones of σ = 0.1.
        X = rng.standard_normal((n, work.inputs), np.float32)
        X[:, 30:] *= 0.1
        y = (X[:, :30] @ rng.standard_normal(30) > 0).astype(int)
    return X[TEST_ROWS:], y[TEST_ROWS:], (X[:TEST_ROWS], y[:TEST_ROWS])


def timed(make, work, data, jobs, seconds):
    """The median time of calls repeated for ``seconds``, after a warm-up of one epoch, and the scores."""
    X, y, test = data

    def measure(epochs):
        model = make(batch_size=work.batch_size, max_epochs=epochs)
        start = time.perf_counter()
        curve = ed.learning_curve(model, X, y, sizes=work.sizes, repeats=REPEATS, test=test, n_jobs=jobs)
        return time.perf_counter() - start, curve.scores

    measure(1)
    times = []
    while not times or sum(times) < seconds:
        took, scores = measure(EPOCHS)
        times.append(took)
    return statistics.median(times), scores


@app.command()
def stacked(
    data: Path | None = None,
    only: list[str] | None = None,
    cores: int = 2,
    device: str = "cpu",
    skip: list[str] | None = None,
    least_seconds: float = 5,
) -> None:
    """Time whole learning curves of one MLP grid: stacked, in a plain PyTorch loop, under vmap, in scikit-learn.

    DIR holds MNIST's IDX files in ``mnist/``. Every contender goes through the same ``learning_curve`` call, so
    all get the same subsets, test rows and cores. Each trains 6 rates for 30 epochs on four fifths of a subset,
    and keeps the weights that do best on the other fifth. The loop and vmap borrow the stacked trainer's initial
    weights and batches, so their accuracy should differ from its by rounding alone.
    """
    print(f"{platform.machine()}, {os.cpu_count()} cores, PyTorch {torch.__version__}, {device}\n")
    print("| Work | Cores | Trainer | Seconds | Against the loop | Target | Accuracy ± standard error |")
    print("|---|---|---|---|---|---|---|")
    for name in only or WORKS:
        work = WORKS[name]
        rows = examples(name, data)
        for jobs in range(1, cores + 1):
            results = {
                trainer: timed(make, work, rows, jobs, least_seconds)
                for trainer, make in contenders(device).items()
                if trainer not in (skip or [])
            }
            for trainer, (seconds, scores) in results.items():
                target = f"{work.target}×" if trainer == "stacked" else ""
                error = scores.mean(0).std(ddof=1) / REPEATS**0.5
                print(
                    f"| {name} | {jobs} | {trainer} | {seconds:.2f} | {results['loop'][0] / seconds:.1f}× "
                    f"| {target} | {scores.mean():.3f} ± {error:.3f} |",
                    flush=True,
                )


def compare(digits, seed, max_epochs, validation_size, device):
    """Rows of (processor seconds, epochs, test accuracy) for the full grid and for halving."""
    X, y = digits.train
    protocol = Protocol.preset("natural-mnist").replace(max_epochs=max_epochs)
    rows = np.random.default_rng(seed).permutation(len(y))
    validation = rows[:validation_size]
    pool = rows[validation_size:]
    train = np.concatenate([pool[y[pool] == digit][:PER_CLASS] for digit in range(10)])
    clock = time.process_time if device == "cpu" else time.perf_counter
    results = []
    for halving in (False, True):
        model = TorchLearner(three_conv_cnn, protocol, halving=halving, device=device, random_state=seed)
        start = clock()
        model.fit(X[train], y[train], X_val=X[validation], y_val=y[validation])
        seconds = clock() - start
        epochs = model.search_.epochs.sum()
        accuracy = model.score(*digits.test)
        print(
            f"| {seed} | {'halving' if halving else 'full'} | {seconds:.1f} | {epochs} "
            f"| {model.learning_rate_:g} | {model.batch_size_} | {accuracy:.4f} |",
            flush=True,
        )
        results.append((seconds, epochs, accuracy))
    return results


@app.command()
def halving(
    data: Path | None = None,
    seeds: int = 3,
    max_epochs: int = 500,
    validation: int = 1000,
    device: str = "cpu",
) -> None:
    """Time the CNN's 24-point grid on MNIST at 20 examples a class, in full and by successive halving.

    DIR holds MNIST's IDX files in ``mnist/``. The protocol is ``natural-mnist``, with validation digits outside
    the count. Both searches get the same subset and seed. Each fit has one thread and is timed in processor
    seconds, so other work on the machine matters little.
    """
    digits = load_mnist(data)
    print(
        "| Seed | Search | Seconds | Epochs | Rate | Batch | Test accuracy |\n|---|---|---|---|---|---|---|"
    )
    with threadpool_limits(1):
        full, halved = np.mean(
            [compare(digits, seed, max_epochs, validation, device) for seed in range(seeds)], axis=0
        )
    print(
        f"\nHalving is {full[0] / halved[0]:.1f}× faster (target: 3×), and changes accuracy by "
        f"{100 * (halved[2] - full[2]):+.2f} points (target: within 1)."
    )


if __name__ == "__main__":
    app()
