"""A scikit-learn transformer that drops the words which waste data."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from enoughdata._checks import need_count
from enoughdata._kinds.texts._strings import as_texts, like_texts
from enoughdata._kinds.texts.words._choice import choose, removals
from enoughdata._kinds.texts.words._cutting import Filler
from enoughdata._kinds.texts.words._evidence import weigh
from enoughdata._kinds.texts.words._sample import MOST_ROWS, draw_texts
from enoughdata.dimensions._sampling import FEWEST_ROWS


class DropFiller(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Drop the words and boilerplate that say nothing about the target, judged from the training texts alone.

    Cross-validation of a bag of words within the training texts settles how much goes: nothing, the unrelated
    words and boilerplate, or also the common words that few texts leave undecided. It takes a list, an array,
    or a pandas or Polars series or one-column frame, and returns the same kind. A missing text becomes empty.

    Parameters
    ----------
    random_state
        The seed of the folds.
    repeats
        Whether it may also drop a passage that its own text has said before, such as a quoted reply.
    task
        ``"classification"`` or ``"regression"``; by default it is guessed from ``y``.
    max_rows
        More texts are sampled down to this many.

    Attributes
    ----------
    verdicts_
        By word or phrase, commonest first: ``necessary``, ``unrelated`` or ``undecided``. Those too rare to test
        are left out, and stay in the texts.
    dropped_
        The words and phrases that go, in lower case.
    drops_repeats_
        Whether repeated passages go.
    """

    def __init__(
        self,
        random_state: int | None = 0,
        *,
        repeats: bool = True,
        task: str | None = None,
        max_rows: int = MOST_ROWS,
    ) -> None:
        self.random_state = random_state
        self.repeats = repeats
        self.task = task
        self.max_rows = max_rows

    def fit(self, X: Any, y: Any, groups: Any = None, time: Any = None) -> Self:
        """Choose what to drop. ``groups`` and ``time`` say how texts depend on each other."""
        need_count(FEWEST_ROWS, max_rows=self.max_rows)
        options = {"task": self.task, "most_rows": self.max_rows, "random_state": self.random_state}
        sample = draw_texts(X, y, groups=groups, time=time, **options)  # type: ignore[arg-type]
        fresh, rows = sample.fresh, len(sample.y)
        evidence = weigh(fresh, sample.target, sample.dependence.units())
        enough = rows >= FEWEST_ROWS and len(fresh.ids) and sample.target.any()
        self.drops_repeats_, level = choose(sample, self.repeats) if enough else (False, 0)
        tested = evidence.commonest_first()
        dropped = removals(fresh, evidence, rows)[level]
        terms = np.array(fresh.terms, object)
        self.verdicts_ = pd.Series(evidence.verdicts[tested], terms[tested], name="verdict")
        self.dropped_: list[str] = terms[tested[dropped[tested]]].tolist()
        self._phrases = sample.phrases
        return self

    def transform(self, X: Any) -> Any:
        """The texts without their filler. All else stays as it was written."""
        check_is_fitted(self)
        filler = Filler(self.dropped_, self._phrases, self.drops_repeats_)
        return like_texts(filler.removed_from(as_texts(X)), X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.string = tags.input_tags.allow_nan = True
        tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, False
        tags.transformer_tags.preserves_dtype = []
        return tags
