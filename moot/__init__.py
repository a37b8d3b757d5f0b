"""Moot: multi-agent debate on LangGraph.

Names are imported on first use, so that `import moot` and `moot --help` stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from moot.api import (
        aask,
        as_tool,
        ask,
        build,
        compare,
        evaluate,
        load_run,
        train_cmad,
        train_mlc,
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
    from moot.graphs.loop import DebateGraph
    from moot.records import Problem, Result, Turn, Usage
    from moot.runs.comparison import Comparison
    from moot.runs.results import Evaluation
    from moot.runtime.resources import Resources
    from moot.runtime.state import DebateInput, DebateOutput, DebateState, Seat
    from moot.runtime.step import Step

__all__ = [
    "BudgetError",
    "CallError",
    "Comparison",
    "DebateError",
    "DebateGraph",
    "DebateInput",
    "DebateOutput",
    "DebateState",
    "Evaluation",
    "InputError",
    "ModelSetupError",
    "MootError",
    "Problem",
    "Resources",
    "Result",
    "Seat",
    "Step",
    "TrainingError",
    "Turn",
    "Usage",
    "aask",
    "as_tool",
    "ask",
    "build",
    "compare",
    "evaluate",
    "load_run",
    "train_cmad",
    "train_mlc",
    "write_report",
]
_HOMES = ("errors", "records", "api", "runtime.state", "graphs.loop", "runs.comparison")


def __getattr__(name: str) -> Any:
    if name in __all__:
        for home in _HOMES:
            if found := getattr(import_module(f"moot.{home}"), name, None):
                return found
    raise AttributeError(f"module 'moot' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
