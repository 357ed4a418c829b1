"""``enoughdata trim``."""

from pathlib import Path
from typing import Annotated, Any

from enoughdata.cli import _options as options
from enoughdata.cli._options import option


@options.reads_files
def trim(
    reading: dict[str, Any],
    data: Annotated[Path, options.data("The audited table, images or texts, or more of the same.")],
    audit: Annotated[Path, option("DIR", "The folder of an earlier audit.", "--from")],
    out: Annotated[
        Path,
        option("PATH", "The new file or folder to write, in the form of DATA."),
    ],
    keep: Annotated[
        int | None, option("K", "Of a table, keep only the K columns that the audit ranks first.")
    ] = None,
    jobs: Annotated[int, option("N", "Processes that crop images. By default, one a core.")] = -1,
    device: Annotated[
        str | None, option("DEV", "cpu, cuda or mps, for the encoder that finds the windows.")
    ] = None,
) -> None:
    """Write the data without its unrelated columns, backgrounds or words."""
    from enoughdata._audit._trim import trim_files
    from enoughdata._running._runner import Runner
    from enoughdata.report._terminal import print_lines

    with Runner(n_jobs=jobs, device=device, progress=True) as runner:
        print_lines(trim_files(data, audit, out, reading, runner, keep))
