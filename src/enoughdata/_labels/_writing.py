"""Writing a batch for annotators: as the pool's table, as files, or as tasks for Label Studio."""

import base64
import json
import mimetypes
import os
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from enoughdata._batches import (
    ADDED_COLUMNS,
    GUESS,
    PICKED_FILE,
    RANDOM_FILE,
    REASON,
    SUMMARY,
    safe_csv,
)
from enoughdata._errors import InputError
from enoughdata._files import PACKINGS, check_new_place, new_folder, plain, replacing, write_text
from enoughdata._kinds._items import Pool
from enoughdata._labels._picker import Picks
from enoughdata._reading.table import ReadOptions
from enoughdata._reading.table._edit import Excerpt
from enoughdata._reading.table._formats import TableFile, open_table
from enoughdata._reading.table._source import Source
from enoughdata._reading.table._writing import open_to_copy

_LISTING, _LONGEST_STEM = "batch.csv", 40


class BatchWriter:
    """Checks the places as it is made, before any slow work. Neither may exist: it may hold labels by now.

    An ``out`` that ends in ``.json`` gets the ``tasks``, unless that is the pool's own format.
    """

    def __init__(
        self,
        pool: Pool,
        out: Path,
        tasks: Path | None,
        inputs: list[Path],
        options: ReadOptions,
        has_classes: bool,
    ) -> None:
        assert pool.path is not None
        self._pool, self._path, self._has_classes = pool, pool.path.expanduser(), has_classes
        self._out: Path | None = out
        self._tasks, self._table = tasks, None
        for place in filter(None, [out, tasks]):
            for source in sorted(inputs, key=lambda path: path != place):
                check_new_place(place, source.expanduser())
        if tasks and (tasks.suffix.lower() != ".json" or tasks.resolve() == out.resolve()):
            raise InputError(
                "Label Studio's tasks need a file of their own. Give it a name that ends in .json."
            )
        if out.suffix.lower() == ".json" != self._path.suffix.lower() and not tasks:
            self._out, self._tasks = None, out
            self._table = open_table(Source(self._path, options)) if pool.is_table else None
        elif pool.is_table:
            self._table = open_to_copy(self._path, out, options)
        elif out.suffix.lower() not in ("", ".csv") and not out.name.lower().endswith(tuple(PACKINGS)):
            raise InputError(
                f"The pool is no table, so the batch cannot be written as {out.name}. Give --out a folder or a .zip "
                "for its files, a .csv to list them, or a .json for Label Studio."
            )

    def write(self, picks: Picks) -> list[str]:
        """Return the lines to print."""
        places, said = pd.Index(self._pool.rows).get_indexer(picks.rows), []
        guesses = picks.guesses.tolist()
        added = {
            GUESS: list(map(_as_label, guesses)) if self._has_classes else guesses,
            REASON: picks.reasons,
        }
        if (out := self._out) and self._table:
            with replacing(out) as partial:
                self._table.write_excerpt(Excerpt(picks.rows.tolist(), added), partial, out)
            said.append(
                f"Wrote {out}. Once it is labelled, add its rows to your data, with the column {REASON}."
            )
            if self._pool.items.field_name == "image" and out.resolve().parent != self._path.resolve().parent:
                said.append(f"Its paths are those of {self._path.name}, and start from that file's folder.")
        elif out and out.suffix.lower() == ".csv":
            write_text(out, safe_csv(self._sources(picks, places, out.parent) | added))
            said.append(f"Wrote {out}, which lists them. Keep its column {REASON} with the labels.")
        elif out:
            self._write_files(out, picks, places, added)
            said.append(f"Wrote {out}. Move each file into its class's folder, and keep its name.")
        if self._tasks:
            write_text(
                self._tasks, json.dumps(self._as_tasks(picks, places, added), indent=1, default=str) + "\n"
            )
            said.append(f"Wrote {self._tasks}, to import into Label Studio.")
        return said

    def _sources(self, picks: Picks, places: np.ndarray, start: Path | None = None) -> dict[str, list[Any]]:
        """Where each example is in the pool. With a ``start``, a folder's files are named by their paths from it."""
        names = [self._pool.items.name(place) for place in places.tolist()]
        if not all(names):
            return {"row": picks.rows.tolist()}
        if start and self._path.is_dir():
            names = [Path(os.path.relpath(self._path / str(name), start)).as_posix() for name in names]
        return {"file": names}

    def _write_files(self, out: Path, picks: Picks, places: np.ndarray, added: dict[str, Any]) -> None:
        names, digits = [], len(str(len(picks)))
        with new_folder(out) as folder:
            for rank, (place, is_picked) in enumerate(zip(places.tolist(), picks.picked, strict=True), 1):
                suffix, content = self._pool.items.as_file(place)
                stem = PurePosixPath(self._pool.items.name(place) or f"row-{self._pool.rows[place]}").stem
                mark = PICKED_FILE if is_picked else RANDOM_FILE
                names.append(
                    f"{mark}{rank:0{digits}}-{stem.removeprefix(PICKED_FILE)[:_LONGEST_STEM]}{suffix}"
                )
                (folder / names[-1]).write_bytes(content)
            (sources,) = self._sources(picks, places).values()
            write_text(folder / _LISTING, safe_csv({"file": names, "from": sources} | added))

    def _as_tasks(self, picks: Picks, places: np.ndarray, added: dict[str, Any]) -> list[dict[str, Any]]:
        """Each task has the pool's columns, what an annotator looks at, and the guess as a prediction."""
        items, field = self._pool.items, self._pool.items.field_name
        columns = _columns(self._table, picks.rows) if self._table else self._sources(picks, places)
        if field is None:
            rows = zip(*columns.values(), strict=True)
            columns[SUMMARY] = ["\n".join(map("{}: {}".format, columns, row)) for row in rows]
        else:
            columns[field] = (
                list(map(self._address, places.tolist())) if field == "image" else items.texts(places)
            )
        columns |= added
        return [
            {
                "data": plain(dict(zip(columns, row, strict=True))),
                "predictions": [{"model_version": "enoughdata", "result": [self._prediction(guess)]}],
            }
            for guess, *row in zip(added[GUESS], *columns.values(), strict=True)
        ]

    def _prediction(self, guess: Any) -> dict[str, Any]:
        kind, value = ("choices", [guess]) if self._has_classes else ("number", guess)
        shown = self._pool.items.field_name or "text"
        return {"from_name": "label", "to_name": shown, "type": kind, "value": {kind: value}}

    def _address(self, place: int) -> str:
        """A file on disk is left there, for Label Studio's local storage. Any other image goes into the task."""
        if (name := self._pool.items.name(place)) and (self._pool.is_table or self._path.is_dir()):
            return f"/data/local-files/?d={quote(name, errors='surrogateescape')}"
        suffix, content = self._pool.items.as_file(place)
        return f"data:{mimetypes.guess_type(f'image{suffix}')[0]};base64,{base64.b64encode(content).decode()}"


def _as_label(guess: Any) -> str:
    """A column with gaps holds floats, and its class 1.0 was written as 1."""
    return str(int(guess) if isinstance(guess, float) and guess.is_integer() else guess)


def _columns(table: TableFile, rows: np.ndarray) -> dict[str, list[Any]]:
    cells = table.cells()
    return {
        name: ["" if value is None else value for value in cells.column(index).take(rows).to_pylist()]
        for index, name in enumerate(cells.names)
        if name not in ADDED_COLUMNS
    }
