"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _text(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


Data = Annotated[
    Path,
    typer.Argument(metavar="DATA", help="A CSV, TSV, Excel, Parquet or JSON Lines file.", show_default=False),
]
Target = Annotated[str | None, _text("COL", "The column to predict.")]
Metric = Annotated[
    str | None,
    _text(
        "NAME",
        "accuracy (the default for classes), error, balanced_accuracy, f1, roc_auc, log_loss, rmse, mae, or r2 "
        "(the default for numbers).",
    ),
]
Model = Annotated[
    str | None, _text("NAME", "auto (the default), linear, forest, boosting, knn, mlp, or module:object.")
]
Task = Annotated[str | None, _text("TASK", "classification or regression. By default it is guessed.")]
Group = Annotated[
    str | None, _text("COL", "Rows with one value here, such as a patient, stay on one side of a split.")
]
Time = Annotated[str | None, _text("COL", "Test on the latest rows by this column.")]
Ignore = Annotated[list[str] | None, _text("COL", "A column to leave out. Repeat it for more.")]
Seed = Annotated[int, typer.Option(metavar="N", help="The seed of the splits and the models.")]
Jobs = Annotated[int, _text("N", "Fits to run at once. By default, one a core.")]
Out = Annotated[
    Path, typer.Option(metavar="DIR", help="The folder for the results and the store of finished fits.")
]

Goal = Annotated[str | None, _text("SCORE", "The score that you want, such as 0.95 or 95%.")]
Confidence = Annotated[
    float, typer.Option(metavar="P", help="How sure the plan should be of reaching the goal.")
]
LabelCost = Annotated[
    float | None, _text("AMOUNT", "The price of one label. With --penalty, it gives the cheapest plan.")
]
Penalty = Annotated[float | None, _text("AMOUNT", "What missing the goal would cost.")]
Rounds = Annotated[int, typer.Option(metavar="N", help="The most batches of labels that there is time for.")]

Encoding = Annotated[
    str | None, _text("NAME", "The file's encoding, such as cp1252. By default it is detected.")
]
Delimiter = Annotated[str | None, _text("CHAR", "What separates the columns. By default it is detected.")]
Decimal = Annotated[str | None, _text(".|,", "The decimal mark. By default it is detected.")]
DateOrder = Annotated[str | None, _text("dmy|mdy", "How to read a date such as 01/02/2024.")]
Header = Annotated[int | None, _text("LINE", "The line that names the columns, or 0 if none does.")]
Sheet = Annotated[str | None, _text("NAME", "The sheet of a workbook.")]
MaxCells = Annotated[int | None, _text("N", "Raise the limit on a table's size.")]


def reading_options(context: typer.Context) -> dict[str, Any]:
    """The options for reading a file that the user gave."""
    names = ("encoding", "delimiter", "decimal", "date_order", "header", "sheet", "max_cells")
    return {name: context.params[name] for name in names if context.params[name] is not None}


def plan_terms(context: typer.Context) -> dict[str, Any]:
    """The terms on which labels would be bought. A confidence of 90 is 90%."""
    terms = {name: context.params[name] for name in ("confidence", "label_cost", "penalty", "rounds")}
    return terms | {"confidence": terms["confidence"] / 100} if 50 <= terms["confidence"] < 100 else terms
