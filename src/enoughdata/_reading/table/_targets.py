"""Several columns of a table as one target."""

import pandas as pd

from enoughdata._errors import InputError
from enoughdata._reading._columns import is_numeric
from enoughdata._reading._names import find_column, matches


def with_joint_target(frame: pd.DataFrame, target: str) -> pd.DataFrame:
    """If ``target`` lists columns as ``a,b,c``, one column of that name takes their place. Its cells are mappings."""
    if "," not in target or matches(target, frame.columns):
        return frame
    names = list(
        dict.fromkeys(find_column(name.strip(), frame.columns, "the table") for name in target.split(","))
    )
    numbers = frame[names].apply(_as_flags_or_numbers)
    cells = pd.Series(numbers.to_dict("records"), frame.index, object).where(numbers.notna().all(axis=1))
    return frame.drop(columns=names).assign(**{target: cells})


def _as_flags_or_numbers(column: pd.Series) -> pd.Series:
    if is_numeric(column.dtype):
        return column
    flags = column.astype(object).str.lower().map({"true": 1, "yes": 1, "false": 0, "no": 0})
    if flags.count() < column.count():
        raise InputError(
            f"Each of several target columns holds numbers, or yes and no, but {column.name!r} has "
            f"{str(column[column.notna() & flags.isna()].iloc[0])!r}. Audit that one by itself."
        )
    return flags
