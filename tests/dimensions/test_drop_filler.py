import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reviews import BAD, FILLER, FOOTER, GOOD, reviews
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from enoughdata import InputError
from enoughdata._texts.corpus import Corpus, Filler, find_phrases
from enoughdata._texts.filler import DropFiller, _ridge, removals, weigh

FOOTER_TERM = "sent from my phone please excuse the typos"


def verdicts(texts, y, **options):
    return DropFiller().fit(texts, y, **options).verdicts_


def evidence_of(texts, y):
    corpus = Corpus.of(texts)
    return corpus, weigh(corpus, (y - y.mean())[:, None], np.arange(len(y)))


def test_useful_words_are_related_and_filler_is_unrelated():
    found = verdicts(*reviews(600, footer=0.5))
    assert set(found[GOOD + BAD]) == {"necessary"}
    assert found[FOOTER_TERM] == "unrelated"
    assert "necessary" not in set(found[FILLER])
    assert (found[FILLER] == "unrelated").sum() >= 6


def test_few_texts_leave_the_words_undecided():
    assert set(verdicts(*reviews(30))[FILLER]) == {"undecided"}


def test_the_shift_is_the_mean_target_of_a_words_texts():
    y = np.random.default_rng(0).normal(size=200)
    has = y + np.random.default_rng(1).normal(size=200) > 1
    corpus, evidence = evidence_of(np.where(has, "cue", "other").tolist(), y)
    assert evidence.shift[corpus.terms.index("cue")] == pytest.approx((y[has].mean() - y.mean()) / y.std())


def test_shuffled_labels_make_hardly_any_word_related():
    texts, y = reviews(400)
    shuffles = [np.random.default_rng(seed).permutation(y) for seed in range(40)]
    assert sum(evidence_of(texts, labels)[1].related.any() for labels in shuffles) <= 4


def test_a_word_with_a_shift_worth_having_is_seldom_called_unrelated():
    wrong = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        has = rng.random(150) < 0.5
        corpus, evidence = evidence_of(np.where(has, "cue", "x").tolist(), 0.41 * has + rng.normal(size=150))
        wrong += evidence.unrelated[corpus.terms.index("cue")]
    assert wrong <= 9


def test_a_word_that_matters_only_in_combination_stays():
    texts, y = reviews(500, negated=0.5, negation="hardly")
    fitted = DropFiller().fit(texts, y)
    assert fitted.verdicts_["hardly"] == "necessary"
    assert not {"hardly", *GOOD, *BAD} & set(fitted.dropped_)


@pytest.mark.parametrize("negation", ["not", "isn't", "nicht", "не"])
def test_an_undecided_negation_is_never_offered_for_removal(negation):
    texts = [f"{negation} so w{row}" if row % 4 < 2 else f"x{row} y{row} z{row}" for row in range(24)]
    corpus, evidence = evidence_of(texts, np.arange(24) % 2)
    assert np.array(corpus.terms)[removals(corpus, evidence, 24)[-1]].tolist() == ["so"]


def test_a_word_in_every_text_is_judged_by_how_often_it_comes():
    y = np.arange(300) % 2
    found = verdicts([f"wow {'wow' if label else row} x{row} end" for row, label in enumerate(y)], y)
    assert found.to_dict() == {"wow": "necessary", "end": "unrelated"}


def test_words_are_not_related_just_because_length_is():
    rng = np.random.default_rng(0)
    lengths = rng.integers(3, 30, 600)
    texts = [" ".join(f"w{word}" for word in rng.integers(60, size=length)) for length in lengths]
    assert (verdicts(texts, np.log1p(lengths) + rng.normal(0, 0.3, 600)) == "necessary").sum() <= 1


def test_an_authors_habit_is_no_evidence_once_authors_are_groups():
    rng = np.random.default_rng(0)
    author = np.repeat(np.arange(12), 40)
    texts = [f"habit{who} w{rng.integers(10**6)}" for who in author]
    assert set(verdicts(texts, author % 2)) == {"necessary"}
    assert set(verdicts(texts, author % 2, groups=author)) == {"undecided"}


def test_boilerplate_that_gives_the_label_away_stays_whole():
    texts, y = reviews(300)
    texts = [text + f" {FOOTER}" * label for text, label in zip(texts, y, strict=True)]
    assert verdicts(texts, y)[FOOTER_TERM] == "necessary"
    assert Filler({"the"}, [FOOTER_TERM]).removed_from([f"The end. {FOOTER}"]) == [f"end. {FOOTER}"]


def test_phrases_are_found_at_their_full_length():
    notice = "views here are not those of the firm"
    texts = [f"w{row} {notice * (row % 3 == 0)} v{row} {FOOTER * (row % 2)}" for row in range(60)]
    assert find_phrases(Corpus.of(texts)) == [FOOTER_TERM, notice]


def test_removal_helps_a_model_that_filler_distracts():
    train, test = reviews(120, footer=0.5), reviews(300, seed=1, footer=0.5)
    plain = make_pipeline(CountVectorizer(), KNeighborsClassifier())
    trimmed = make_pipeline(DropFiller(), clone(plain))
    assert trimmed.fit(*train).score(*test) > plain.fit(*train).score(*test) + 0.1
    assert FOOTER_TERM in trimmed[0].dropped_


def test_texts_are_left_alone_when_removal_gains_nothing():
    texts, y = ["The good one.", "The bad one."] * 30, [1, 0] * 30
    fitted = DropFiller().fit(texts, y)
    assert fitted.verdicts_["the"] == "unrelated"
    assert fitted.transform(texts) == texts


def test_quoted_passages_go_only_if_allowed():
    texts, y = reviews(150)
    rng = np.random.default_rng(0)
    quoted = [text + " {} {} {}".format(*rng.integers(10**6, size=3)) * rng.integers(1, 6) for text in texts]
    new = ["great x y z x y z"]
    assert DropFiller().fit(quoted, y).transform(new) == ["great x y z"]
    assert DropFiller(repeats=False).fit(quoted, y).transform(new) == new


@pytest.mark.parametrize("kind", ["number", "classes"])
def test_other_targets(kind):
    texts, y = reviews(400, footer=0.5)
    noise = np.random.default_rng(1).normal(size=400)
    target = y + noise / 4 if kind == "number" else np.where(y, "up", np.where(noise > 0, "down", "out"))
    fitted = DropFiller().fit(texts, target)
    assert FOOTER_TERM in fitted.dropped_
    assert set(fitted.verdicts_[GOOD]) == {"necessary"}


@pytest.mark.parametrize(
    ("text", "terms", "left"),
    [
        ("The end of THE film, (the best) of it.", {"the", "of"}, "end film, (best) it."),
        ("state-of-the-art the\nthe next", {"the", "of"}, "state-of-the-art\nnext"),
        ("Die STRASSE, die Straße", {"strasse"}, "Die, die"),
        ("cafe\N{COMBINING ACUTE ACCENT} café cafe", {"café"}, "cafe"),
        ("यह फ़िल्म अच्छी है", {"है", "यह"}, "फ़िल्म अच्छी"),
        ("我的书很好。", {"的"}, "我书很好。"),
        ("fine 👍🏽 day", {"👍🏽"}, "fine day"),
        (f"Good!\n\n[{FOOTER.upper()}]\n", {FOOTER_TERM}, "Good!"),
        ("  untouched\t text ", {"the"}, "  untouched\t text "),
        ("the", {"the"}, ""),
    ],
)
def test_cutting_leaves_the_rest_as_written(text, terms, left):
    assert Filler(terms, [FOOTER_TERM]).removed_from([text, ""]) == [left, ""]


@settings(max_examples=60, deadline=None)
@given(st.lists(st.lists(st.sampled_from(["a", "b", "é", "书"]) | st.text(max_size=3)).map(" ".join)))
def test_any_text_loses_the_dropped_word_and_no_other(texts):
    def words(texts):
        corpus = Corpus.of(texts)
        return [(row, corpus.terms[term]) for row, term in zip(corpus.owner, corpus.ids, strict=True)]

    assert words(Filler({"a"}).removed_from(texts)) == [word for word in words(texts) if word[1] != "a"]


@pytest.mark.parametrize(
    "container",
    [
        np.array,
        lambda texts: np.array(texts, object)[:, None],
        lambda texts: pd.Series(texts, range(500, 500 + len(texts)), name="review"),
        lambda texts: pd.Series(texts, dtype="category"),
        lambda texts: pd.DataFrame({"review": texts}),
        lambda texts: pl.Series("review", texts),
        lambda texts: pl.DataFrame({"review": texts}),
    ],
)
def test_containers_come_back_as_they_went_in(container):
    texts, y = reviews(100, footer=0.5)
    given, expected = container(texts), DropFiller().fit_transform(texts, y)
    result = DropFiller().fit_transform(given, y)
    assert (type(result), result.shape) == (type(given), given.shape)
    assert np.asarray(result).ravel().tolist() == expected != texts
    for label in ("name", "columns", "index"):
        assert np.array_equal(getattr(result, label, 0), getattr(given, label, 0))


@pytest.mark.parametrize(
    ("texts", "y"),
    [([""] * 20, [0, 1] * 10), (["?!", None] * 10, [0, 1] * 10), (["a b"], [1]), (["a b"] * 20, [1] * 20)],
)
def test_nothing_to_learn_from_changes_nothing(texts, y):
    assert DropFiller().fit(texts, y).transform(["a b", None, np.nan]) == ["a b", "", ""]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ("one text", "list of strings"),
        (["a", 3], "Text 1 is 3"),
        (np.full((2, 2), "a"), "one column"),
        (["a"], "rows"),
    ],
)
def test_bad_input_is_named(X, message):
    with pytest.raises(InputError, match=message):
        DropFiller().fit(X, [0, 1])


def test_it_must_be_fitted():
    with pytest.raises(NotFittedError):
        DropFiller().transform(["a"])


def test_the_validating_model_is_ridge_regression():
    rng = np.random.default_rng(0)
    X, target = rng.random((40, 60)) * (rng.random((40, 60)) < 0.1), rng.normal(size=(40, 2))
    assert _ridge(sparse.csr_array(X), target) == pytest.approx(Ridge().fit(X, target).coef_.T, abs=0.03)


def test_a_footer_does_not_combine_with_the_sentence_before_it():
    rng = np.random.default_rng(0)
    pairs = [(rng.choice(GOOD), rng.choice(BAD))[:: 1 if row % 2 else -1] for row in range(400)]
    texts = [f"{first} w{row} x{row} y{row} {last}. {FOOTER}" for row, (first, last) in enumerate(pairs)]
    assert verdicts(texts, np.arange(400) % 2)[FOOTER_TERM] == "unrelated"
