"""The command as a process: what it prints, and how it ends."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

CODES = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
NAME = "a\x1b[2J\x9b\u202eb"


@pytest.mark.parametrize(
    "arguments", [["audit", f"{NAME}.csv"], ["audit", "--\x1b[2J"], ["demo", "\x1b[2J"], [NAME]]
)
def test_control_codes_do_not_reach_the_terminal_in_an_error(run_cli, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, _, error = run_cli(*arguments)
    assert (status, CODES.findall(error)) == (2, [])


def test_nor_do_they_reach_the_answer_or_the_page(run_cli, tmp_path):
    x = np.arange(60.0)
    pd.DataFrame({NAME: x, "label": np.where(x > 30, NAME, "other")}).to_csv(
        tmp_path / f"{NAME}.csv", index=False
    )
    options = ["--model", "linear", "--repeats", 1, "--jobs", 1, "--only", "forecast,inputs"]

    status, *printed = run_cli("audit", tmp_path / f"{NAME}.csv", "--out", tmp_path / NAME, *options)

    assert status == 0
    for text in (*printed, (tmp_path / NAME / "report.html").read_text("utf-8")):
        assert not CODES.findall(text)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_under_standard_output_is_one_line():
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "enoughdata", "--version"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "No space left" in done.stderr


@pytest.mark.parametrize("module", ["typer", "numpy"])
def test_ctrl_c_during_an_import_is_no_traceback_even_if_the_library_turns_it_into_an_error(module, tmp_path):
    script = f"""
import runpy, signal, sys
class Interrupted:
    def find_spec(self, name, *_):
        if name == {module!r}:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise ImportError("could not be initialised")
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Interrupted())
runpy.run_module("enoughdata", run_name="__main__")
"""
    done = subprocess.run(
        [sys.executable, "-c", script, "demo"], capture_output=True, text=True, cwd=tmp_path, check=False
    )
    assert (done.returncode, done.stderr) == (130, "Interrupted.\n")
