import numpy as np
import pytest

from enoughdata._errors import InputError
from enoughdata.dimensions import add_phrases


def test_none_and_all_of_the_phrases():
    texts, phrases = ["a fine film", "dull"], [["a", "a film"], []]
    assert add_phrases(texts, phrases, share=0) == texts
    assert add_phrases(texts, phrases) == ["a fine film a a film", "dull"]


def test_a_share_holds_on_average_and_is_part_of_a_larger_one():
    texts, phrases = ["x"] * 2000, [["a", "b", "c"]] * 2000
    half, most = (add_phrases(texts, phrases, share=share) for share in (0.5, 0.8))
    assert np.mean([len(text.split()) - 1 for text in half]) == pytest.approx(1.5, abs=0.05)
    assert all(set(few) <= set(more) for few, more in zip(half, most, strict=True))
    assert set(half) == {"x a", "x b", "x c", "x a b", "x a c", "x b c"}


@pytest.mark.parametrize(
    ("texts", "phrases", "message"),
    [
        (["a", "b"], ["so", "it is"], "one list of phrases for each"),
        (["a", "b"], [["so"]], "one list of phrases for each"),
        ("ab", [[], []], "single string"),
        (["a", None], [[], []], "Text 1 is None"),
    ],
)
def test_bad_input_is_refused(texts, phrases, message):
    with pytest.raises(InputError, match=message):
        add_phrases(texts, phrases)
