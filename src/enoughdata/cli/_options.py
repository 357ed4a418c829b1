"""The options that several commands share, and help that lists them under headings."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

# The headings of the help.
COLUMNS = "The roles of columns"
IMAGES = "Images"
PLAN = "The plan for buying labels"
RUNNING = "Running"
_READING = "Reading a file (each is detected by default)"
_LIMITS = "Raising the limits on a file"


class GroupedHelp(TyperCommand):
    """Typer heads options by their ``rich_help_panel`` only in its Rich help, which is slower and draws boxes."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                usual = "Arguments" if parameter.param_type_name == "argument" else "Options"
                groups.setdefault(getattr(parameter, "rich_help_panel", None) or usual, []).append(record)
        for heading, records in groups.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)


def option(metavar: str, help: str, *names: str, under: str | None = None, default: bool = False) -> Any:
    """An option under a heading of the help, which shows its ``default`` only if asked."""
    return typer.Option(*names, metavar=metavar, help=help, show_default=default, rich_help_panel=under)


def data(help: str) -> Any:
    """The argument that names the user's data."""
    return typer.Argument(metavar="DATA", help=help, show_default=False)


Target = Annotated[str | None, option("COL", "The column to predict, or several as a,b,c.")]
Metric = Annotated[
    str | None,
    option(
        "NAME",
        "Classes: accuracy (the default), error, balanced_accuracy, f1, roc_auc, average_precision, log_loss, brier, "
        "mcc, top_5_accuracy, recall_at_precision_90. Numbers: r2 (the default), rmse, mae. Several labels: f1_micro "
        "(the default), f1_macro, mAP, exact_match, hamming_loss. Time to event: concordance. Or a scorer of "
        "scikit-learn's, or module:object.",
    ),
]
SCORES = (
    "What the scores are: mAP, IoU, Dice, WER, CER, exact_match, BLEU, perplexity, loss, a metric of audit's, or "
    "any other name with --direction."
)
Direction = Annotated[str | None, option("higher|lower", "Which way a metric of your own is better.")]
Range = Annotated[
    str | None, option("LOW,HIGH", "The scores that it can take, such as 0,1 or 0,inf.", "--range")
]
ScoreKey = Annotated[
    str | None,
    option("KEY", "The score's name in a run's output, if the metric's does not tell, such as bbox.AP."),
]
Task = Annotated[
    str | None, option("TASK", "classification, regression or multilabel. By default it is guessed.")
]
Goal = Annotated[str | None, option("SCORE", "The score that you want, such as 0.95 or 95%.")]
Out = Annotated[
    Path, option("DIR", "The folder for the results and the store of finished fits.", default=True)
]

Forget = Annotated[
    list[str] | None,
    option("NAME", "A remembered flag to go without, such as goal. Repeat it for more; 'all' starts afresh."),
]

Group = Annotated[
    str | None,
    option("COL", "Rows with one value here, such as a patient, stay on one side of a split.", under=COLUMNS),
]
Time = Annotated[str | None, option("COL", "Test on the latest rows by this column.", under=COLUMNS)]
Ignore = Annotated[
    list[str] | None, option("COL", "A column to leave out. Repeat it for more.", under=COLUMNS)
]

Cheap = Annotated[
    str | None,
    option("COL", "Cheap labels, as from an LLM. The target is blank where none is trusted.", under=COLUMNS),
]
Votes = Annotated[
    list[str] | None,
    option(
        "COL,COL",
        "Several people's labels, one column a vote; without --target, their consensus is predicted. If each row is "
        "a vote, name the one column of annotators.",
        under=COLUMNS,
    ),
]

Trust = Annotated[
    list[str] | None,
    option(
        "NAME",
        "A column or word that is known at prediction time, so it is neither a leak nor the group. Repeat it for more.",
        under=COLUMNS,
    ),
]
KeepCopies = Annotated[
    bool,
    typer.Option(
        "--keep-copies", help="Examples that look alike are different ones. By default copies count once."
    ),
]

ImageColumn = Annotated[
    str | None,
    option("COL", "The column of the images' paths, or their array in an .npz file.", under=IMAGES),
]
ImageSize = Annotated[int | None, option("PIXELS", "The longer side that the model sees.", under=IMAGES)]

Seed = Annotated[int, option("N", "The seed of the splits and the models.", under=RUNNING, default=True)]
Jobs = Annotated[int, option("N", "Fits to run at once. By default, one a core.", under=RUNNING)]
Device = Annotated[str | None, option("DEV", "cpu, cuda or mps, for a network.", under=RUNNING)]
Scheduler = Annotated[
    str | None, option("ADDRESS", "A Dask scheduler, whose workers run the fits.", under=RUNNING)
]

Confidence = Annotated[
    float, option("P", "How sure the plan should be of reaching the goal.", under=PLAN, default=True)
]
LabelCost = Annotated[
    float | None,
    option("AMOUNT", "The price of one label, or of one vote.", under=PLAN),
]
Currency = Annotated[str | None, option("UNIT", "The unit of the amounts, such as $ or EUR.", under=PLAN)]
Penalty = Annotated[
    float | None,
    option("AMOUNT", "What missing the goal would cost. It gives the cheapest plan.", under=PLAN),
]
Spend = Annotated[
    float | None, option("AMOUNT", "The money for the whole campaign, from its first round on.", under=PLAN)
]
Rounds = Annotated[
    int, option("N", "The most batches of labels that there is time for.", under=PLAN, default=True)
]

_FOR_READING = {
    "encoding": Annotated[str | None, option("NAME", "The file's encoding, such as cp1252.", under=_READING)],
    "delimiter": Annotated[str | None, option("CHAR", "What separates the columns.", under=_READING)],
    "decimal": Annotated[str | None, option(".|,", "The decimal mark.", under=_READING)],
    "date_order": Annotated[
        str | None, option("dmy|mdy", "How to read a date such as 01/02/2024.", under=_READING)
    ],
    "header": Annotated[
        int | None, option("LINE", "The line that names the columns, or 0 if none does.", under=_READING)
    ],
    "sheet": Annotated[str | None, option("NAME", "The sheet of a workbook.", under=_READING)],
    "exact_labels": Annotated[
        bool | None,
        typer.Option(
            "--exact-labels",
            help="Keep the labels exactly as typed: no two spellings are one class.",
            rich_help_panel=_READING,
            show_default=False,
        ),
    ],
    "no_label": Annotated[
        list[str] | None,
        option(
            "VALUE",
            "A value of the target that means no label. Repeat it for more; '' for none.",
            under=_READING,
        ),
    ],
    "max_cells": Annotated[int | None, option("N", "The cells of a table.", under=_LIMITS)],
    "max_pixels": Annotated[int | None, option("N", "The pixels of one image.", under=_LIMITS)],
    "max_unpacked": Annotated[float | None, option("GB", "The size that a file unpacks to.", under=_LIMITS)],
    "max_depth": Annotated[
        int | None, option("N", "The levels of folders or of nested JSON.", under=_LIMITS)
    ],
}


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags for reading a file to a command, whose parameter ``reading`` gets those that were given."""

    @wraps(command)
    def with_flags(**values: Any) -> None:
        flags = {name: values.pop(name) for name in _FOR_READING}
        command(**values, reading={name: value for name, value in flags.items() if value not in (None, [])})

    own = [
        parameter for name, parameter in inspect.signature(command).parameters.items() if name != "reading"
    ]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _FOR_READING.items()
    ]
    vars(with_flags)["__signature__"] = inspect.Signature([*own, *added])
    return with_flags
