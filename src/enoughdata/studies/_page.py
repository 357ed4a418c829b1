"""A study's ``report.html``."""

from enoughdata.report._page import embed, render
from enoughdata.studies._cost import in_words
from enoughdata.studies._declaration import CaptionedFigure, Study
from enoughdata.studies._result import Record, grounds, measured_in, tally


def study_page(study: Study, result: Record, examples: CaptionedFigure | None) -> str:
    """The result as one self-contained page."""
    rows = [
        {
            **record,
            "claims": [
                claim | {"grounds": grounds(claim)}
                for claim in result["claims"]
                if claim["row"] == record["row"]
            ],
            "checks": [check for check in result["checks"] if check["row"] == record["row"]],
            "figures": [(embed(plate.figure), plate.caption) for plate in study.draw(measured)],
            "tables": list(study.tabulate(measured)),
            "took": in_words(record["seconds"]),
        }
        for record in result["rows"]
        for measured in [measured_in(study, result["scale"], record)]
    ]
    return render(
        "study.html",
        package="enoughdata.studies",
        study=study,
        result=result,
        rows=rows,
        tally=tally(result["claims"]),
        examples=examples and (embed(examples.figure, "png"), examples.caption),
    )
