"""The data sets of Hugging Face and of PyTorch, as the tables, images or texts that they hold."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._arrays import on_host
from enoughdata._errors import InputError, listing
from enoughdata._inputs._roles import Roles
from enoughdata._reading._names import matches
from enoughdata._reading.table import find_column
from enoughdata._rows import is_lazy

TARGET_NAMES = ("target", "label", "labels", "class", "y")


def unpacked(X: Any, roles: Roles, test: Any) -> tuple[Any, Roles, Any]:
    """The inputs, their roles and the test set. Anything but such a data set stays as it is."""
    if isinstance(X, dict) and X and all(map(_is_hugging_face, X.values())):
        if "train" not in X:
            raise InputError(f"X has the splits {listing(X)}, and none called 'train'. Give one of them.")
        if test is None:
            held_out = (X[name] for name in ("test", "validation") if name in X)
            test = next((split for split in held_out if not _hides_labels(split, roles.y)), None)
        X = X["train"]
    on_cpu = {role: on_host(values) for role, values in vars(roles).items()}
    inputs, own = _unpacked(on_host(X) if hasattr(X, "shape") else X, Roles(**on_cpu))
    if isinstance(test, tuple):
        test = tuple(on_host(part) if hasattr(part, "shape") else part for part in test)
    if own.y is None:
        raise InputError("There are no targets. Give y, or a data set whose items are (input, label) pairs.")
    if not isinstance(test, tuple) and (_is_hugging_face(test) or _has_pairs(test)):
        held, its = _unpacked(test, Roles(roles.y if isinstance(roles.y, str) else None))
        test = held if isinstance(its.y, str) else (held, its.y)
    return inputs, own, test


def unlabelled(pool: Any) -> Any:
    """The inputs of a pool."""
    return _unpacked(pool, Roles(()))[0] if _is_hugging_face(pool) else pool


def _is_hugging_face(X: Any) -> bool:
    return hasattr(X, "features") and hasattr(X, "column_names") and hasattr(X, "__len__")


def _hides_labels(split: Any, target: Any) -> bool:
    """Whether every label is -1, as in the test split of a public benchmark."""
    names = [target] if isinstance(target, str) else TARGET_NAMES
    columns = [fit for name in names for fit in matches(name, split.column_names)]
    return len(columns) == 1 and all(label in (-1, None) for label in split.with_format(None)[columns[0]])


def _has_pairs(X: Any) -> bool:
    return (
        is_lazy(X)
        and hasattr(X, "__len__")
        and not isinstance(X, dict | str)
        and len(X) > 0
        and isinstance(X[0], tuple)
    )


def _unpacked(X: Any, roles: Roles) -> tuple[Any, Roles]:
    if _is_hugging_face(X):
        return _from_hugging_face(X.with_format(None), roles)
    if not _has_pairs(X):
        return X, roles
    if np.ndim(on_host(X[0][0])) > 1:  # Images, which stay unread until they are needed.
        y = roles.y if roles.y is not None else [on_host(X[row][1]) for row in range(len(X))]
        return X, replace(roles, y=np.asarray(y) if roles.y is None else y)
    inputs, labels = zip(*(map(on_host, X[row][:2]) for row in range(len(X))), strict=True)
    roles = replace(roles, y=np.asarray(labels)) if roles.y is None else roles
    return list(inputs) if isinstance(inputs[0], str) else np.stack(inputs), roles


def _from_hugging_face(data: Any, roles: Roles) -> tuple[Any, Roles]:
    images = [name for name, feature in data.features.items() if type(feature).__name__ == "Image"]
    frame = (
        pd.DataFrame(index=range(len(data)))
        if images == data.column_names
        else data.remove_columns(images).to_pandas()
    )
    for name in frame:
        if classes := getattr(data.features[name], "names", None):
            frame[name] = frame[name].map(dict(enumerate(classes)))  # -1 stands for no label.
    if roles.y is None:
        if len(usual := [name for name in frame if name.casefold() in TARGET_NAMES]) != 1:
            raise InputError(
                f"Say which column to predict, with y=. The data set has {listing(data.column_names)}."
            )
        roles = replace(roles, y=usual[0])
    ignored = set(map(str, roles.ignore))
    if not (used := [name for name in images if name not in ignored]):
        return frame, replace(roles, ignore=tuple(name for name in roles.ignore if name not in images))
    if len(used) > 1:
        raise InputError(f"The columns {listing(used)} all hold images. Leave all but one out, with ignore=.")
    values = {role: frame[find_column(name, frame, "the data set")] for role, name in roles.named.items()}
    return data[used[0]], replace(roles, ignore=(), **values)
