"""The functions that `moot` exports. Their keywords are the settings of docs/settings.md.

Each imports its own part of the library, so that a product that only debates loads only that.
"""

import asyncio
from collections.abc import Mapping, Sequence, Set
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from langgraph.types import Checkpointer

from moot.bridge import run_sync
from moot.errors import InputError, require
from moot.graphs import Graph, compile_graph, find_method
from moot.graphs.running import refuse_review, result_of, with_images
from moot.graphs.unused import warn_of_ignored
from moot.integrations.small_talk import allow_small_talk
from moot.records import Result
from moot.runtime.resources import Resources
from moot.runtime.tuned_policy import resources_of
from moot.settings import (
    CmadSettings,
    CompareSettings,
    EvalSettings,
    MlcSettings,
    ReplaySettings,
    Settings,
    TuneSettings,
)
from moot.settings.keywords import (
    AskKeywords,
    BuildKeywords,
    CmadKeywords,
    CompareKeywords,
    EvalKeywords,
    Function,
    GridKeywords,
    MlcKeywords,
    ReplayKeywords,
    TuneKeywords,
)

if TYPE_CHECKING:
    from moot.evaluation.comparison import Comparison
    from moot.evaluation.results import Evaluation
    from moot.grids.results import Grid
    from moot.trainers.cmad import CmadTraining
    from moot.trainers.mlc import MlcTraining
    from moot.tuning.findings import Tuning


def build(
    method: Function | None = None,
    *,
    checkpointer: Checkpointer = None,
    **settings: Unpack[BuildKeywords],
) -> Graph:
    """A method's compiled LangGraph graph, which takes a `question` or `messages`."""
    parsed = Settings.parse(_with(settings, method=method))
    # A request may yet ask for a judge's vote, a schema or a summary.
    return compile_graph(resources_for(parsed, in_reserve={"judge", "summariser"}), checkpointer)


async def aask(
    question: str,
    *,
    choices: Sequence[str] = (),
    documents: Sequence[Any] = (),
    images: Sequence[str | Path] = (),
    **settings: Unpack[AskKeywords],
) -> Result:
    """Debate one question."""
    given = {
        "question": question,
        "choices": choices,
        "documents": documents,
        **await asyncio.to_thread(with_images, question, images),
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
    images: Sequence[str | Path] = (),
    **settings: Unpack[AskKeywords],
) -> Result:
    """Debate one question. This works from any thread, and inside a running event loop."""
    return run_sync(aask(question, choices=choices, documents=documents, images=images, **settings))


def as_tool(
    method: Function | None = None,
    *,
    name: str = "debate",
    description: str | None = None,
    **settings: Unpack[BuildKeywords],
) -> BaseTool:
    """A debate as a LangChain tool. Its message's `artifact` is the whole result."""
    from moot.integrations.langchain import debate_tool

    parsed = Settings.parse(_with(settings, method=method))
    refuse_review(parsed)
    return debate_tool(resources_for(parsed), name, description)


def as_model(method: Function | None = None, **settings: Unpack[BuildKeywords]) -> BaseChatModel:
    """A debate as a LangChain chat model. With tools bound, its agents vote on the next call."""
    from moot.integrations.chat import Chat, warn_of_unused
    from moot.integrations.langchain import DebateChatModel

    parsed = Settings.parse(_with(settings, method=method))
    find_method(parsed.method)
    warn_of_unused([parsed])
    chat = Chat(parsed)
    chat.resources.refuse_other_models()
    return DebateChatModel(chat=chat)


def evaluate(data: Any, **settings: Unpack[EvalKeywords]) -> "Evaluation":
    """Evaluate a method on a benchmark's name, a file, a list, a DataFrame or a data set."""
    from moot.evaluation.evaluate import evaluate

    return run_sync(evaluate(data, EvalSettings.parse(settings).naming(data)))


def compare(
    data: Any, methods: str | Sequence[str] | None = None, **settings: Unpack[CompareKeywords]
) -> "Comparison":
    """Compare methods on the same questions, and with self-consistency at what each spends.

    In place of questions, `data` may be the folders of stored runs, which are compared as they are.
    """
    from moot.evaluation.matched_baselines import compare

    parsed = CompareSettings.parse(_with(settings, methods=methods))
    return run_sync(compare(data, parsed.naming(data)))


def grid(
    grid: Mapping[str, Any] | str | Path | None = None, **settings: Unpack[GridKeywords]
) -> "Grid":
    """Compare methods on every combination of the axes, which are added to the config's [grid].

    In place of axes, `grid` may be a grid's folder, whose table is made again with no calls.
    """
    from moot.grids import results, running

    if grid is None or isinstance(grid, Mapping):
        return running.run(grid or {}, settings)
    if others := sorted(settings.keys() - {"table"}):
        raise InputError(f"A stored grid is read as it is, so leave {others[0]} out.")
    return results.Grid.open(Path(grid), settings.get("table"))


def replay(run: str | Path, **settings: Unpack[ReplayKeywords]) -> "Evaluation | Comparison":
    """Regrade or re-decide a stored run, with no model. What is not given stays as it was."""
    from moot.evaluation.replay import folders

    return run_sync(folders.replay(Path(run), ReplaySettings.parse(settings)))


def tune(data: Any, **settings: Unpack[TuneKeywords]) -> "Tuning":
    """Find the best way to spend calls on these questions. Give its `folder` as `policy`."""
    from moot.tuning import tuner

    return run_sync(tuner.tune(data, TuneSettings.parse(settings).naming(data)))


def train_cmad(data: Any, **settings: Unpack[CmadKeywords]) -> "CmadTraining":
    """Train CMAD's strategy generator on its own debates of these questions, into `out`."""
    require("train", "faiss", "sentence_transformers", "trl")
    from moot.trainers import cmad

    return cmad.train(data, CmadSettings.parse(settings).naming(data))


def train_mlc(data: Any, **settings: Unpack[MlcKeywords]) -> "MlcTraining":
    """Train a team's roles, and its agents' adapters, on these questions, into `out`."""
    from moot.trainers import mlc

    return mlc.train(data, MlcSettings.parse(settings).naming(data))


def load_run(folder: str | Path, *others: str | Path) -> "Evaluation | Comparison | Tuning":
    """What a stored evaluation, comparison or tuning found. Several runs are compared."""
    from moot.evaluation.comparison import open_runs
    from moot.storage.manifests import read_run
    from moot.tuning.findings import Tuning

    if not others and read_run(Path(folder)).kind == "tune":
        return Tuning.open(Path(folder))
    return open_runs(Path(folder), *map(Path, others))


def write_report(folder: str | Path, *others: str | Path, out: str | Path | None = None) -> Path:
    """Write one HTML page on these runs, by default as report.html in the first's folder."""
    from moot.report import write
    from moot.trainers.cmad.report import sections as cmad_sections
    from moot.trainers.mlc.report import sections as mlc_sections

    trainers = {"train cmad": cmad_sections, "train mlc": mlc_sections}
    page = Path(out or Path(folder, "report.html"))
    write([Path(folder), *map(Path, others)], page, trainers)
    return page


def graph_for(settings: Settings) -> Graph:
    return compile_graph(resources_for(settings))


def resources_for(settings: Settings, in_reserve: Set[str] = frozenset()) -> Resources:
    find_method(settings.method)  # A mistyped method is reported before a missing key.
    # The user's own prompts say for themselves what kind of reply they want.
    may_chat = settings.is_default_vote and not settings.prompts
    resources = resources_of(allow_small_talk(settings) if may_chat else settings)
    resources.refuse_other_models()
    warn_of_ignored(settings, settings.given().keys() - in_reserve)
    return resources


def _with(settings: Mapping[str, Any], **positional: Any) -> dict[str, Any]:
    return {**settings, **{key: value for key, value in positional.items() if value is not None}}
