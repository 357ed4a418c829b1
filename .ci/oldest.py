"""Print each dependency pinned to its lower bound, for pip."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
print(*(f"{needed.replace('>=', '==')}.*" for needed in project["dependencies"]))
