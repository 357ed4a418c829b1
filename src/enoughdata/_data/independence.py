"""Making the examples of a data set independent, so that no split can flatter a score.

Rows of one patient or customer become a group, which stays on one side of every split. Copies of one example
count once.
"""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from enoughdata._arrays import concatenated
from enoughdata._curves.arguments import check_groups
from enoughdata._curves.copies import first_of_each, joined
from enoughdata._curves.splits import group_codes, time_ranks
from enoughdata._curves.targets import MOST_GUESSED_CLASSES
from enoughdata._data.dataset import Dataset, Examples, kept_apart
from enoughdata._errors import InputError, count, option, remedy
from enoughdata._io.columns import as_strings, is_numeric
from enoughdata._io.identifiers import chance_to_differ, filled_down, names_units, target_codes, unit_columns
from enoughdata._notes import Note

# Where more of the sets of copies than this have several labels, the copies were labelled one by one.
_MOST_DISAGREEING = 0.1
_MOST_CROSSING = 0.05  # Of the rows.
_NEARLY_ALL = 0.9  # Of a class.


def grouped_by_identifier(dataset: Dataset, trusted: Collection[str], *, keep_input: bool) -> Dataset:
    """The data set with a repeating identifier as its groups, if it has one and no groups were given.

    An identifier that was left out of the inputs counts too. The column stops being an input, unless ``keep_input``
    or it may be a quantity. Another identifier that the groups do not keep together raises an alarm.
    """
    train = dataset.train
    units = unit_columns(train.all_columns(), train.y, trusted, no_inputs=train.others.columns)
    groups = train.groups
    if groups is None and units:
        chosen = units.pop(0)
        groups = chosen.groups()
        may_be_a_quantity = is_numeric(chosen.column.dtype) and not names_units(chosen.name)
        dataset = _with_groups(dataset, chosen.name, keep_input or may_be_a_quantity)
    if groups is None:
        return dataset
    split = [unit.name for unit in units if unit.is_telling and _crosses(unit.column, groups)]
    return dataset.noting(*map(_about_split_units, split))


def _with_groups(dataset: Dataset, name: object, keep_input: bool) -> Dataset:
    if name in dataset.train.frame:
        dataset = replace(dataset, unlabelled=_grouped_by(dataset.unlabelled, name, keep_input))
    dataset = dataset.with_parts([_grouped_by(part, name, keep_input) for part in dataset.parts])
    units = len(np.unique(dataset.train.groups))
    said = (
        f"Column {str(name)!r} looks like the ID of a patient, customer or other unit: {units:,} of them share the "
        f"rows. Each stayed on one side of every split, so the scores are for new ones. If the model will only meet "
        f"these same ones, pass {option('trust', name)}."
    )
    dataset = replace(dataset, columns=dataset.columns | {"groups": str(name)})
    return kept_apart(dataset.noting(Note.info("grouped_by_identifier", said)))


def _crosses(units: pd.Series, groups: np.ndarray) -> bool:
    """Whether more than a few rows belong to a unit that lies in several groups."""
    groups_of_unit = pd.Series(group_codes(groups)).groupby(units.to_numpy()).transform("nunique")
    return bool((groups_of_unit > 1).mean() > _MOST_CROSSING)


def _about_split_units(name: object) -> Note:
    return Note.alarm(
        "units_split",
        f"Column {str(name)!r} looks like the ID of a patient, customer or other unit, whose rows lie in several "
        f"groups. So the model is tested on units that it has seen. Keep them together with {option('groups', name)}. "
        f"If the model will only meet these same ones, pass {option('trust', name)}.",
    )


def _grouped_by(part: Examples, name: object, keep_input: bool) -> Examples:
    table = part.all_columns()
    if name not in table:
        return part
    part = replace(part, groups=as_strings(filled_down(table[name])))
    if keep_input or name not in part.frame or part.frame.shape[1] == 1:
        return part
    frame = part.frame.drop(columns=[name])
    return replace(part, X=frame, frame=frame, others=table.drop(columns=frame.columns))


def with_kin(
    dataset: Dataset, trusted: Collection[str], find_copies: Callable[[Dataset], np.ndarray] | None
) -> Dataset:
    """The data set with the ``kin`` of its examples, if some have only a cheap label.

    No split is drawn for those, so each fit must leave out the ones that are copies or group-mates of its test rows.
    An ID may repeat only among them, and so have gone unnoticed.
    """
    cheap = dataset.cheaply_labelled
    if not len(cheap):
        return dataset
    parts = [*dataset.parts, cheap]
    table = pd.concat([part.all_columns() for part in parts], ignore_index=True)
    numberings = [np.arange(len(table))]
    if cheap.groups is not None:
        check_groups(
            dataset.unlabelled.groups, pd.notna(dataset.unlabelled.cheap), "those with a cheap label alone"
        )
        groups = ([None] * len(part) if part.groups is None else part.groups for part in parts)
        numberings.append(group_codes([group for own in groups for group in own]))
    elif (name := dataset.columns.get("groups")) in table:
        numberings.append(group_codes(filled_down(table[name])))
    elif units := unit_columns(table, None, trusted, no_inputs=table.columns):
        numberings.append(group_codes(units[0].groups()))
    if find_copies:
        everything = Examples(
            concatenated([part.X for part in parts]),
            concatenated([part.frame for part in parts]),
            np.zeros(len(table)),
            rows=numberings[0],
            others=table[[]],
        )
        numberings.append(find_copies(replace(dataset, train=everything, test=None)))

    *kin, of_cheap = np.split(joined(*numberings), np.cumsum([len(part) for part in dataset.parts]))
    of_unlabelled = np.full(len(dataset.unlabelled), -1)
    of_unlabelled[pd.notna(dataset.unlabelled.cheap)] = of_cheap
    dataset = dataset.with_parts(
        [replace(part, kin=own) for part, own in zip(dataset.parts, kin, strict=True)]
    )
    return replace(dataset, unlabelled=replace(dataset.unlabelled, kin=of_unlabelled))


def copies_counted_once(dataset: Dataset, copies: np.ndarray, noun: str) -> Dataset:
    """The data set without the ``copies``, which number the training examples and then the test examples.

    Training examples that copy a test example are left out. Of the others, one of each set stays. But copies that
    often differ in their labels were each labelled, or are different people. They all stay, each set as one group.
    """
    y = np.concatenate([part.y for part in dataset.parts])
    copies = without_whole_classes(copies, y)
    if len(np.unique(copies)) == len(copies):
        return dataset
    if_not = if_no_copies()

    parts = dataset.parts
    notes = []
    numbers = np.split(copies, [len(dataset.train)])[: len(parts)]
    is_tested = np.isin(numbers[0], copies[len(dataset.train) :])
    if is_tested.any():
        if is_tested.all():
            raise InputError(
                f"Every training {noun} has a copy in the test set. Test on other {noun}s. {if_not}"
            )
        parts[0] = parts[0].where(~is_tested)
        numbers[0] = numbers[0][~is_tested]
        notes.append(f"Left out {count(is_tested.sum(), f'training {noun}')} with a copy in the test set.")

    labels = target_codes(y)
    if _labels_agree(copies, labels):
        before = sum(map(len, parts))
        parts = [part.where(_one_of_each(part, own)) for part, own in zip(parts, numbers, strict=True)]
        if repeats := before - sum(map(len, parts)):
            notes.append(
                f"{count(repeats, f'{noun} is a copy', f'{noun}s are copies')} of another, exactly or nearly. "
                "Each example was counted once."
            )
    elif (groups := _groups_with_copies(parts[0], numbers[0])) is not None:
        dataset = replace(dataset, only_copies_are_grouped=parts[0].groups is None)
        parts[0] = replace(parts[0], groups=groups)
        notes.append(
            f"Some {noun}s are copies of others, exactly or nearly, but with other labels. "
            "Copies stayed on one side of every split."
        )
    if notes:
        dataset = dataset.noting(Note.info("copies", " ".join([*notes, if_not])))
    return dataset.with_parts(parts)


def if_no_copies() -> str:
    """The sentence that says how to keep examples that were taken for copies."""
    keep_them = remedy(cli="--keep-copies", python="keep_copies=True")
    return f"If they are different examples that only look alike, pass {keep_them}."


def _holds_classes(y: np.ndarray) -> bool:
    if y.ndim > 1 or y.dtype.names:
        return False
    return y.dtype.kind not in "iuf" or len(np.unique(y)) <= MOST_GUESSED_CLASSES


def without_whole_classes(copies: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Examples that are alike and make up nearly all of their class are that class, and no copies."""
    if not _holds_classes(y):
        return copies
    table = pd.DataFrame({"copies": copies, "y": y})
    share_of_class = table.groupby(["copies", "y"]).transform("size") / table.groupby("y").transform("size")
    is_class = (share_of_class >= _NEARLY_ALL).groupby(copies).transform("all")
    return np.where(is_class, -1 - np.arange(len(y)), copies)


def _labels_agree(copies: np.ndarray, labels: np.ndarray) -> bool:
    """Whether nearly every set of copies has one label, and clearly more often than strangers would.

    Where one class is very common, different people mostly share their label too.
    """
    sets = pd.Series(labels).groupby(copies)
    disagreeing = (sets.nunique()[sets.size() > 1] > 1).mean()
    return bool(disagreeing <= min(_MOST_DISAGREEING, chance_to_differ(labels) / 3))


def _one_of_each(part: Examples, copies: np.ndarray) -> np.ndarray:
    """Marks the example that stands for each set: the earliest with the set's commonest label.

    A set within one of the user's groups, such as a patient's similar visits, is on one side already. Only its
    exact copies go.
    """
    table = pd.DataFrame({"copies": copies, "label": target_codes(part.y)})
    if part.groups is not None:
        is_in_one_group = pd.Series(group_codes(part.groups)).groupby(copies).transform("nunique") == 1
        inputs = pd.util.hash_pandas_object(
            part.frame.apply(as_strings)[is_in_one_group.to_numpy()], index=False
        )
        table["inputs"] = np.uint64(0)
        table.loc[is_in_one_group, "inputs"] = inputs.to_numpy()
    same_example = [name for name in table if name != "label"]
    table["votes"] = table.groupby(list(table)).transform("size")
    table["time"] = 0 if part.time is None else time_ranks(part.time)
    ranked = table.sort_values(["votes", "time"], ascending=[False, True])
    return ~ranked.duplicated(same_example).sort_index().to_numpy()


def _groups_with_copies(part: Examples, copies: np.ndarray) -> np.ndarray | None:
    """The groups, merged wherever copies lie in several. None if that changes nothing."""
    groups = np.arange(len(part)) if part.groups is None else group_codes(part.groups)
    if (groups == groups[first_of_each(copies)]).all():
        return None
    return joined(groups, copies)
