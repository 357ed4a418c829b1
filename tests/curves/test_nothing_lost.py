"""Kills, full disks, damage and two runs at once."""

import os
import resource
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Thread

import numpy as np
import psutil
import pytest
from mortal_models import Mortal, notes, stored_fits, stored_keys, wait_until

import enoughdata as ed
from enoughdata._files import locked, write_text
from enoughdata._running.cleanup import scratch_folder
from enoughdata._running.store import Store

X, Y = np.zeros((100, 2000)), np.arange(100.0)
# The same as measure(), in a process that can be killed. Its data is large enough to be shared through a file.
RUN = """
import pathlib, signal, numpy as np, enoughdata as ed
from enoughdata._files import locked
from mortal_models import Mortal
signal.signal(signal.SIGINT, signal.default_int_handler)
here = pathlib.Path.cwd()
try:
    with locked(here / "out"):
        ed.learning_curve(Mortal(here), np.zeros((100, 2000)), np.arange(100.0), [10, 20, 40], 3, store="out", n_jobs=2)
except KeyboardInterrupt:
    raise SystemExit(130)
"""


def measure(folder, **options):
    return ed.learning_curve(Mortal(folder), X, Y, [10, 20, 40], 3, **{"n_jobs": 1} | options)


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("send", "number", "status"),
    [(os.kill, signal.SIGKILL, -9), (os.killpg, signal.SIGKILL, -9), (os.killpg, signal.SIGINT, 130)],
    ids=["kill the parent", "kill them all", "Ctrl-C"],
)
def test_a_run_that_is_ended_resumes_and_leaves_nothing_behind(tmp_path, monkeypatch, send, number, status):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("JOBLIB_TEMP_FOLDER", str(temporary))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    (tmp_path / "hold 10").touch()
    options = {"cwd": tmp_path, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-c", RUN], **options) as run:
        try:
            wait_until(lambda: len(notes(tmp_path, "held")) == 2 and len(stored_fits(tmp_path / "out")) == 6)
            family = psutil.Process(run.pid).children(recursive=True)
            assert list(temporary.rglob("*.pkl"))
            with pytest.raises(ed.InputError, match=r"Another run .* Wait for it"), locked(tmp_path / "out"):
                pass
        finally:
            send(run.pid, number)
        wait_until(lambda: not any(map(alive, family)))
        assert "Traceback" not in run.communicate()[1]
    assert run.returncode == status

    (tmp_path / "hold 10").unlink()
    with locked(tmp_path / "out"):
        resumed = measure(tmp_path, store=tmp_path / "out")
    assert (resumed.reused, len(notes(tmp_path, "fitted"))) == (6, 9 + 1)  # One stored fit is checked.
    assert np.array_equal(resumed.scores, measure(tmp_path).scores)

    assert not list(temporary.iterdir())
    with scratch_folder() as in_use:  # By a run that goes on.
        measure(tmp_path)
        assert list(temporary.iterdir()) == [in_use]
    assert not list(Path("/dev/shm").glob(f"sem.loky-{run.pid}-*"))


def test_a_kill_in_the_middle_of_a_write_loses_that_write_alone(tmp_path):
    before = measure(tmp_path, store=tmp_path / "out")
    writer = (
        "import os, sqlite3; db = sqlite3.connect('fits.sqlite'); db.execute('PRAGMA cache_size = 1');"
        "db.execute('UPDATE entries SET arrays = zeroblob(100000)'); os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", writer], cwd=tmp_path / "out")
    assert (tmp_path / "out" / "fits.sqlite-journal").exists()
    after = measure(tmp_path, store=tmp_path / "out")
    assert after.reused == 9
    assert np.array_equal(after.scores, before.scores)


def test_a_newer_store_is_untouched_even_if_its_writer_was_killed(tmp_path):
    writer = (
        "import os, sqlite3; db = sqlite3.connect('fits.sqlite'); db.executescript("
        f"'PRAGMA application_id = {int.from_bytes(b'ENUF')}; PRAGMA user_version = 2; PRAGMA cache_size = 1;"
        "CREATE TABLE later (x); BEGIN; INSERT INTO later VALUES (randomblob(100000))'); os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", writer], cwd=tmp_path)
    before = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    assert len(before) == 2
    with pytest.raises(ed.InputError, match="Upgrade enoughdata"):
        Store(tmp_path)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == before


@contextmanager
def disk_full_at(size):
    """The system refuses to let any file grow past this size."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_stops_the_run_and_keeps_its_fits(tmp_path):
    with pytest.raises(ed.InputError, match="free space"), disk_full_at(16_000):
        measure(tmp_path, store=tmp_path / "out")
    resumed = measure(tmp_path, store=tmp_path / "out")
    assert 0 < resumed.reused < 9
    assert len(notes(tmp_path, "fitted")) == 9 + 2  # One could not be stored, and one is checked.
    assert np.array_equal(resumed.scores, measure(tmp_path).scores)


def test_a_full_disk_leaves_all_of_the_old_report(tmp_path):
    report = ed.Report.load(Path(__file__).parent / "format_1" / "audit")
    for name in ("report.json", "report.html"):
        write_text(tmp_path / name, "old")
    report.to_html()  # Matplotlib may first have to write its cache of fonts.
    with (
        pytest.raises(ed.InputError, match=r"report.html cannot be written.* free space"),
        disk_full_at(50_000),
    ):
        report.save(tmp_path)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {
        "report.json": "old",
        "report.html": "old",
    }


def test_what_a_killed_writer_left_is_cleared(tmp_path):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        pass
    living = tmp_path / f".{os.getppid()}.partial.a[1].csv"
    for file in (living, tmp_path / f".{ended.pid}.partial.a[1].csv", tmp_path / f".{ended.pid}.partial.b"):
        file.touch()
    write_text(tmp_path / "a[1].csv", "")
    assert len(list(tmp_path.glob("*partial*"))) == 2
    with locked(tmp_path):
        assert list(tmp_path.glob("*partial*")) == [living]


def test_a_run_that_writes_nothing_leaves_no_folder(tmp_path):
    with locked(tmp_path / "new" / "out"):
        assert (tmp_path / "new" / "out").is_dir()
    assert not list(tmp_path.iterdir())
    (tmp_path / "file").touch()
    with pytest.raises(ed.InputError, match="cannot be written"), locked(tmp_path / "file"):
        pass


def test_runs_that_share_a_store_cooperate(tmp_path):
    def fill(name):
        with Store(tmp_path) as store:
            for number in range(20):
                store.put(f"{name} {number}", {"number": number})

    writers = [Thread(target=fill, args=(name,)) for name in "ab"]
    for act in (Thread.start, Thread.join):
        list(map(act, writers))
    assert len(stored_keys(tmp_path)) == 40


def test_a_damaged_entry_is_never_misread(tmp_path):
    with Store(tmp_path) as store, closing(sqlite3.connect(store.path, isolation_level=None)) as database:
        store.put("key", {"a": np.arange(5), "b": "text"})
        (whole,) = database.execute("SELECT arrays FROM entries").fetchone()
        database.execute("PRAGMA synchronous = OFF")
        flipped = [whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :] for at in range(len(whole))]
        for damaged in [*flipped, whole[:-30], b"", "text", 7]:
            database.execute("UPDATE entries SET arrays = ?", (damaged,))
            if (entry := store.get("key")) is not None:  # Some bytes, such as the date's, mean nothing.
                assert {name: value.tolist() for name, value in entry.items()} == {
                    "a": [0, 1, 2, 3, 4],
                    "b": "text",
                }


def test_a_damaged_fit_is_made_again(tmp_path):
    before = measure(tmp_path, store=tmp_path)
    with closing(sqlite3.connect(tmp_path / "fits.sqlite", isolation_level=None)) as database:
        damage = "UPDATE entries SET arrays = substr(arrays, 1, 100) WHERE key = ?"
        database.execute(damage, stored_fits(tmp_path)[:1])
    again = [measure(tmp_path, store=tmp_path) for _ in range(2)]
    assert [curve.reused for curve in again] == [8, 9]
    assert np.array_equal(again[0].scores, before.scores)
