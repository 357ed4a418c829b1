"""The benchmarks take too long to run as tests, but they must keep up with the code and the manual."""

import importlib
import re
from pathlib import Path

import pytest
import typer
from openmp import need_openmp

ROOT = Path(__file__).parents[1]
SCRIPTS = sorted(path.stem for path in (ROOT / "benchmarks").glob("*.py"))


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_benchmark_imports_and_has_the_commands_that_the_manual_gives(name, monkeypatch):
    need_openmp()
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    script = importlib.import_module(name)
    assert Path(script.__file__).parent.name == "benchmarks"
    if hasattr(script, "app"):
        manual = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/**/*.md"))
        given = set(re.findall(rf"benchmarks/{name}\.py ([a-z-]+)", manual))
        assert given
        assert given <= set(typer.main.get_command(script.app).commands)


def test_the_manual_and_the_source_name_only_benchmarks_that_exist():
    files = [*ROOT.glob("docs/**/*.md"), *ROOT.glob("src/**/*.py")]
    named = {
        name
        for file in files
        for name in re.findall(r"benchmarks/(\w+)\.py", file.read_text(encoding="utf-8"))
    }
    assert named == set(SCRIPTS) - {"worlds"}
