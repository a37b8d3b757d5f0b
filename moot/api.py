"""The functions that `moot` exports. Their keywords are the settings of docs/settings.md.

Each imports its own part of the library, so that a product that only debates loads only that.
"""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from langchain_core.tools import BaseTool
from langgraph.types import Checkpointer

from moot.bridge import run_sync
from moot.errors import require
from moot.graphs import Graph, compile_graph, find_method
from moot.graphs.reading import warn_of_ignored
from moot.graphs.running import refuse_review, result_of
from moot.integrations.tool import debate_tool
from moot.records import Result
from moot.runtime.resources import Resources
from moot.settings import CmadSettings, CompareSettings, EvalSettings, MlcSettings, Settings

if TYPE_CHECKING:
    from moot.runs.comparison import Comparison
    from moot.runs.results import Evaluation
    from moot.trainers.cmad import CmadTraining
    from moot.trainers.mlc import MlcTraining


def build(method: Any = None, *, checkpointer: Checkpointer = None, **settings: Any) -> Graph:
    """A method's compiled LangGraph graph, which takes a `question` or `messages`."""
    return graph_for(Settings.parse(_with(settings, method=method)), checkpointer)


async def aask(
    question: str,
    *,
    choices: Sequence[str] = (),
    documents: Sequence[Any] = (),
    instructions: str = "",
    **settings: Any,
) -> Result:
    """Debate one question."""
    given = {
        "question": question,
        "choices": choices,
        "documents": documents,
        "instructions": instructions,
    }
    parsed = await asyncio.to_thread(Settings.parse, settings)
    refuse_review(parsed)
    graph = await asyncio.to_thread(graph_for, parsed)
    return result_of(await graph.ainvoke(given), given, parsed)


def ask(
    question: str,
    *,
    choices: Sequence[str] = (),
    documents: Sequence[Any] = (),
    instructions: str = "",
    **settings: Any,
) -> Result:
    """Debate one question. This works from any thread, and inside a running event loop."""
    return run_sync(
        aask(question, choices=choices, documents=documents, instructions=instructions, **settings)
    )


def as_tool(
    method: Any = None, *, name: str = "debate", description: str | None = None, **settings: Any
) -> BaseTool:
    """A debate as a LangChain tool. Its message's `artifact` is the whole result."""
    parsed = Settings.parse(_with(settings, method=method))
    refuse_review(parsed)
    return debate_tool(resources_for(parsed), name, description)


def evaluate(data: Any, **settings: Any) -> "Evaluation":
    """Evaluate a method on a benchmark's name, a file, a list, a DataFrame or a data set."""
    from moot.runs import evaluation

    return run_sync(evaluation.evaluate(data, EvalSettings.parse(settings)))


def compare(data: Any, methods: Any = None, **settings: Any) -> "Comparison":
    """Compare methods on the same questions, and with self-consistency at matching tokens."""
    from moot.runs import arms

    return run_sync(arms.compare(data, CompareSettings.parse(_with(settings, methods=methods))))


def train_cmad(data: Any, **settings: Any) -> "CmadTraining":
    """Train CMAD's strategy generator on its own debates of these questions, into `out`."""
    require("train", "faiss", "sentence_transformers", "trl")
    from moot.trainers import cmad

    return cmad.train(data, CmadSettings.parse(settings))


def train_mlc(data: Any, **settings: Any) -> "MlcTraining":
    """Train a team's roles, and its agents' adapters, on these questions, into `out`."""
    from moot.trainers import mlc

    return mlc.train(data, MlcSettings.parse(settings))


def load_run(folder: str | Path, *others: str | Path) -> "Evaluation | Comparison":
    """What a stored evaluation or comparison found. Several are compared with each other."""
    from moot.runs.comparison import Comparison
    from moot.runs.folder import read_run
    from moot.runs.results import Evaluation

    if not others and read_run(Path(folder))["kind"] == "eval":
        return Evaluation.open(Path(folder))
    return Comparison.open(Path(folder), *map(Path, others))


def write_report(folder: str | Path, *others: str | Path, out: str | Path | None = None) -> Path:
    """Write one HTML page on these runs, by default as report.html in the first's folder."""
    from moot.report import write

    page = Path(out or Path(folder, "report.html"))
    write([Path(folder), *map(Path, others)], page)
    return page


def graph_for(settings: Settings, checkpointer: Checkpointer = None) -> Graph:
    return compile_graph(resources_for(settings), checkpointer)


def resources_for(settings: Settings) -> Resources:
    find_method(settings.method)  # A mistyped method is reported before a missing key.
    resources = Resources(settings)
    warn_of_ignored(settings)
    return resources


def _with(settings: dict[str, Any], **positional: Any) -> dict[str, Any]:
    return {**settings, **{key: value for key, value in positional.items() if value is not None}}
