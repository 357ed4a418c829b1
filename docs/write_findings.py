"""Write docs/findings.md and its figures from the results in docs/results.

    python docs/write_findings.py [FOLDER ...]

Each FOLDER is the output of a study, whose result.json first takes the place of the one kept here.
"""

import io
import json
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from PIL import Image

from enoughdata.studies._catalogue import STUDIES
from enoughdata.studies._complexity.sample_complexity import SAMPLE_COMPLEXITY, Curves
from enoughdata.studies._declaration import Study
from enoughdata.studies._result import Record, judged, measured_in

DOCS = Path(__file__).parent
SCALES = ("laptop", "paper")
Results = dict[str, dict[str, Record]]

INTRODUCTION = """\
# Findings

What came out when the papers' experiments were repeated. `docs/write_findings.py` writes this page from the
results in `docs/results`. [Studies](studies.md) says how a claim is judged and how to run one.

An effect is a mean with its 95% interval. A verdict speaks for its scale alone: the image and text studies
ran only at `laptop` scale, most of them on far smaller networks and data than the papers'. `DATA`
is a folder with the copies that each study's notes describe. CPU time is summed over both cores of an AMD
EPYC machine that was busy with other work, and leaves out reading the data. A run that was resumed from
stored fits has no time of its own.
"""


def read_results() -> Results:
    """By study, then by scale."""
    paths = {name: {scale: DOCS / "results" / f"{name}-{scale}.json" for scale in SCALES} for name in STUDIES}
    found = {
        name: {scale: json.loads(path.read_bytes()) for scale, path in by_scale.items() if path.exists()}
        for name, by_scale in paths.items()
    }
    return {name: by_scale for name, by_scale in found.items() if by_scale}


def page(results: Results) -> str:
    sections = (line for name, by_scale in results.items() for line in _section(STUDIES[name], by_scale))
    return "\n".join([INTRODUCTION, *_summary(results), *_failures(results), *sections])


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    return [*(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows]), ""]


def _summary(results: Results) -> list[str]:
    rows: list[list[object]] = []
    for name, by_scale in results.items():
        for scale, result in by_scale.items():
            counts = Counter(claim["verdict"] for claim in result["claims"])
            fits, cpu = (sum(row[key] for row in result["rows"]) for key in ("fits", "cpu_seconds"))
            took = "resumed" if result["rows"][0]["reused"] else f"{cpu / 60:.1f}"
            verdicts = [counts[verdict] for verdict in ("holds", "fails", "inconclusive")]
            rows.append([f"[`{name}`](#{name})", scale, *verdicts, f"{fits:,}", took])
    return _table(["Study", "Scale", "Hold", "Fail", "Inconclusive", "Fits", "CPU minutes"], rows)


def _failures(results: Results) -> list[str]:
    failed: dict[tuple[str, str, str], list[str]] = {}
    for name, by_scale in results.items():
        for scale, result in by_scale.items():
            for claim in result["claims"]:
                if claim["verdict"] == "fails":
                    failed.setdefault((name, claim["row"], claim["claim"]), []).append(scale)
    rows: list[list[object]] = [
        [f"[`{name}`](#{name})", row, claim, ", ".join(scales)]
        for (name, row, claim), scales in failed.items()
    ]
    return ["## Claims that fail", "", *_table(["Study", "Row", "Claim", "Scale"], rows)]


def _distinct(by_scale: dict[str, Record]) -> dict[str, Record]:
    """Without the laptop scale, where that changes nothing and so measures the same."""
    alike = len(by_scale) > 1 and not any(row["departures"] for row in by_scale["laptop"]["rows"])
    return {"paper": by_scale["paper"]} if alike else by_scale


def _section(study: Study, by_scale: dict[str, Record]) -> Iterator[str]:
    method = f"{study.source} of “{study.paper}”. {study.method} {study.intervals}".rstrip()
    yield from [f"## {study.name}", "", method, "", "```sh"]
    data = " --data DATA" if study.credit else ""
    yield from (f"enoughdata study run {study.name} --scale {scale}{data}" for scale in by_scale)
    yield from ["```", ""]
    if (distinct := _distinct(by_scale)) is not by_scale:
        yield from ["The two scales are the same here.", ""]
    if study is SAMPLE_COMPLEXITY:
        yield from _law_against_power_law(*next(iter(by_scale.items())))
    for row in study.rows:
        records = {s: r for s, result in distinct.items() for r in result["rows"] if r["row"] == row.name}
        if row.about:
            yield from [f"### {row.about}", ""]
        if not records:
            yield from ["This row has not been run.", ""]
            continue
        for scale, record in records.items():
            for number, plate in enumerate(study.draw(measured_in(study, scale, record))):
                link = f"[Figure at {scale} scale](figures/{_figure_name(study, scale, record, number)})"
                yield from [f"!{link}\n\n{plate.caption}" if scale == next(iter(records)) else link, ""]
            for table in (
                study.tabulate(measured_in(study, scale, record)) if study is not SAMPLE_COMPLEXITY else ()
            ):
                yield from [*_table(table.header, table.rows), table.caption, ""]
        lines: dict[str, list[list[object]]] = {}
        for scale in records:
            for claim in by_scale[scale]["claims"]:
                if claim["row"] == row.name:
                    text = "" if claim["claim"] in lines else f"{claim['claim']} ({claim['source']})"
                    line = [text, scale, f"**{claim['verdict']}**", claim["measured"]]
                    lines.setdefault(claim["claim"], []).append(line)
        yield from _table(["Claim", "Scale", "Verdict", "Measured"], list(chain(*lines.values())))
        for scale, record in records.items():
            changes = "; ".join(f"{c['setting']} {c['here']} [{c['paper']}]" for c in record["departures"])
            notes = [f"At {scale} scale [paper scale]: {changes}."] * bool(changes) + record["notes"]
            yield from [*(f"- {note}" for note in notes), ""] if notes else []
    yield from [study.credit, ""] if study.credit else []


def _law_against_power_law(scale: str, result: Record) -> Iterator[str]:
    gaps = {r["row"]: Curves(measured_in(SAMPLE_COMPLEXITY, scale, r)).gaps() for r in result["rows"]}
    methods = list(next(iter(gaps.values())))
    for index, heading in enumerate(["As a fit to all sizes", "As a forecast from the sizes up to 1/8"]):
        yield from [f"**{heading}**: the mean relative gap to the measured errors, at {scale} scale.", ""]
        lines = [[row, *(by_method[method][index] for method in methods)] for row, by_method in gaps.items()]
        yield from _table(["Row", *methods], lines)


def _figure_name(study: Study, scale: str, record: Record, number: int) -> str:
    return "-".join(map(str, filter(None, [study.name, record["row"], scale, number]))) + ".png"


def _write_figures(study: Study, scale: str, record: Record) -> None:
    for number, plate in enumerate(study.draw(measured_in(study, scale, record))):
        plate.figure.savefig(drawn := io.BytesIO(), dpi=90)
        small = Image.open(drawn).convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE)
        small.save(DOCS / "figures" / _figure_name(study, scale, record, number), optimize=True)


def main(folders: list[str]) -> None:
    for name in ("results", "figures"):
        (DOCS / name).mkdir(exist_ok=True)
    for folder in folders:
        result = json.loads(Path(folder, "result.json").read_bytes())
        result = judged(STUDIES[result["study"]], result["scale"], result["rows"])
        kept = DOCS / "results" / f"{result['study']}-{result['scale']}.json"
        kept.write_text(
            json.dumps(result, separators=(",", ":"), ensure_ascii=False) + "\n", encoding="utf-8"
        )
    results = read_results()
    for name, by_scale in results.items():
        for scale, result in _distinct(by_scale).items():
            for record in result["rows"]:
                _write_figures(STUDIES[name], scale, record)
    (DOCS / "findings.md").write_text(page(results), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
