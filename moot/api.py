"""The functions that `moot` exports. Their keywords are the settings of docs/settings.md."""

import asyncio
from collections.abc import Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.types import Checkpointer

from moot.bridge import run_sync
from moot.graphs import Graph, compile_graph, find_method
from moot.graphs.running import refuse_review, result_of
from moot.nodes.resources import Resources
from moot.records import Result
from moot.settings import Settings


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
    resources = Resources(parsed)
    graph = compile_graph(resources, checkpointer=False)

    async def debate(question: str, config: RunnableConfig) -> tuple[str, dict[str, Any]]:
        given = {"question": question}
        result = result_of(await graph.ainvoke(given, config), given, parsed)
        fields = result.model_dump()
        return resources.prompts.text("tool_result", **fields), fields

    def debate_sync(question: str, config: RunnableConfig) -> tuple[str, dict[str, Any]]:
        return run_sync(debate(question, config))

    return StructuredTool.from_function(
        debate_sync,
        debate,
        name=name,
        description=description or resources.prompts.text("tool_description"),
        response_format="content_and_artifact",
    )


def graph_for(settings: Settings, checkpointer: Checkpointer = None) -> Graph:
    method = find_method(settings.method)  # A mistyped method is reported before a missing key.
    return compile_graph(Resources(settings), checkpointer, method)


def _with(settings: dict[str, Any], **positional: Any) -> dict[str, Any]:
    return {**settings, **{key: value for key, value in positional.items() if value is not None}}
