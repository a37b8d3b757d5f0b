"""Moot: multi-agent debate on LangGraph.

Names are imported on first use, so that `import moot` and `moot --help` stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from moot import display

if TYPE_CHECKING:
    from moot.api import (
        aask,
        as_model,
        as_tool,
        ask,
        build,
        compare,
        evaluate,
        grid,
        load_run,
        replay,
        train_cmad,
        train_mlc,
        tune,
        write_report,
    )
    from moot.errors import (
        BudgetError,
        CallError,
        DebateError,
        InputError,
        ModelSetupError,
        MootError,
        TrainingError,
    )
    from moot.evaluation.comparison import Comparison
    from moot.evaluation.results import Evaluation
    from moot.graphs.loop import DebateGraph
    from moot.policies import Consult, Seat, Transcript, Verdict
    from moot.records import Problem, Result, Turn, Usage
    from moot.runtime.resources import Resources
    from moot.runtime.state import DebateInput, DebateOutput, DebateState
    from moot.runtime.step import Step
    from moot.settings import MethodSettings

__all__ = [
    "BudgetError",
    "CallError",
    "Comparison",
    "Consult",
    "DebateError",
    "DebateGraph",
    "DebateInput",
    "DebateOutput",
    "DebateState",
    "Evaluation",
    "InputError",
    "MethodSettings",
    "ModelSetupError",
    "MootError",
    "Problem",
    "Resources",
    "Result",
    "Seat",
    "Step",
    "TrainingError",
    "Transcript",
    "Turn",
    "Usage",
    "Verdict",
    "aask",
    "as_model",
    "as_tool",
    "ask",
    "build",
    "compare",
    "evaluate",
    "grid",
    "load_run",
    "replay",
    "train_cmad",
    "train_mlc",
    "tune",
    "write_report",
]
_MODULES = (
    *("errors", "records", "settings", "policies", "api"),
    *("runtime.state", "graphs.loop", "evaluation.comparison"),
)
"""Where to look for a name, the lightest first."""


def __getattr__(name: str) -> Any:
    if name in __all__:
        for module in _MODULES:
            if found := getattr(import_module(f"moot.{module}"), name, None):
                return found
    raise AttributeError(f"module 'moot' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)


def _draw(record: Any) -> str:
    from moot.report.notebook import html

    return html(record)


display.draw = _draw
