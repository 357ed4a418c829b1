import numpy as np
import pandas as pd
import pytest

from enoughdata._curves.copies import copies_among_rows, copies_among_texts
from enoughdata._curves.near_duplicates import search_rows


def pairs_of(frame):
    return {tuple(sorted(pair)) for pair in search_rows(frame).sample()[1].tolist()}


def mixed(rows, rng):
    frame = pd.DataFrame(rng.normal(size=(rows, 6)) * [1, 10, 100, 1e4, 1, 1]).add_prefix("x")
    return frame.assign(
        x0=frame.x0.mask(rng.random(rows) < 0.2),
        town=rng.choice(["Leeds", "St. Ives", "York"], rows),
        when=pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 900, rows), "D"),
        paid=rng.random(rows) < 0.5,
        same=1,
        empty=np.nan,
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.assign(x1=rows.x1 * 1.001, x2=rows.x2.round(), x4=rows.x4 + 0.01),
        lambda rows: rows.assign(town=rows.town.str.upper().str.replace(".", "")),
        lambda rows: rows.assign(when=pd.Timestamp("2024")),
        lambda rows: rows.assign(x3=np.nan),
    ],
)
def test_changed_copies_in_a_mixed_table_are_paired_with_their_originals(change):
    frame = mixed(300, np.random.default_rng(0))
    found, planted = (
        pairs_of(pd.concat([frame, change(frame[:30])])),
        {(i, 300 + i) for i in range(30)},
    )
    assert len(found & planted) >= 27
    assert len(found - planted) <= 1


@pytest.mark.parametrize("copies", [2, 5, 40])
def test_many_copies_of_each_row_do_not_hide_one_another(copies):
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(400 // copies, 4)), copies, 0) + rng.normal(0, 1e-3, (400, 4))
    pairs = search_rows(pd.DataFrame(X)).sample()[1]
    assert len(np.unique(pairs)) > 390
    assert (pairs[:, 0] // copies == pairs[:, 1] // copies).all()


@pytest.mark.parametrize(
    "table",
    [
        lambda z: z[:, :1],
        lambda z: z[:, :2],
        lambda z: np.unique(z.round(), axis=0),
        lambda z: np.column_stack([z[:, :5] > 0, z[:, 5]]),
        lambda z: np.sin(z[:, :1] * np.arange(1, 12)),
        lambda z: np.exp(3 * z),
    ],
)
def test_rows_that_are_merely_close_are_not_copies(table):
    frame = pd.DataFrame(table(np.random.default_rng(0).normal(size=(600, 6))))
    assert len(pairs_of(frame)) < 0.02 * len(frame)


def test_the_copies_of_a_large_table_are_found_throughout():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 5))
    first, second = np.split(
        copies_among_rows(pd.DataFrame(np.vstack([X, X + rng.normal(0, 1e-4, X.shape)]))), 2
    )
    assert (first == second).mean() > 0.99
    assert len(np.unique(first)) > 0.99 * len(X)


def test_texts_that_differ_in_case_punctuation_or_a_word():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in rng.integers(0, 500, 12)) for _ in range(100)]
    forms = [f"Your order of the day has been sent from depot {n} to street {n + 99}" for n in range(40)]
    copies = [texts[0].upper(), texts[1].replace(" ", ", ") + "!", "other " + texts[2].split(" ", 1)[1]]
    found = copies_among_texts(
        [*texts[:20], *copies, f"a {texts[3]}", f"a {texts[4]}", *forms, "lost", "", "?"]
    )
    assert found.tolist() == [*range(20), 0, 1, 2, 3, 4, *range(20, 63)]
