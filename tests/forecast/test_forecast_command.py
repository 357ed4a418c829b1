import json

import pytest

import enoughdata as ed

SIZES, SCORES = (
    [100, 200, 400, 800, 1600],
    [[0.70, 0.72], [0.77, 0.78], [0.81, 0.83], [0.85, 0.86], [0.88, 0.88]],
)
ROWS = [f"{n},{score}" for n, scores in zip(SIZES, SCORES, strict=True) for score in scores]


@pytest.fixture
def forecast(run_cli, tmp_path):
    def run(rows, *options, header="n,score"):
        (tmp_path / "scores.csv").write_text("\n".join([header, *rows]) + "\n")
        return run_cli("forecast", tmp_path / "scores.csv", "--metric", "accuracy", *options)

    return run


def test_the_command_gives_the_librarys_numbers(forecast):
    status, out, _ = forecast(ROWS[::-1], "--goal", "90", "--at", "5000", "--json")
    future, said = ed.forecast(ed.Curve(SIZES, SCORES, "accuracy")), json.loads(out)
    assert status == 0
    assert said["forecast"]["points"][0]["high"] == pytest.approx(future.at(5000).high)
    assert said["forecast"]["size_for_goal"]["value"] == pytest.approx(future.size_for(0.9).value)
    assert said["warnings"][0] == "The goal 90 was read as 90%, that is 0.9."


def test_sentences_a_plan_and_a_plot(forecast, tmp_path):
    _, out, _ = forecast(
        ROWS, "--goal", "0.9", "--label-cost", "2", "--penalty", "90000", "--plot", tmp_path / "f.png"
    )
    for words in ("more examples (at a cost of", "then run this again", "10× the data"):
        assert words in out
    assert (tmp_path / "f.png").read_bytes().startswith(b"\x89PNG")


def test_a_goal_out_of_reach_comes_first(forecast):
    out = forecast(ROWS, "--goal", "0.999")[1]
    assert out.strip().startswith("Stop buying labels: they will probably not reach")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ROWS[:4], "Measure at 50 examples next"),
        ([*ROWS, "3200,91"], "Line 12 of scores.csv (data row 11): score is 91"),
        (["-5,0.5", *ROWS], "Line 2 of scores.csv (data row 1): n is -5"),
        ([*ROWS[:3], ",0.5", *ROWS[3:]], "Line 5 of scores.csv (data row 4): n is missing"),
    ],
)
def test_bad_measurements_name_the_row_or_the_next_step(forecast, rows, message):
    status, out, err = forecast(rows)
    assert (status, out) == (2, "")
    assert message in err


def test_a_missing_column_is_named(forecast):
    assert "Did you mean 'scores'?" in forecast(ROWS, "--score-column", "score", header="n,scores")[2]


@pytest.mark.parametrize(
    ("rows", "options", "lead"),
    [
        ([*ROWS, "3200,0.8"], ["--goal", "0.87"], ("Label", "More labels alone")),
        (ROWS, ["--goal", "0.9", "--have", "200000"], "Measure larger sizes before you plan"),
        (ROWS, ["--goal", "1", "--metric", "error"], "The score got worse"),
    ],
)
def test_the_lead_promises_no_more_than_was_measured(forecast, rows, options, lead):
    assert forecast(rows, *options)[1].strip().startswith(lead)
