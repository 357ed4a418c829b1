"""The audit as Python code calls it, and the demonstration."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

from sklearn.datasets import load_breast_cancer

from enoughdata._audit.campaign import (
    Past,
    Previous,
    audit_options,
    enter,
    forgotten_in_python,
    remembering,
    roles_of,
)
from enoughdata._audit.report import Report
from enoughdata._audit.stages import audit_purpose, run_audit
from enoughdata._campaign.settings import NAMES, Settings, among, given
from enoughdata._curves.arguments import check_seed
from enoughdata._curves.metrics import Metric
from enoughdata._data.additions import Additions
from enoughdata._data.dataset import Dataset, Roles, as_names
from enoughdata._data.options import AuditOptions, PlanningOptions
from enoughdata._data.origin import Origin
from enoughdata._data.request import PythonRequest
from enoughdata._data.votes import are_names
from enoughdata._forecast.options import ForecastOptions
from enoughdata._kinds.door import Amend, Purpose, from_arrays
from enoughdata._notes import Note
from enoughdata._running.runner import Runner
from enoughdata.dimensions import add_columns

_NOISE_COLUMNS = 200
_DEMO_GOAL = 0.95
_DEMO_NOTE = Note.info(
    "demonstration",
    "This is a demonstration: scikit-learn's breast-cancer table (Wolberg, Street and Mangasarian, University of "
    f"Wisconsin), with {_NOISE_COLUMNS} columns of pure noise added on purpose, noise_1 to noise_{_NOISE_COLUMNS}.",
)


def audit(
    X: Any,
    y: Any = None,
    model: Any = None,
    goal: float | str | None = None,
    *,
    previous: Previous = None,
    forget: str | Sequence[str] = (),
    only: str | Sequence[str] | None = None,
    at: int | Sequence[int] | None = None,
    metric: str | Metric | None = None,
    task: str | None = None,
    groups: Any = None,
    time: Any = None,
    event: Any = None,
    sample_weight: Any = None,
    slice_by: Any = None,
    ignore: str | Sequence[Any] = (),
    trust: str | Sequence[str] = (),
    keep_copies: bool = False,
    test: Any = None,
    pool: Any = None,
    picked: Any = None,
    cheap: Any = None,
    votes: Any = None,
    text: str | None = None,
    exact_labels: bool = False,
    no_label: Any = None,
    boxes: Any = None,
    image_size: int | None = None,
    sample: int | None = None,
    max_loss: float | None = None,
    column_costs: Mapping[Any, float] | str | PathLike[str] | None = None,
    sizes: Any = None,
    repeats: int = 5,
    confidence: float | None = None,
    label_cost: float | None = None,
    review_cost: float | None = None,
    cheap_cost: float | None = None,
    penalty: float | None = None,
    spend: float | None = None,
    rounds: int | None = None,
    currency: str | None = None,
    width: float | None = None,
    gap: float | None = None,
    power: float | None = None,
    parameters: int | None = None,
    horizon: float | None = None,
    budget: float | None = None,
    store: str | PathLike[str] | None = None,
    cache_key: str | None = None,
    reuse: bool = False,
    device: str | None = None,
    n_jobs: int | None = -1,
    scheduler: Any = None,
    random_state: int | None = 0,
    progress: bool | None = None,
) -> Report:
    """Say what to do next, from how data-efficient the model is, how much more it needs, and what wastes labels.

    Parameters
    ----------
    X
        An array, or a pandas or Polars frame of numbers, categories, dates, booleans and text.
        Or images: an array of shape (n, H, W) or (n, H, W, C), or a sequence of images or of their paths.
        Or texts: a sequence of strings. Or any of them as a data set of Hugging Face, or as one of PyTorch with
        ``(input, label)`` pairs; these need no ``y``.
    y, groups, time, sample_weight, slice_by
        Each is one value a row, or the name of a column of ``X``, which then is no input (but for ``slice_by``).
        The report has a curve and a forecast for each value of ``slice_by``.
    event
        Likewise, whether an event was observed. ``y`` is then the time until it, or until follow-up ended.
    model
        ``"auto"`` (the default), ``"module:object"``, anything with ``fit`` and ``predict``, or a function that
        returns one. For tables also ``"linear"``, ``"forest"``, ``"boosting"``, ``"knn"`` or ``"mlp"``; for
        images ``"linear"``, ``"mlp"``, ``"cnn"`` or a PyTorch module; for texts ``"tfidf"``; and for those two
        ``"encoder"``, or a pretrained one by its name on Hugging Face or its folder.
    goal
        The score that you want to reach.
    previous
        The last round's report, or its folder. If it was of a part of these rows, this is the next round: it keeps
        the earlier ones in ``rounds``, and the model, goal, prices and named columns apply unless given again.
    forget
        The names of remembered parameters to go without, such as ``"goal"``.
    only
        The stages to run, of ``"forecast"``, ``"inputs"``, ``"labels"``, ``"models"`` (simple rivals),
        ``"cheap"``, ``"dimension"`` and ``"planning"``. The curve is always measured.
    at
        Numbers of examples to forecast, beside 2, 4 and 10 times the labelled rows.
    ignore
        Columns to leave out.
    trust
        Columns or words that will be known when the model predicts. They raise no alarm of a leak, and such a
        column does not become the group.
    keep_copies
        Whether examples that are equal, or nearly, are different examples. By default copies count once.
    test
        A fixed test set: ``(X, y)``, or a table with the same columns when ``y`` is a name.
    pool
        Unlabelled examples in the form of ``X``. The report then says what picking among them would save.
    picked
        True for each row that :func:`pick` chose, or the name of such a column. Those rows are never tested on.
    cheap
        Labels from an LLM, from rules or from an old model: one a row, or the name of a column. ``y`` is missing where
        there is no trusted label. They are never an input, and nothing is scored against them.
    votes
        Several people's labels: the names of their columns, or a frame with one column a vote and gaps. Without ``y``,
        their consensus is the target. A single name means that each row is a vote, and is the annotators' column.
    text
        The column of ``X`` to audit as texts, leaving the others out.
    exact_labels
        Whether to keep the labels exactly as typed, so that ``"Yes"`` and ``"yes"`` are different classes.
    no_label
        The value of ``y`` that means "no label", or a list of them. By default the usual ones are recognised, such
        as -1 beside the classes 0, 1 and 2. With ``""``, only gaps mean that.
    boxes
        For images: the left, top, right and bottom of each one's object, in pixels; NaN where there is none.
    image_size, sample
        For images: the longer side at which the model sees them, and the most of them that the curve uses.
    max_loss
        For tables: how much of the score the smallest set of columns may lose. By default 0.01, or 1% in a metric
        with a unit.
    column_costs
        For tables: what each column costs to collect for one row, by name, or a file of names and costs. The
        audit then looks for the cheapest set that is enough.
    confidence, label_cost, penalty, rounds
        The terms of the plan for collecting labels; see :meth:`Forecast.plan`. A ``label_cost`` alone prices them.
    spend
        The money for the whole campaign, from its first round on. It needs a ``label_cost``.
    review_cost
        The price of a second look at one suspect label.
    cheap_cost
        The price of one cheap label. With ``votes``, ``label_cost`` is that of one vote.
    currency
        The unit of those amounts, such as ``"$"`` or ``"EUR"``.
    width, gap, power, parameters, horizon
        For planning a study, as in :mod:`enoughdata.size`. By default a few usual widths and gaps are tabulated at a
        power of 0.8, the parameters are counted in the table, and the horizon is the median follow-up.
    budget
        Seconds for the whole audit, which then reports what it has measured.
    device
        ``"cpu"``, ``"cuda"`` or ``"mps"``, for a model that has a ``device`` setting.
    scheduler
        The address of a Dask scheduler, or a client, whose workers run the fits.

    The other parameters are those of :func:`learning_curve`.
    """
    arguments = dict(locals()) | {"ignore": as_names(ignore), "trust": as_names(trust)}
    if are_names(votes) and not isinstance(votes, str):
        arguments["votes"] = list(map(str, votes))
    typed = given(among(arguments, set(NAMES) - {"pool", "boxes"}))
    runner = Runner(
        store=store,
        cache_key=cache_key,
        reuse=reuse,
        n_jobs=n_jobs,
        scheduler=scheduler,
        device=device,
        budget=budget,
        progress=progress,
    )
    seed = check_seed(random_state)
    planning = PlanningOptions(width, gap, power, parameters, horizon)

    def read(settings: Settings, additions: Additions | None, amend: Amend) -> tuple[Dataset, AuditOptions]:
        options = audit_options(
            settings,
            at,
            seed=seed,
            device=device,
            sizes=sizes,
            repeats=repeats,
            only=only,
            no_label=settings.get("no_label"),
            planning=planning,
        )
        request = PythonRequest(
            X,
            roles_of(settings),
            options,
            test,
            settings.get("text"),
            boxes,
            pool,
            exact_labels=settings.get("exact_labels", False),
            additions=additions,
        )
        return from_arrays(request, audit_purpose(options), amend), options

    with runner:
        entry = enter(Past.of(previous), typed, forgotten_in_python(forget), read)
        return remembering(entry, run_audit(entry.dataset, entry.options, runner, entry.progress))


def run_demo(runner: Runner) -> Report:
    """The audit of a linear model, the case that the theory of unrelated dimensions describes."""
    cancer = load_breast_cancer(as_frame=True)
    table = add_columns(cancer.data, _NOISE_COLUMNS).assign(diagnosis=cancer.target_names[cancer.target])
    options = AuditOptions("linear", forecast=ForecastOptions(_DEMO_GOAL))
    dataset = from_arrays(PythonRequest(table, Roles("diagnosis"), options), Purpose())
    origin = Origin(f"Breast cancer with {_NOISE_COLUMNS} noise columns added")
    return run_audit(replace(dataset.noting(_DEMO_NOTE), origin=origin), options, runner)
