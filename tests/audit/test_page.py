"""The report in a real browser, with names that would be markup if they were not kept as text."""

import json
import os
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import enoughdata as ed
from enoughdata.cli import main

NAMES = {
    "a": "<script>alert(1)</script>",
    "b": "[red]",
    "noise0": "=SUM(A1)",
    "noise1": "very_long_" * 12,
    "sick": "<b>$y",
}
CLASSES = ["=1+1", "drop", '</script><b>é, "x"']
QUICK = ["--model", "linear", "--repeats", "1", "--jobs", "1"]
PARTS = ("answer", "figures", "goal-line", "advice-name", "options", "then", "goal", "label_cost", "spend")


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


@pytest.fixture(scope="module")
def address(report, tmp_path_factory):
    return report.save(tmp_path_factory.mktemp("report")).as_uri()


def audit_of_three_classes(folder, apart, wrong, only):
    """Write a table whose classes lie so far apart and have so many wrong labels, and return its report's folder."""
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=240)
    X = rng.normal(size=(240, 24)) + apart * np.tile(np.eye(3), 8)[truth]
    truth[:wrong] = (truth[:wrong] + 1) % 3
    frame = pd.DataFrame(X.round(3)).add_prefix("x")
    frame = frame.assign(customer_id=[f"K{7 * n}Z" for n in range(240)], label=np.array(CLASSES)[truth])
    frame.to_csv(folder / "data.csv", index=False)
    run("audit", folder / "data.csv", "--out", folder / "out", "--only", only, *QUICK)
    return folder / "out"


@pytest.fixture(scope="module")
def with_suspects(tmp_path_factory):
    return audit_of_three_classes(tmp_path_factory.mktemp("suspects"), 2, 14, "forecast,labels")


@pytest.fixture
def open_page(browser):
    """Open a file. Any error in its script fails the test."""
    errors = []
    pages = []

    def opened(path="report.html", **options):
        pages.append(browser.new_page(**options))
        pages[-1].set_default_timeout(15_000)
        pages[-1].on("pageerror", lambda error: errors.append(error))
        pages[-1].goto(path if "://" in str(path) else Path(path).resolve().as_uri())
        return pages[-1]

    yield opened
    for page in pages:
        page.close()
    assert not errors


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    assert not stop.value.code


def first_screen(page):
    said = {name: page.inner_text(f'[data-part="{name}"]') for name in PARTS}
    return said | {"advised": page.locator(".advised .tip").all_text_contents()}


def press(page, control, *keys):
    for key in keys:
        page.press(f"#{control}", key)


@pytest.mark.parametrize("width", [1200, 360])
def test_the_page_stands_alone_fits_the_screen_and_keeps_text_as_text(address, browser, width):
    page = browser.new_page(viewport={"width": width, "height": 800})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 5
    assert page.locator("main script, main b, main i").count() == 0
    text = page.inner_text("main")
    for words in (*NAMES.values(), "$x^$", "10× the data", "Backtest", "How this was measured"):
        assert words in text
    assert page.locator(".answer").first.bounding_box()["y"] < 400
    for point in page.locator(".point").all():
        point.focus()
        (tip,) = page.locator(".tip:visible").all()
        box = tip.bounding_box()
        assert tip.inner_text() == point.get_attribute("aria-label")
        assert 0 <= box["x"] <= width - box["width"]


def test_the_picture_has_today_at_todays_size_the_goal_and_the_advice(report, address, open_page):
    page = open_page(address, java_script_enabled=False)
    assert page.inner_text(".lead") == report.decision.sentence
    assert not page.is_visible("#controls")
    page.hover(".today .point")
    assert f"{report.curve.now.value:.1%}" in page.inner_text(".tip:visible")
    assert page.inner_text(".tip:visible").endswith("with 500 rows")
    assert page.inner_text(".legend .advised") == report.decision.options[0].what

    def height(selector):
        box = page.locator(selector).bounding_box()
        return -box["y"] - box["height"] / 2

    today, advised, goal = map(height, [".today .point", ".advised .point", ".level.goal"])
    now = report.curve.now.value
    pixels_a_point = (goal - today) / (0.96 - now)
    assert pixels_a_point > 0
    assert advised - today == pytest.approx(
        pixels_a_point * (report.decision.options[0].score.value - now), abs=2
    )


def test_each_control_shows_what_a_rerun_with_its_command_says(tmp_path, monkeypatch, open_page):
    monkeypatch.chdir(audit_of_three_classes(tmp_path, 0.7, 0, "forecast"))
    page = open_page()
    at_first = first_screen(page)
    assert page.is_disabled("#spend")
    seen = [at_first]
    moves = {
        "goal": ["End", "ArrowLeft", "ArrowLeft"],
        "label_cost": ["End"],
        "spend": ["Home", "ArrowRight"],
    }
    for control, keys in moves.items():
        press(page, control, *keys)
        shown = first_screen(page)
        assert shown["answer"] != seen[-1]["answer"]
        seen.append(shown)
        run(*shlex.split(page.inner_text(".command code"))[1:], "--jobs", 1)
        assert shown == first_screen(open_page())

    decision = ed.Report.load(".").decision
    assert page.inner_text(".lead") == decision.sentence
    assert page.is_visible("h2.supposed")
    page.click("#reset")
    assert (first_screen(page), page.is_visible("h2.supposed")) == (at_first, False)

    # The folder now remembers settings that this page never had, and which its commands must lift.
    for key in ("End", "Home"):
        press(page, "label_cost", key)
        run(*shlex.split(page.inner_text(".command code"))[1:], "--jobs", 1)
        assert first_screen(page) == first_screen(open_page())


def test_a_slider_stays_in_its_place_on_a_phone(address, open_page):
    page = open_page(address, viewport={"width": 390, "height": 700})
    page.add_style_tag(content="* { overflow-anchor: none }")  # Not every browser holds the place by itself.
    heights = set()
    places = []
    for key in ("Home", "End"):
        press(page, "goal", key)
        heights.add(page.locator(".answer").bounding_box()["height"])
        places.append(page.locator("#goal").bounding_box()["y"])
    assert len(heights) == 2
    assert places[0] == pytest.approx(places[1], abs=1)


def test_the_controls_of_bare_scores_keep_the_penalty_and_the_money_spent(tmp_path, monkeypatch, open_page):
    monkeypatch.chdir(tmp_path)
    sizes = np.array([100, 200, 400, 800, 1600])
    scores = pd.DataFrame({"size": sizes, "error": (0.08 + sizes**-0.35).round(4)})
    command = ["forecast", "scores.csv", "--out", "out", "--penalty", 90_000, "--currency", "$"]
    for known in (4, 5):
        scores[:known].to_csv("scores.csv", index=False)
        run(*command, "--goal", 0.14, "--label-cost", 2, "--spend", 9000)
    page = open_page("out/report.html")
    assert page.locator(".mark.round").count() == page.locator(".mark.expected").count() == 1
    page.hover(".today .point")
    assert f"had forecast {ed.Report.load('out').rounds[-1].expected.value:.1%}" in page.inner_text(
        ".tip:visible"
    )
    at_first = first_screen(page)
    for control in ("goal", "label_cost", "spend"):
        press(page, control, "ArrowLeft")
    run(*command, *page.inner_text(".command code").split())
    assert at_first != first_screen(page) == first_screen(open_page("out/report.html"))


def test_a_review_on_the_page_goes_through_the_next_audit(with_suspects, tmp_path, monkeypatch, open_page):
    monkeypatch.chdir(shutil.copytree(with_suspects.parent, tmp_path / "copy") / "out")
    suspects = ed.Report.load(".").labels.suspects
    page = open_page(viewport={"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator("main b").count() == 0
    assert not any(f"K{7 * row}Z" in page.content() for row in suspects.row)
    assert page.is_disabled("#download")

    verdicts = page.locator("[data-suspect]")
    verdicts.nth(0).get_by_label("Keep").press("Space")
    verdicts.nth(1).get_by_label("Drop", exact=True).check()
    left = list(range(2, len(suspects)))
    corrected = {}
    page.click("#review summary")
    for label in CLASSES:
        rank = next(rank for rank in left if suspects.given[rank] != label)
        left.remove(rank)
        verdicts.nth(rank).get_by_label("The right label").select_option(label)
        corrected[suspects.row[rank]] = label
    assert page.inner_text("#reviewed") == "5"
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(download.value.suggested_filename)
    cells = pd.read_csv("verdicts.csv").to_numpy().ravel()
    assert all(cell[0].isalpha() for cell in cells)

    run(*page.inner_text(".verdicts code").split()[1:], "--only", "labels", *QUICK)
    after = ed.Report.load(".")
    assert [one.rows for one in after.rounds] == [240, 239]
    assert not {suspects.row[0], suspects.row[1], *corrected} & set(after.labels.suspects.row)
    written = pd.read_csv("corrected-labels.csv").set_index("line").verdict.str.removeprefix("'")
    assert {row: written[row + 2] for row in corrected} == corrected
    assert "3 were corrected and 1 dropped" in str(after)


def test_a_photo_is_reviewed_without_its_files_name(tmp_path, monkeypatch, open_page):
    rng = np.random.default_rng(0)
    for number in range(80):
        folder = tmp_path / "photos" / ["dark", "light"][(number + (number == 70)) % 2]
        folder.mkdir(parents=True, exist_ok=True)
        pixels = rng.normal(60 + 120 * (number % 2), 20, (8, 8)).clip(0, 255).astype("uint8")
        Image.fromarray(pixels).save(folder / f"K{number}Z.png")
    run("audit", tmp_path / "photos", "--out", tmp_path / "out", "--only", "labels", *QUICK)
    monkeypatch.chdir(tmp_path / "out")
    page = open_page()
    assert "K70Z.png" in pd.read_csv("suspects.csv").file[0]
    assert "K70Z.png" in ed.Report.load(".").labels.suspects.file[0]
    assert "K70Z" not in Path("report.json").read_text(encoding="utf-8")
    assert "K70Z.png" not in page.content()

    worst = page.locator(".suspect").first
    assert worst.locator("img").evaluate("image => image.naturalWidth") > 0
    worst.get_by_label("Correct to").check()
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as("verdicts.csv")
    run("audit", "--add", "verdicts.csv", "--only", "labels", *QUICK)
    (corrected,) = pd.read_csv("corrected-labels.csv").itertuples()
    assert (Path(corrected.file).name, corrected.verdict) == ("K70Z.png", "dark")


def test_two_reports_in_a_notebook_keep_to_themselves(report, with_suspects, tmp_path, open_page):
    notebook = tmp_path / "notebook.html"
    frames = report._repr_html_() + ed.Report.load(with_suspects)._repr_html_()
    notebook.write_text(f'<meta charset="utf-8">{frames}', encoding="utf-8")
    page = open_page(notebook)
    first, second = page.frames[1:]
    before = first_screen(first), first_screen(second)
    press(second, "goal", "End")
    assert (first_screen(first), first_screen(second) == before[1]) == (before[0], False)

    second.get_by_role("link", name="How this was measured").press("Enter")
    assert (second.url, second.get_by_text("Each fit started afresh").is_visible()) == ("about:srcdoc", True)
    second.get_by_label("Keep").first.press("Space")
    with page.expect_download():
        second.press("#download", "Enter")


def test_methods_are_folded_on_the_screen_and_unfolded_on_paper(address, open_page):
    page = open_page(address)
    links = page.locator("#contents a").all_inner_texts()
    assert links == page.locator("#contents ~ h2, summary h2").all_inner_texts()
    assert not page.get_by_text("Each fit started afresh").is_visible()
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.get_by_text("Each fit started afresh").is_visible()
    assert page.locator("input:visible, button:visible").count() == 0


def test_clinical_criteria_are_for_patients_or_on_request(report, tmp_path):
    def shows_them(**changes):
        (tmp_path / "report.json").write_text(json.dumps(report.to_dict() | changes))
        return "Clinical criteria" in ed.Report.load(tmp_path).to_html()

    assert not shows_them()
    assert shows_them(data=report.to_dict()["data"] | {"target": "Diagnosis"})


def test_the_terminal_keeps_text_as_text(report, tmp_path):
    note = {"code": "any", "level": "info", "text": "[red]stays[/red] \x1b[2J"}
    (tmp_path / "report.json").write_text(json.dumps(report.to_dict() | {"notes": [note]}))
    assert "[red]stays[/red]  [2J" in str(ed.Report.load(tmp_path))
    assert "'=SUM(A1)'" in str(report)
