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
    label_cost: float | None = None,
    metric: str | Metric | None = None,
    task: str | None = None,
    test: Any = None,
    only: str | Sequence[str] | None = None,
    at: int | Sequence[int] | None = None,
    sizes: Any = None,
    repeats: int = 5,
    currency: str | None = None,
    spend: float | None = None,
    penalty: float | None = None,
    rounds: int | None = None,
    confidence: float | None = None,
    review_cost: float | None = None,
    pool: Any = None,
    previous: Previous = None,
    forget: str | Sequence[str] = (),
    picked: Any = None,
    groups: Any = None,
    time: Any = None,
    event: Any = None,
    sample_weight: Any = None,
    slice_by: Any = None,
    ignore: str | Sequence[Any] = (),
    trust: str | Sequence[str] = (),
    text: str | None = None,
    keep_copies: bool = False,
    cheap: Any = None,
    cheap_cost: float | None = None,
    votes: Any = None,
    exact_labels: bool = False,
    no_label: Any = None,
    max_loss: float | None = None,
    column_costs: Mapping[Any, float] | str | PathLike[str] | None = None,
    boxes: Any = None,
    image_size: int | None = None,
    sample: int | None = None,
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
    """Measure a model on your labelled data, and recommend what to do next.

    An audit measures the learning curve and forecasts the score with more labels. It also looks for what
    wastes labels, such as unrelated columns and wrong labels. The report opens with one recommendation.

    Most calls need only the first five parameters. The others follow in groups. Give ``label_cost`` and
    all later ones by keyword.

    Parameters
    ----------
    X : table, images or texts
        The inputs, in one of these forms:

        - A table: an array, or a pandas or Polars frame of numbers, categories, dates, booleans and text.
        - Images: an array of shape (n, height, width) or (n, height, width, channels), or a sequence of
          images or of their paths.
        - Texts: a sequence of strings.
        - A Hugging Face data set, or a PyTorch data set of ``(input, label)`` pairs. These need no ``y``.
    y : array or str, optional
        The labels, or the name of their column in ``X``. Rows with a missing label count as unlabelled.
    model : str or estimator, optional
        The model to measure. The default, ``"auto"``, chooses one to suit the data.

        - Your own: anything with ``fit`` and ``predict``, a function that returns such an object, or its name
          as ``"module:object"``.
        - For tables: ``"linear"``, ``"forest"``, ``"boosting"``, ``"knn"`` or ``"mlp"``.
        - For images: ``"linear"``, ``"mlp"``, ``"cnn"`` or a PyTorch module.
        - For texts: ``"tfidf"``.
        - For images and texts: ``"encoder"``, or a pretrained encoder by its Hugging Face name or its folder.
    goal : float or str, optional
        The score that you want to reach, such as ``0.95`` or ``"95%"``.
    label_cost : float, optional
        The price of one label. With ``votes``, it is the price of one vote.

    Parameters for what is measured
    -------------------------------
    metric : str or Metric, optional
        How predictions are scored. By default it is accuracy for classes and R² for numbers.
    task : str, optional
        ``"classification"``, ``"regression"`` or ``"multilabel"``. By default it is guessed from ``y``.
    test : tuple or table, optional
        A fixed test set ``(X, y)``. If ``y`` is a column's name, a table with the same columns will do.
    only : str or list of str, optional
        The stages to run, if not all. The learning curve is always measured. The stages are ``"forecast"``,
        ``"inputs"`` (unnecessary columns, regions or words), ``"labels"`` (wrong labels), ``"models"``
        (simple rival models), ``"cheap"`` (cheap labels), ``"dimension"`` (the effective dimension) and
        ``"planning"`` (sample sizes for a study).
    at : int or list of int, optional
        Further numbers of examples to forecast. 2, 4 and 10 times the labelled rows are always forecast.
    sizes : list of int, optional
        The numbers of training examples to measure. By default they about double, up to all training rows.
    repeats : int, default=5
        How many times each size is drawn and fitted.

    Parameters for buying labels
    ----------------------------
    currency : str, optional
        The unit of all prices, such as ``"EUR"``.
    spend : float, optional
        The money for the whole campaign, counted from its first audit. It needs ``label_cost``.
    penalty : float, optional
        What missing the goal would cost you. Labels are advised only where they are worth their price against
        this. By default the goal is worth 30 times the labels of the first audit.
    rounds : int, optional
        The most batches of labels that you have time for. By default, 3.
    confidence : float, optional
        The report also says how large one batch must be to reach the goal with this probability. By
        default, 0.8.
    review_cost : float, optional
        The price of checking one suspect label.
    pool : table, images or texts, optional
        Unlabelled examples in the form of ``X``. The report then says how many labels ``pick`` would save
        over choosing at random.

    Parameters for a later round
    ----------------------------
    previous : Report, str or path, optional
        The last audit's report, or the folder that it was saved in. If that audit was of a part of these
        rows, this one continues it. The model, the goal, the prices and the named columns then apply unless
        you give them again.
    forget : str or list of str, optional
        Parameters of the last audit that should no longer apply, such as ``"goal"``.
    picked : array of bool or str, optional
        True for each row that ``pick`` chose, or the name of such a column. Those rows are no random sample,
        so they are trained on and never tested on.

    Parameters for columns with a role
    ----------------------------------
    groups : array or str, optional
        Each row's group, such as its patient, or the name of that column. No group has rows both in training
        and in testing.
    time : array or str, optional
        Each row's time, as a number or a date, or the name of that column. The model is then tested on the
        latest rows.
    event : array or str, optional
        For survival data: whether each row's event was observed, or the name of that column. ``y`` is then
        the time until the event, or until follow-up ended.
    sample_weight : array or str, optional
        Each row's weight in fitting and scoring, or the name of that column.
    slice_by : array or str, optional
        A value for each row, such as its country, or the name of that column. Each value gets a curve and a
        forecast of its own. Unlike the four above, this column stays an input.
    ignore : str or list, optional
        Columns to leave out.
    trust : str or list of str, optional
        Columns or words that will really be known when the model predicts. They raise no alarm of a leak, and
        such a column is never taken for ``groups``.
    text : str, optional
        The name of a column of texts. That column is then the only input.
    keep_copies : bool, default=False
        Whether examples that are equal, or nearly equal, count separately. By default they count once.

    Parameters for other sources of labels
    --------------------------------------
    cheap : array or str, optional
        Cheap labels, such as an LLM's, or the name of their column. Leave ``y`` missing where there is no
        trusted label. Cheap labels are never an input, and no score is measured against them.
    cheap_cost : float, optional
        The price of one cheap label.
    votes : list of str, DataFrame or str, optional
        Several people's labels for each example: the names of their columns, or a frame with a column for
        each vote. Votes may be missing. Without ``y``, their consensus is the target. If each row is one
        vote, give the name of the column that says who voted.
    exact_labels : bool, default=False
        Whether to keep labels exactly as typed, so that ``"Yes"`` and ``"yes"`` are different classes.
    no_label : value or list, optional
        The values of ``y`` that mean "no label". By default the usual marks are recognised, such as -1 beside
        the classes 0, 1 and 2. With ``""``, only missing values mean that.

    Parameters for choosing a table's columns
    -----------------------------------------
    max_loss : float, optional
        The audit looks for the fewest columns that lose at most this much of the score. By default it is
        0.01, or 1% in a metric with a unit, such as RMSE.
    column_costs : dict, str or path, optional
        What each column costs to collect for one row, by name, or a file of names and costs. The audit then
        looks for the cheapest set of columns instead of the smallest.

    Parameters for images
    ---------------------
    boxes : array of shape (n, 4), optional
        The left, top, right and bottom of each image's object, in pixels. Give NaN where there is no box.
    image_size : int, optional
        For images: the length in pixels of the longer side, as the model sees it.
    sample : int, optional
        The most images that the learning curve uses.

    Parameters for planning a study
    -------------------------------
    width : float, optional
        The wanted width of a test score's 95% confidence interval. By default a few usual widths are listed.
    gap : float, optional
        The difference between two models' scores that a test set should detect. By default a few usual gaps
        are listed.
    power : float, optional
        The wanted probability of detecting that gap. By default, 0.8.
    parameters : int, optional
        The number of candidate parameters of a clinical prediction model. By default they are counted in the
        table.
    horizon : float, optional
        With ``event``: the time at which risk is predicted. By default, the median follow-up.

    Parameters for running
    ----------------------
    budget : float, optional
        A time limit in seconds. The audit then reports what it could measure in that time.
    store : str or path, optional
        A file or folder that keeps finished fits, so that a second run makes only the missing ones.
    cache_key : str, optional
        Your own name for this version of the model's code, such as ``"v2"``. Stored fits are then found by
        this name, and the code is not inspected. Change the name whenever you change the model.
    reuse : bool, default=False
        Whether to use the stored fits of your own model without a check. By default one stored fit is made
        again, and the others are used only if it comes out the same.
    device : str, optional
        ``"cpu"``, ``"cuda"`` or ``"mps"``, for a neural network or another model that has a ``device``
        setting.
    n_jobs : int, default=-1
        How many fits run at once, each on one core. -1 uses every core. The results do not depend on it.
    scheduler : str or distributed.Client, optional
        The address of a Dask scheduler, or a client. Its workers then run the fits.
    random_state : int, default=0
        The seed of the splits, the training subsets and the models.
    progress : bool, optional
        Whether to show progress on standard error. By default it is shown only in a terminal.

    Returns
    -------
    Report
        The findings. Print it for a summary, or call its ``save`` for a web page.

    Examples
    --------
    >>> import enoughdata as ed
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> report = ed.audit(X, y, "linear", goal=0.8, only="forecast", repeats=2, n_jobs=1)
    >>> report.decision.action
    'enough'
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
