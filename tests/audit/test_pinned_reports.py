"""The audit of each kind gives the pinned figures, wherever its work is done."""

import json

import pytest
from distributed import LocalCluster
from openmp import need_openmp
from pinned_audits import INPUTS, PINNED, audited

from enoughdata._running.libraries import RESULTS_VERSION

OF_NETWORKS = ("/bottleneck", "/law", "/effective_dimension")


def leaves(value, path=""):
    if isinstance(value, dict | list):
        yield path, "object" if isinstance(value, dict) else len(value)
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, f"{path}/{key}")
    else:
        yield path, value


def same(pinned, found):
    if isinstance(pinned, float) and isinstance(found, int | float):
        return found == pytest.approx(pinned, rel=1e-3, abs=1e-4)
    return found == pinned


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as running:
        yield running.scheduler_address


@pytest.mark.parametrize("name", INPUTS)
@pytest.mark.parametrize("place", ["local workers", "cluster"])
def test_the_report_is_the_pinned_one(name, place, tmp_path, request):
    if name == "table":  # Its rival, the default model, scores otherwise without LightGBM.
        need_openmp()
    flags = ["--scheduler", request.getfixturevalue("cluster")] if place == "cluster" else ["--jobs", 2]
    found = dict(leaves(audited(name, tmp_path, *flags)))
    pinned = dict(leaves(json.loads((PINNED / f"{name}.json").read_text(encoding="utf-8"))))
    # Small networks in single precision end elsewhere on another processor.
    firm = {path: value for path, value in pinned.items() if not path.startswith(OF_NETWORKS)}
    assert found["/bottleneck/left_out"] is None
    assert {p: (value, found.get(p)) for p, value in firm.items() if not same(value, found.get(p, ...))} == {}


def test_the_pinned_figures_are_of_this_version_of_the_results():
    assert int((PINNED / "results_version").read_text()) == RESULTS_VERSION
