"""Which examples `pick` chooses."""

import numpy as np
import pandas as pd
import pytest
from fake_images import scenes
from reviews import reviews
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import enoughdata as ed
from enoughdata._labels.selection import spread


def pick(X, y, pool, n, model="linear", **options):
    return ed.pick(X, y, pool, n, model, n_jobs=1, **options)


def test_picked_digits_teach_more_than_random_ones():
    X, y = load_digits(return_X_y=True)
    X, rng, model = X / 16, np.random.default_rng(0), LogisticRegression(max_iter=200)

    def gain():
        known, pool, test = np.split(rng.permutation(len(y)), [100, 1100])
        drawn = np.append(known, pool[:100])
        for _ in range(4):
            rows = pick(X[known], y[known], X[pool], 25, model).rows
            known, pool = np.append(known, pool[rows]), np.delete(pool, rows)
        ours, other = (model.fit(X[rows], y[rows]).score(X[test], y[test]) for rows in (known, drawn))
        return ours - other

    assert np.mean([gain() for _ in range(4)]) > 0.01


@pytest.mark.parametrize("model", ["linear", LinearSVC(), "only predicts"])
def test_picks_lie_between_the_classes_whatever_the_model_says(blobs, only_predicts, model):
    (X, y), (pool, _) = blobs(90, 1.5), blobs(600, 1.5, seed=1)
    picks = pick(X, y, pool, 20, only_predicts if model == "only predicts" else model)
    near = np.sort(np.linalg.norm(pool.to_numpy()[:, None] - [[0, 0], [5, 0], [0, 5]], axis=2))
    lead = near[:, 1] - near[:, 0]
    assert lead[picks.rows].mean() < 0.4 * lead.mean()
    assert ("does not say how sure" in " ".join(picks.notes)) == (model == "only predicts")
    assert set(picks.guesses) <= set(y)


def test_a_batch_has_no_copies_of_itself_or_of_labelled_rows(blobs):
    (X, y), (new, _) = blobs(60, 2), blobs(30, 2, seed=1)
    pool = pd.concat([X, *[new] * 5], ignore_index=True)
    picks = pick(X, y, pool, 40, random_share=0.25)
    assert sorted(pool.a[picks.rows]) == sorted(new.a)
    assert picks.notes == ["The batch has 30 rows and not 40, as the rest are copies."]


def test_near_copies_give_way_to_other_doubtful_points():
    rng = np.random.default_rng(0)
    points = np.vstack([1 + rng.normal(size=(30, 5)) / 1000, rng.normal(size=(70, 5))]).astype(np.float32)
    assert (spread(points, -np.ones((1, 5), np.float32), 10) < 30).sum() == 1


def test_a_batch_for_numbers_is_random_and_says_so():
    rng = np.random.default_rng(0)
    X, pool = rng.normal(size=(50, 2)), rng.normal(size=(400, 2)) + np.repeat([[0], [6]], 200, axis=0)
    picks = pick(X, X.sum(axis=1), pool, 100, task="regression")
    assert (picks.reasons, [note.code for note in picks.notes]) == (["random"] * 100, ["random_batch"])
    assert 35 < (picks.rows >= 200).sum() < 65
    assert picks.guesses[picks.rows >= 200].min() > 3


def test_the_metric_decides_whether_classes_are_picked(blobs):
    (X, y), (pool, _) = blobs(60, 2), blobs(300, 2, seed=1)
    assert pick(X, y, pool, 20, metric="f1").picked.all()
    assert not pick(X, y, pool, 20, metric="roc_auc").picked.any()


def test_a_large_batch_holds_each_point_once():
    points = np.random.default_rng(0).normal(size=(620, 3)).astype(np.float32)
    assert sorted(spread(points[20:], points[:20], 600)) == list(range(600))


def test_the_random_share_is_marked_and_the_seed_decides(blobs):
    (X, y), (pool, _) = blobs(60, 2), blobs(300, 2, seed=1)
    first, again, other = (pick(X, y, pool, 20, random_share=0.25, random_state=seed) for seed in (0, 0, 1))
    assert first.reasons[15:] == ["random"] * 5
    assert first.picked.tolist() == [True] * 15 + [False] * 5
    assert first.rows.tolist() == again.rows.tolist() != other.rows.tolist()


def test_groups_are_picked_whole(blobs):
    (X, y), (pool, _) = blobs(60, 2), blobs(300, 2, seed=1)
    pool["patient"] = np.arange(300) % 60
    picks = pick(X.assign(patient=100 + np.arange(60) // 2), y, pool, 52, groups="patient", random_share=0.1)
    assert pool.patient[picks.rows].value_counts().tolist() == [5] * 10
    assert (~picks.picked).sum() == 5


def test_rows_without_a_label_are_the_pool_and_no_input_changes(blobs):
    X, y = blobs(200, 2)
    table = X.assign(kind=np.where(np.arange(200) % 2, y, None))
    before = table.copy()
    picks = pick(table, "kind", None, 100)
    assert sorted(picks.rows) == list(range(0, 200, 2))
    assert picks.notes == []
    pd.testing.assert_frame_equal(table, before)


def test_a_pools_columns_are_found_by_name_and_any_container_will_do(blobs):
    (X, y), (pool, _) = blobs(60, 2), blobs(200, 2, seed=1)
    expected = pick(X, y, pool, 10).rows.tolist()
    assert pick(X, y, pool.assign(id="x")[["id", "b", "a"]], 10).rows.tolist() == expected
    assert pick(X.to_numpy(), y, pool.to_numpy(), 10).rows.tolist() == expected
    assert pick(sparse.csr_matrix(X), y, sparse.csr_matrix(pool), 10).rows.tolist() == expected


def test_a_large_pool_is_sampled(blobs):
    (X, y), (pool, _) = blobs(60, 2), blobs(3000, 2, seed=1)
    picks = pick(X, y, pool, 10, sample=500)
    assert picks.rows.max() > 500
    assert "a random 500 of the pool's 3,000 rows" in picks.notes[0]


def test_a_text_of_mixed_praise_is_picked_once_and_an_empty_one_never():
    texts, y = reviews(200)
    pool = ["great", "dull", "", "witty but tired", "WITTY  but tired", "superb", "awful"]
    rows = pick(texts, y, pool, 6, None).rows
    assert rows[0] in (3, 4)
    assert sorted(rows[1:]) == [0, 1, 5, 6]


def test_an_image_between_two_classes_is_picked():
    X, y = scenes(150)
    pool = np.uint8([X[0::3].mean(axis=0), X[1::3].mean(axis=0), X.mean(axis=0), X[2::3].mean(axis=0)])
    assert pick(X, y, pool, 1).rows.tolist() == [2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda pool: {"pool": pool[:0]}, "pool is empty"),
        (lambda pool: {"pool": None}, "has a label, so the pool is empty"),
        (lambda pool: {"pool": "pool.csv"}, "not its path"),
        (lambda pool: {"pool": pool.rename(columns={"b": "c"})}, "lacks the column 'b'"),
        (lambda pool: {"pool": np.ones((30, 5))}, "has 5 columns"),
        (lambda pool: {"pool": pool.assign(a="high")}, "holds text such as 'high'"),
        (lambda pool: {"n": 31}, "only 30 rows"),
        (lambda pool: {"n": 0}, "n must be a whole number"),
        (lambda pool: {"random_share": 10}, "from 0 to 1"),
        (lambda pool: {"groups": np.arange(60) // 2}, "the pool has none"),
        (lambda pool: {"y": np.random.default_rng(0).normal(size=(60, 2))}, "one class or one number"),
    ],
)
def test_a_fault_is_named(blobs, change, message):
    (X, y), (pool, _) = blobs(60), blobs(30, seed=1)
    with pytest.raises(ed.InputError, match=message):
        pick(**{"X": X, "y": y, "pool": pool, "n": 5} | change(pool))


def test_with_several_labels_the_batch_lies_where_one_of_them_is_in_doubt():
    X = np.random.default_rng(0).normal(size=(600, 2))
    batch = ed.pick(X[:200], (X[:200] > 0).astype(int), X[200:], 10, "linear", n_jobs=1)
    picked = X[200:][batch.rows]
    assert np.abs(picked).min(axis=1).max() < 0.2
    is_clear = np.abs(picked) > 0.5
    assert batch.guesses[is_clear].tolist() == (picked > 0)[is_clear].tolist()
