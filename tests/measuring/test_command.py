"""``enoughdata measure``, with a script whose curve is known."""

import json
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import enoughdata as ed

SCRIPT = """
import os, sys, time
n, seed = len(open(sys.argv[1]).readlines()), int(sys.argv[3])
with open("calls", "a") as calls:
    print(n, seed, file=calls)
score = 1 - n ** -0.5 + seed / 1000
{}
"""
COMMAND = f"{shlex.quote(sys.executable)} -S train.py {{train}} {{test}} {{seed}}"
FLAGS = ["items.txt", "--metric", "mAP", "--sizes", "16,36,64", "--repeats", "1", "--out", "out"]
HANG = """
if n == 64 and os.path.exists("hang"):
    child = os.fork()
    if child:
        open("pids.new", "w").write(f"{os.getpid()} {child}")
        os.rename("pids.new", "pids")
    time.sleep(60)
print(score)
"""
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")


def script(ending="print('epoch 1'); print(score)"):
    Path("train.py").write_text(SCRIPT.format(ending))


def calls():
    return Path("calls").read_text().splitlines()


def report():
    return json.loads(Path("out/report.json").read_text())


def soon(condition):
    for _ in range(1200):
        if condition():
            return True
        time.sleep(0.05)
    return False


def all_ended():
    pids = set(map(int, Path("pids").read_text().split()))
    return all(one.info["status"] == "zombie" for one in psutil.process_iter(["status"]) if one.pid in pids)


@pytest.fixture
def measure(run_cli, tmp_path, monkeypatch):
    (folder := tmp_path / "a b; $(echo c)").mkdir()
    monkeypatch.chdir(folder)
    Path("items.txt").write_text("".join(f"item {k}\n" for k in range(80)))
    script()
    return lambda *flags, command=COMMAND: run_cli("measure", *FLAGS, "--command", command, *flags)


@pytest.fixture
def no_page(monkeypatch):
    monkeypatch.setattr("enoughdata._scores._save.page", lambda *_: "")


def test_a_command_gives_a_decision_a_page_and_a_report_that_opens(measure, run_cli):
    status, out, err = measure("--goal", "0.92", "--repeats", 2, "--at", 500, "--label-cost", 2)
    said, opened = report(), ed.Report.load("out")
    assert status == 0
    assert said["curve"]["scores"] == [[1 - 1 / k, 1 - 1 / k + 0.001] for k in (4, 6, 8)]
    assert [point["n"] for point in said["forecast"]["points"]] == [160, 320, 800, 500]
    assert [int(call.split()[0]) for call in calls()] == [16, 36, 64] * 2
    assert "Expected total time" in err.splitlines()[1]
    assert opened.decision.action == "label"
    assert opened.decision.sentence in out
    assert opened.decision.sentence in Path("out/report.html").read_text()
    assert opened.forecast.at(500).low == pytest.approx(said["forecast"]["points"][-1]["low"])
    assert "hold the true figure 9 times in 10, which was not checked" in str(opened)
    again = json.loads(run_cli("forecast", "out", "--metric", "mAP", "--json")[1])
    assert again["forecast"]["points"][0]["low"] == pytest.approx(said["forecast"]["points"][0]["low"])
    assert "scores alone" in run_cli("trim", "items.txt", "--from", "out", "--out", "x.txt")[2]


def test_runs_are_repeated_only_when_they_are_stale(measure, no_page):
    def new_calls(*flags):
        Path("calls").write_text("")
        assert measure(*flags)[0] == 0
        return len(calls())

    assert [new_calls(), new_calls("--goal", "0.9"), new_calls("--repeats", 2, "--jobs", 2)] == [3, 0, 3]
    Path("train.py").touch()
    assert [new_calls(), new_calls("--cache-key", "v2"), new_calls()] == [0, 3, 0]
    script("print(score / 2)")
    assert new_calls() == 3
    Path("items.txt").write_text(Path("items.txt").read_text().upper())
    assert new_calls() == 3


def test_a_file_that_the_command_makes_is_not_one_of_its_inputs(measure, no_page):
    script("open(sys.argv[4], 'w').write(str(time.time())); print(score)")
    for _ in range(2):
        measure(command=f"{COMMAND} model.pt")
    assert len(calls()) == 3


def test_naming_the_score_later_repeats_nothing(measure, no_page):
    script("""open(sys.argv[4], 'w').write('{"box": {"a": %s, "b": 0.1}}' % (100 * score)); print('done')""")
    status, _, err = measure(command=COMMAND + " {score}")
    assert (status, "among 'box.a' and 'box.b'" in err) == (2, True)
    assert measure("--score-key", "box.a", "--goal", "90", command=COMMAND + " {score}")[0] == 0
    assert (len(calls()), report()["curve"]["now"]["value"], report()["forecast"]["goal"]) == (3, 0.875, 0.9)


def test_a_failure_shows_its_log_and_the_other_runs_stand(measure, no_page):
    script("if n == 20 and not os.path.exists('mended'): sys.exit('\\x1b[31mno such class')\nprint(score)")
    status, out, err = measure("--sizes", "20")
    assert (status, report()["curve"]["sizes"]) == (0, [16, 36, 64])
    assert "    no such class" in err
    assert "1 run failed, with 20 items" in out
    Path("mended").touch()
    measure("--sizes", "20")
    assert calls()[4:] == ["20 0"]


def test_a_broken_script_stops_after_one_curve(measure):
    script("import nothing")
    status, _, err = measure("--repeats", 5)
    assert (status, len(calls())) == (2, 3)
    assert "ModuleNotFoundError" in err.partition("Every run failed")[2]


@posix
def test_a_timeout_ends_the_children_and_skips_that_size(measure, no_page):
    script(HANG)
    Path("hang").touch()
    _, out, _ = measure("--timeout", 2, "--sizes", "25", "--repeats", 2)
    assert "Raise --timeout" in out
    assert report()["curve"]["sizes"] == [16, 25, 36]
    assert "64 1" not in calls()
    assert soon(all_ended)


@posix
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_stop_ends_the_children_and_loses_no_run(name, status, measure, no_page):
    script(HANG)
    Path("hang").touch()
    start = "import signal; signal.signal(2, signal.default_int_handler); import enoughdata.cli as cli; cli.main()"
    with subprocess.Popen([sys.executable, "-c", start, "measure", *FLAGS, "--command", COMMAND]) as process:
        assert soon(Path("pids").exists)
        process.send_signal(getattr(signal, name))
    assert process.returncode == status
    assert soon(all_ended)
    Path("hang").unlink()
    assert measure()[0] == 0
    assert calls() == ["16 0", "36 0", "64 0", "64 0"]


def test_a_scheduler_gives_the_same_scores(measure, no_page):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 1, "processes": False, "dashboard_address": None}
    with distributed.LocalCluster(protocol="tcp://", host="127.0.0.1", **options) as cluster:
        assert measure("--scheduler", cluster.scheduler_address)[0] == 0
    assert report()["curve"]["scores"] == [[1 - 1 / k] for k in (4, 6, 8)]


@pytest.mark.parametrize(
    ("command", "flags", "message"),
    [
        ("python train.py", [], "needs {train}"),
        ("python train.py {train} {tset}", [], "Did you mean 'test'?"),
        ("python train.py {train} > log", [], "without a shell"),
        ("GPU=1 python train.py {train}", [], "start it with env"),
        ("python 'train.py {train}", [], "Check its quotes"),
        ("train.py {train}", [], "with its interpreter"),
        (COMMAND, ["--metric", "mine"], "--direction higher --range 0,1"),
        (COMMAND, ["--goal", "300"], "outside the range"),
        (COMMAND, ["--timeout", "0"], "--timeout"),
    ],
)
def test_mistakes_are_refused_before_any_run(command, flags, message, measure):
    status, _, err = measure(*flags, command=command)
    assert (status, message in err, Path("calls").exists()) == (2, True, False), err


def test_the_language_model_example(measure, run_cli, no_page):
    folder = Path(__file__).parents[2] / "examples" / "language_model"
    subprocess.run([sys.executable, folder / "make_data.py", "items.txt"], check=True)
    command = shlex.join([sys.executable, str(folder / "train.py"), "{train}", "{test}"])
    assert measure("--metric", "loss", "--test-fraction", 0.05, command=command)[0] == 0
    losses = np.ravel(report()["curve"]["scores"])
    assert 3 > losses[0] > losses[1] > losses[2] > 1


def test_the_detector_example_scores_the_true_boxes_as_perfect(tmp_path):
    pytest.importorskip("torch")
    import runpy

    folder = Path(__file__).parents[2] / "examples" / "detector"
    subprocess.run([sys.executable, folder / "make_data.py", tmp_path, "6"], check=True)
    detector = runpy.run_path(str(folder / "train.py"))
    objects = detector["read"](tmp_path)[1]
    true = [
        (1, k, name, np.array(box))
        for k, own in enumerate(objects)
        for name, *box in own
        if name == "ellipse"
    ]
    wrong = (2, 0, "ellipse", np.array([90, 90, 91, 91]))
    assert detector["average_precision"](true, objects, "ellipse") == 1
    assert detector["average_precision"]([wrong, *true], objects, "ellipse") == pytest.approx(
        len(true) / (len(true) + 1)
    )
