"""A program written against the released functions, classes, arguments and flags keeps working.

``released_interface.json`` is `interface()` of the last release. Add to it at a release; never take from it.
"""

import inspect
import json
import re
from importlib import import_module
from pathlib import Path

import pytest
import typer

PACKAGES = ["", ".data", ".dimensions", ".networks", ".studies", ".theory"]
RELEASED = Path(__file__).with_name("released_interface.json")


def parameters(function):
    def default(value):
        if value is inspect.Parameter.empty:
            return "required"
        return repr(value) if isinstance(value, str | int | float | tuple | None) else type(value).__name__

    return [
        [p.name, p.kind.name, default(p.default)] for p in inspect.signature(function).parameters.values()
    ]


def members(cls):
    """The public methods, properties and fields that this package gives a class."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("enoughdata")]
    names = {name for base in ours for name in (*vars(base), *vars(base).get("__annotations__", ()))}
    return {
        name: parameters(member) if callable(member := getattr(cls, name, None)) else []
        for name in sorted(names)
        if not name.startswith("_") and not name.endswith("_request")
    }


def flags(command, path):
    if hasattr(command, "commands"):
        for name, inner in command.commands.items():
            yield from flags(inner, f"{path} {name}")
    for position, p in enumerate(command.params):
        for name in p.opts if p.param_type_name == "option" else [f"argument {position}"]:
            yield f"{path} {name}", [p.required, p.multiple, getattr(p, "is_flag", False), str(p.default)]


def interface():
    signatures = {}
    for package in map(import_module, (f"enoughdata{name}" for name in PACKAGES)):
        for name in package.__all__:
            item, path = getattr(package, name), f"{package.__name__}.{name}"
            is_class = inspect.isclass(item)
            signatures[path] = [] if is_class and issubclass(item, Exception) else parameters(item)
            if is_class:
                signatures |= {f"{path}.{member}": found for member, found in members(item).items()}
    app = typer.main.get_command(import_module("enoughdata.cli").app)
    return {"signatures": signatures, "flags": dict(flags(app, "enoughdata"))}


@pytest.fixture(scope="module")
def then_and_now():
    return json.loads(RELEASED.read_text(encoding="utf-8")), interface()


def accepts_old_calls(old, new):
    def positional(signature):
        return [p[:2] for p in signature if p[1].startswith("POSITIONAL")]

    # A parameter that was required may have gained a default.
    now = {p[0]: p for p in new}
    added = [p for p in new if p[0] not in {p[0] for p in old}]
    return (
        all(p in new or (p[2] == "required" and now.get(p[0], [])[:2] == p[:2]) for p in old)
        and positional(new)[: len(positional(old))] == positional(old)
        and all(p[2] != "required" or p[1].startswith("VAR") for p in added)
    )


def test_every_released_call_is_still_accepted(then_and_now):
    old, new = (side["signatures"] for side in then_and_now)
    assert [name for name in old if name not in new or not accepts_old_calls(old[name], new[name])] == []


def test_every_released_flag_is_as_it_was_and_no_new_one_is_required(then_and_now):
    old, new = (side["flags"] for side in then_and_now)
    assert {name: new[name][1:] for name in old} == {name: flag[1:] for name, flag in old.items()}
    assert [name for name in old if new[name][0] and not old[name][0]] == []
    command_of = {name: re.split(" --| argument ", name)[0] for name in new}
    commands = {command_of[name] for name in old}
    assert [n for n in new.keys() - old.keys() if command_of[n] in commands and new[n][0]] == []
