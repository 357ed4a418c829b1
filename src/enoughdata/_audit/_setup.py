"""From the user's arguments to a checked experiment. Every fault in them is found here, before any fit."""

from dataclasses import dataclass, replace
from typing import Any

from enoughdata._audit._named_models import build_model, resolve_model
from enoughdata._audit._subject import Roles, Subject, check_size, keep_apart, make_subject, make_test
from enoughdata.curves._design import Design, design
from enoughdata.curves._metrics import Metric, get_metric
from enoughdata.curves._models import fresh_model
from enoughdata.curves._target import choose_task
from enoughdata.curves._variant import Variant


@dataclass(frozen=True, eq=False)
class Setup:
    """``guessed`` says that nothing but the target's values settled the task."""

    subject: Subject
    test: Subject | None
    design: Design
    model_description: str
    guessed: bool
    seed: int
    warnings: list[str]


def set_up(
    X: Any,
    roles: Roles,
    *,
    model: Any,
    metric: str | Metric | None,
    task: str | None,
    seed: int,
    test: Any = None,
    device: str | None = None,
    sizes: Any = None,
    repeats: int = 5,
    sources: tuple[str, str] = ("the table", "the test set"),
) -> Setup:
    """Check everything, and plan the fits. ``sources`` are what messages call the table and the test set."""
    scorer, model = None if metric is None else get_metric(metric), resolve_model(model)
    subject, held_out = make_subject(X, roles, sources[0]), None
    warnings: list[str] = []
    if test is not None:
        held_out = make_test(test, subject, roles, sources[1])
        subject, warnings = keep_apart(subject, held_out)
    check_size(subject)
    named = isinstance(model, str)
    chosen, guessed = choose_task(subject.y, task, scorer, None if named else fresh_model(model, 0))
    if chosen == "classification" and subject.y.dtype.kind == "f" and (subject.y % 1).any():
        # scikit-learn takes no class such as 0.5.
        subject = replace(subject, y=subject.y.astype(str))
        held_out = held_out and replace(held_out, y=held_out.y.astype(float).astype(str))
    model, description = build_model(model, chosen, subject.frame, device)
    pair = None if held_out is None else (held_out.X, held_out.y, held_out.sample_weight)
    planned = design(
        {"all": Variant(model, subject.X, pair)},
        subject.y,
        sizes=sizes,
        repeats=repeats,
        metric=scorer,
        groups=subject.groups,
        time=subject.time,
        sample_weight=subject.sample_weight,
        random_state=seed,
        task=chosen,
    )
    return Setup(subject, held_out, planned, description, guessed, seed, warnings)
