"""Draw results in Jupyter, with no script and no colour that depends on the theme."""

from typing import TYPE_CHECKING

from moot.records import Result
from moot.report.page import TEMPLATES, Block, Caution

if TYPE_CHECKING:
    from moot.evaluation.comparison import Comparison
    from moot.evaluation.results import Evaluation
    from moot.tuning.findings import Tuning


def html(record: "Result | Evaluation | Comparison | Tuning") -> str:
    template = TEMPLATES.get_template("notebook.html")
    if isinstance(record, Result):
        return template.render(result=record)
    # Imported here, since a product that only debates has no need of SciPy.
    from moot.evaluation.comparison import Comparison
    from moot.evaluation.paired_tests import Arm
    from moot.report import tuning
    from moot.report.tables import arms_table
    from moot.tuning.findings import Tuning

    if isinstance(record, Tuning):
        return template.render(result=None, verdict=record.verdict, summary=tuning.summary(record))
    if not isinstance(record, Comparison):
        record = Comparison.of([Arm(label=record.label, runs=[record])])
    blocks: list[Block] = [arms_table(record), *record.findings, *map(Caution, record.warnings)]
    return template.render(result=None, verdict=record.verdict, summary=blocks)
