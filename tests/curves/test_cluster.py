"""A real scheduler and two worker processes, on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from importlib import import_module, reload
from pathlib import Path

import numpy as np
import pytest
from distributed import Client
from fake_models import noted
from mortal_models import (
    Mortal,
    OnDevice,
    Stacked,
    Travelling,
    notes,
    stored_fits,
    stored_keys,
    total,
    wait_until,
)

import enoughdata as ed
from enoughdata._curves.arguments import design
from enoughdata._curves.fitter import measure_curves
from enoughdata._running import cluster as _cluster
from enoughdata._running.runner import Runner

X, Y = np.arange(100.0 * 200).reshape(100, 200), np.arange(100.0)
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def measure(model, X=X, **options):
    return ed.learning_curve(model, X, Y, **{"sizes": [10, 20, 40], "repeats": 3, "n_jobs": 1} | options)


class Dask:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        file = folder / "scheduler.json"
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)

    def start(self, *arguments):
        path = os.pathsep.join(
            [str(Path(__file__).parents[1]), str(self.folder), os.environ.get("PYTHONPATH", "")]
        )
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        settings = {"PYTHONPATH": path, "DASK_TEMPORARY_DIRECTORY": str(self.folder)}
        self.processes.append(subprocess.Popen(command, cwd=self.folder, env=os.environ | settings))
        return self.processes[-1]

    def staff(self, workers=2):
        """Replace the workers that have died."""
        for _ in range(1 + workers - sum(process.poll() is None for process in self.processes)):
            self.start("worker", self.address, "--nthreads", "1", "--no-nanny")
        wait_until(lambda: len(self.client.nthreads()) == workers)
        return self

    @contextmanager
    def altered(self, module, name, value):
        """Workers on which a module's attribute has another value."""

        def alter(module, name, value):
            members = vars(import_module(module))
            members["original"], members[name] = members[name], value

        def restore(module, name):
            members = vars(import_module(module))
            members[name] = members.pop("original")

        self.client.run(alter, module, name, value)
        try:
            yield
        finally:
            self.client.run(restore, module, name)


@contextmanager
def running_dask(folder):
    dask = Dask(folder)
    try:
        yield dask
    finally:
        dask.client.close()
        for process in dask.processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with running_dask(tmp_path_factory.mktemp("dask")) as dask:
        yield dask


@pytest.fixture(autouse=True)
def without_pytorch(monkeypatch):
    """Once another test has imported it, each new worker would too, only to compare its release."""
    monkeypatch.setattr("enoughdata._running.shipping._IMPORTED_LATE", ())


@pytest.fixture
def dask(shared):
    return shared.staff()


def test_scores_are_the_local_ones_and_the_client_stores_them(dask, tmp_path):
    there = measure(Mortal(tmp_path), scheduler=dask.address, store=tmp_path / "store")
    assert {process for process, _ in notes(tmp_path, "fitted")} == {p.pid for p in dask.processes[-2:]}
    assert np.array_equal(there.scores, measure(Mortal(tmp_path)).scores)
    assert measure(Mortal(tmp_path), store=tmp_path / "store").reused == 9


def test_data_is_sent_once_and_is_then_let_go(dask, tmp_path, monkeypatch):
    scatter, sent = dask.client.scatter, []

    def counted(data, **options):
        sent.extend(data)
        return scatter(data, **options)

    monkeypatch.setattr(dask.client, "scatter", counted)
    data = Travelling(tmp_path, 100)
    with Runner(scheduler=dask.client) as runner:
        measure_curves(design({"model": ed.Variant(Mortal(tmp_path), data)}, Y, sizes=[10, 20]), runner)
        found, _ = runner.run({f"sum {row}": partial(total, data, row) for row in range(6)}, label="Summing")
    assert [arrays["sum"] for arrays in found.values()] == X[:6].sum(axis=1).tolist()
    assert len(sent) == 1
    assert len(notes(tmp_path, "packed")) == 1
    wait_until(lambda: not any(dask.client.has_what().values()))


def test_a_stack_travels_as_one_call(dask, tmp_path):
    there = measure(Stacked(tmp_path), sizes=[10], repeats=8, scheduler=dask.client)
    assert [fits for _, fits in notes(tmp_path, "stacks")] == [4, 4]
    assert np.array_equal(there.scores, measure(Stacked(tmp_path), sizes=[10], repeats=8).scores)


def test_a_budget_ends_the_run_while_workers_are_busy(dask, tmp_path):
    (tmp_path / "hold 70").touch()
    with noted("curve_cut_short"):
        curve = measure(Mortal(tmp_path), sizes=[10, 20, 40, 70], budget=2, scheduler=dask.client)
    (tmp_path / "hold 70").unlink()
    assert 70 not in curve.sizes


def test_ctrl_c_keeps_what_has_finished(dask, tmp_path):
    def interrupt():
        wait_until(lambda: len(notes(tmp_path, "held")) == 2)  # So both have handed in their earlier fits.
        wait_until(lambda: len(stored_fits(tmp_path / "store")) == 6)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    (tmp_path / "hold 10").touch()
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        measure(Mortal(tmp_path), scheduler=dask.address, store=tmp_path / "store")
    signal.signal(signal.SIGINT, before)
    (tmp_path / "hold 10").unlink()
    resumed = measure(Mortal(tmp_path), scheduler=dask.address, store=tmp_path / "store")
    assert resumed.reused == 6
    assert np.array_equal(resumed.scores, measure(Mortal(tmp_path)).scores)


@pytest.mark.parametrize(
    ("module", "name", "value", "message"),
    [
        ("sklearn", "__version__", "0.1", "has sklearn 0.1, and this machine has sklearn 1"),
        ("enoughdata._running.libraries", "own_source", str, "another release of enoughdata"),
        ("enoughdata._running.libraries", "PYTHON", "Python 3.99.0", "runs Python 3.99.0"),
    ],
)
def test_a_worker_with_other_releases_adds_nothing_to_the_store(dask, tmp_path, module, name, value, message):
    with dask.altered(module, name, value):
        with pytest.raises(ed.InputError, match=message):
            measure(Mortal(tmp_path), scheduler=dask.client, store=tmp_path / "store")
        # Only while the workers differ: Dask may still start an abandoned call after they are restored.
        assert (notes(tmp_path, "fitted"), stored_keys(tmp_path / "store")) == ([], [])


def test_workers_need_the_users_module_as_the_client_has_it(dask, tmp_path, monkeypatch):
    source = "from mortal_models import Mortal\nSETTINGS = {{'shift': {}}}\nclass Model(Mortal): pass\n"
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "own_model.py").write_text(source.format(1))
    module = import_module("own_model")
    with pytest.raises(ed.InputError, match=r"cannot import own_model .* PYTHONPATH"):
        measure(module.Model(tmp_path), scheduler=dask.client)

    (dask.folder / "own_model.py").write_text(source.format(1))
    assert np.isfinite(measure(module.Model(tmp_path), scheduler=dask.client).scores).all()

    for folder in (tmp_path, dask.folder):  # The workers still run what they loaded.
        (folder / "own_model.py").write_text(source.format(2))
    with pytest.raises(ed.InputError, match="another version of own_model"):
        measure(reload(module).Model(tmp_path), scheduler=dask.client)
    del sys.modules["own_model"]


@pytest.mark.parametrize("budget", [None, 1000])
def test_a_client_without_a_gpu_can_ask_the_workers_for_one(dask, tmp_path, monkeypatch, budget):
    monkeypatch.setattr("enoughdata._running.executor.resolve_device", None)
    measure(OnDevice(tmp_path, "cuda"), scheduler=dask.client, budget=budget)
    with Runner(scheduler=dask.client, budget=1e-9) as runner:
        assert runner.jobs_on("auto") == 2
        late = runner.run({"sum": partial(total, X, 0)}, label="Summing", device="cuda").found["sum"]
    assert len(notes(tmp_path, "fitted")) == 9
    assert os.getpid() not in [late["process"], *(process for process, _ in notes(tmp_path, "fitted"))]


def test_a_study_from_the_command_line(dask, run_cli, tmp_path, monkeypatch):
    def claims(out, *options):
        assert run_cli("study", "run", "label-noise", "--scale", "smoke", "--out", out, *options)[0] == 0
        return json.loads((out / "result.json").read_text())["claims"]

    local = claims(tmp_path / "local", "--jobs", 1)
    monkeypatch.setattr("enoughdata._curves.fitting._fitted", None)  # Nothing can be fitted here any more.
    assert claims(tmp_path / "there", "--jobs", 1, "--scheduler", dask.address) == local


def test_an_audit_from_the_command_line(dask, run_cli, tmp_path, monkeypatch):
    def curve(out, *options):
        table = Path(__file__).parent / "format_1" / "table.csv"
        quick = [
            "--model",
            "linear",
            "--repeats",
            2,
            "--jobs",
            1,
            "--ignore",
            "noise_1",
            "--ignore",
            "noise_2",
        ]
        assert run_cli("audit", table, *quick, "--out", out, *options)[0] == 0
        report = json.loads((out / "report.json").read_text())
        return report["curve"]

    monkeypatch.setattr("enoughdata._audit.stages.begin_bottleneck", lambda *_: lambda: None)
    local = curve(tmp_path / "local")
    monkeypatch.setattr("enoughdata._curves.fitting._fitted", None)
    assert curve(tmp_path / "there", "--scheduler", dask.address) == local


def test_killing_a_worker_changes_no_score(dask, tmp_path):
    (tmp_path / "die 20 once").touch()
    there = measure(Mortal(tmp_path), scheduler=dask.address)
    wait_until(lambda: -signal.SIGKILL in [process.poll() for process in dask.processes])
    assert np.array_equal(there.scores, measure(Mortal(tmp_path)).scores)


def test_data_that_died_with_every_worker_is_sent_again(dask, tmp_path):
    def replace_the_workers():
        wait_until(lambda: len(notes(tmp_path, "held")) == 2)
        for process in dask.processes[1:]:
            process.kill()
            process.wait()
        (tmp_path / "hold 20").unlink()
        dask.staff(1)

    (tmp_path / "hold 20").touch()
    (helper := threading.Thread(target=replace_the_workers)).start()
    there = measure(Mortal(tmp_path), scheduler=dask.address)
    helper.join()
    assert np.array_equal(there.scores, measure(Mortal(tmp_path)).scores)


def test_a_scheduler_without_workers_and_one_that_goes_away(tmp_path, monkeypatch):
    with running_dask(tmp_path) as dask:
        monkeypatch.setattr(_cluster, "_SECONDS_FOR_A_FIRST_WORKER", 0.1)
        with pytest.raises(
            ed.InputError, match=f"has no workers. Start some with: dask worker {dask.address}"
        ):
            measure(Mortal(tmp_path), scheduler=dask.address)
        with Runner(scheduler=dask.staff(1).client) as runner:
            (tmp_path / "hold 10").touch()
            threading.Thread(
                target=lambda: wait_until(lambda: notes(tmp_path, "held")) and dask.scheduler.kill()
            ).start()
            with pytest.raises(ed.InputError, match=r"connection to the scheduler .* was lost"):
                measure_curves(design({"model": ed.Variant(Mortal(tmp_path), X)}, Y, sizes=[10]), runner)


@pytest.mark.parametrize("listens", [False, True])
def test_an_unreachable_scheduler(tmp_path, monkeypatch, listens):
    monkeypatch.setattr(_cluster, "_SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        if listens:  # And never says a word.
            reserved.listen()
        with pytest.raises(ed.InputError, match="No Dask scheduler answers at"):
            measure(Mortal(tmp_path), scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")


@pytest.mark.parametrize("scheduler", ["", 8786, "pigeon://127.0.0.1:0"])
def test_what_is_no_address(tmp_path, scheduler):
    with pytest.raises(ed.InputError, match="such as tcp://HOST:8786"):
        measure(Mortal(tmp_path), scheduler=scheduler)


def test_without_dask_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, _cluster.__name__)
    with pytest.raises(ed.InputError, match=r"enoughdata\[cluster\]"):
        measure(Mortal(tmp_path), scheduler="tcp://127.0.0.1:0")
