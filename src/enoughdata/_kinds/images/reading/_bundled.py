"""Image files that come inside their table: in the cells of Parquet, or in an export of CVAT."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from enoughdata._reading._bundles import cvat_annotations, parquet_shards
from enoughdata._reading._cache import stamp
from enoughdata._reading._folders import Member, list_files
from enoughdata._reading._streams import reading
from enoughdata._reading.table import ReadOptions
from enoughdata._reading.table._parquet import Parquet
from enoughdata._reading.table._source import Source


@dataclass(frozen=True)
class _InParquet:
    """A `Container`. ``stamps`` tell this state of the files from an earlier one."""

    path: Path
    files: tuple[Path, ...]
    stamps: tuple[tuple[int, ...], ...]
    options: ReadOptions

    @lru_cache(maxsize=2)  # noqa: B019 (each process reads the cells once, for a table and its test set)
    def images(self) -> dict[str, bytes]:
        with reading(self.path):
            return Parquet(Source(self.path, self.options), self.files).images()

    def read(self, key: str) -> bytes:
        return self.images()[key]


def parquet_files(path: Path) -> list[Path]:
    """The Parquet files at a path: itself, or its shards."""
    if not path.is_file():
        return parquet_shards(path)
    with reading(path), path.open("rb") as file:
        return [path] if file.read(4) == b"PAR1" else []


def bundled_files(path: Path, options: ReadOptions) -> dict[str, Member]:
    """The files that the table at ``path`` brings with it, by name."""
    if cvat_annotations(path):
        return list_files(path, options)
    if not (files := parquet_files(path := path.absolute())):
        return {}
    container = _InParquet(path, tuple(files), tuple(map(stamp, files)), options)
    return {name: Member(container, name) for name in container.images()}
