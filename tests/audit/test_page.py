"""The report in a real browser, with names that would be markup if they were not kept as text."""

import json
import os
import shutil

import numpy as np
import pytest

import enoughdata as ed

NAMES = {
    "a": "<script>alert(1)</script>",
    "b": "[red]",
    "noise0": "=SUM(A1)",
    "noise1": "very_long_" * 12,
    "sick": "<b>$y",
}


@pytest.fixture(scope="module")
def report(table):
    frame = table[[*NAMES, "copy"]].assign(site=np.where(table.site == "north", "$x^$", "_<i>\x1b[2J"))
    options = {"slice_by": "site", "repeats": 2, "n_jobs": 1, "label_cost": 1, "penalty": 1e5}
    return ed.audit(frame.rename(columns=NAMES), NAMES["sick"], "linear", goal=0.96, **options)


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "Chromium is not on PATH, and CHROMIUM is not set"
        )
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@pytest.mark.parametrize("width", [1200, 360])
def test_the_page_stands_alone_fits_the_screen_and_keeps_text_as_text(report, browser, tmp_path, width):
    page, address = browser.new_page(viewport={"width": width, "height": 800}), report.save(tmp_path).as_uri()
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 6
    assert page.locator("script, main b, main i").count() == 0
    text = page.inner_text("main")
    for words in (*NAMES.values(), "$x^$", "10× the data", "Backtest", "How this was measured"):
        assert words in text
    assert page.locator(".answer").first.bounding_box()["y"] < 400


def test_the_terminal_keeps_text_as_text(report, tmp_path):
    note = {"code": "any", "level": "info", "text": "[red]stays[/red] \x1b[2J"}
    (tmp_path / "report.json").write_text(json.dumps(report.to_dict() | {"notes": [note]}))
    assert "[red]stays[/red]  [2J" in str(ed.Report.load(tmp_path))
    assert "'=SUM(A1)'" in str(report)
