"""Write a page for each study into docs/findings, with its figures, from the results in docs/results.

    python docs/write_findings.py [FOLDER ...]

Each FOLDER is the output of a study at laptop scale, whose result.json first takes the place of the one kept here.
The conclusions in docs/findings.md are written apart, and a test holds their figures to these pages.
"""

import io
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image

from enoughdata.studies._declaration import Row, Study
from enoughdata.studies._result import Record, grounds, judged, measured_in, tally
from enoughdata.studies._run import STUDIES

DOCS = Path(__file__).parent
SCALE = "laptop"


def read_results() -> dict[str, Record]:
    """By study."""
    return {name: json.loads(_kept(name).read_bytes()) for name in STUDIES if _kept(name).exists()}


def _kept(name: str) -> Path:
    return DOCS / "results" / f"{name}-{SCALE}.json"


def page(result: Record) -> str:
    study, records = STUDIES[result["study"]], {record["row"]: record for record in result["rows"]}
    lines = [
        f"# {study.title}",
        "",
        f"{study.source} of “{study.paper}”. {study.method} {study.intervals}".rstrip(),
    ]
    command = f"enoughdata study run {study.name}{' --data DATA' if study.credit else ''}"
    lines += [
        "",
        "```sh",
        command,
        "```",
        "",
        f"{tally(result['claims'])} See [the conclusions](../findings.md).",
        "",
    ]
    for row in study.rows:
        lines += [f"## {row.about}", ""] if row.about else []
        if row.name in records:
            lines += _row(study, row, records[row.name], result)
        else:
            lines += [f"Not tested. It takes {row.takes}." if row.takes else "This row has not been run.", ""]
    return "\n".join([*lines, study.credit]).rstrip() + "\n"


def _row(study: Study, row: Row, record: Record, result: Record) -> Iterator[str]:
    measured = measured_in(study, SCALE, record)
    for number, plate in enumerate(study.draw(measured)):
        yield from [f"![Figure](../figures/{_figure_name(study, record, number)})", "", plate.caption, ""]
    for table in study.tabulate(measured):
        yield from [*_table(table.header, table.rows), table.caption, ""]
    checks, claims = ([one for one in result[key] if one["row"] == row.name] for key in ("checks", "claims"))
    yield from _table(
        ["Check", "Passed", "Measured"],
        [[one["check"], "yes" if one["passed"] else "**no**", one["measured"]] for one in checks],
    )
    yield from _table(
        ["Claim", "Source", "Finding", "Measured"],
        [
            [
                one["claim"],
                "Our extension" if one["extension"] else one["source"],
                f"**{one['finding']}**",
                grounds(one),
            ]
            for one in claims
        ],
    )
    if changes := "; ".join(f"{c['setting']} {c['here']} [{c['paper']}]" for c in record["departures"]):
        yield f"- Here [at paper scale]: {changes}."
    yield from (f"- {note}" for note in record["notes"])
    took = "" if record["reused"] else f", in {record['cpu_seconds'] / 60:.1f} CPU minutes"
    yield from [f"- {record['fits']:,} fits{took}.", ""]


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    return [*(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows]), ""]


def _figure_name(study: Study, record: Record, number: int) -> str:
    return "-".join(map(str, filter(None, [study.name, record["row"], number]))) + ".png"


def _write_figures(study: Study, record: Record) -> None:
    for number, plate in enumerate(study.draw(measured_in(study, SCALE, record))):
        plate.figure.savefig(drawn := io.BytesIO(), dpi=90)
        small = Image.open(drawn).convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE)
        small.save(DOCS / "figures" / _figure_name(study, record, number), optimize=True)


def main(folders: list[str]) -> None:
    for name in ("results", "figures", "findings"):
        (DOCS / name).mkdir(exist_ok=True)
    for folder in folders:
        result = json.loads(Path(folder, "result.json").read_bytes())
        if result["scale"] != SCALE:
            sys.exit(f"{folder} was run at {result['scale']} scale, and these pages are of {SCALE} scale.")
        result = judged(STUDIES[result["study"]], SCALE, result["rows"])
        text = json.dumps(result, separators=(",", ":"), ensure_ascii=False)
        _kept(result["study"]).write_text(text + "\n", encoding="utf-8")
    for name, result in read_results().items():
        for record in result["rows"]:
            _write_figures(STUDIES[name], record)
        (DOCS / "findings" / f"{name}.md").write_text(page(result), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
