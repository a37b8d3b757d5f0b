"""A debate as a LangChain tool."""

from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, ToolException

from moot.bridge import run_sync
from moot.errors import MootError
from moot.graphs import compile_graph
from moot.graphs.running import result_of
from moot.runtime.resources import Resources


def debate_tool(resources: Resources, name: str, description: str | None) -> BaseTool:
    graph = compile_graph(resources, checkpointer=False)

    async def debate(question: str, config: RunnableConfig) -> tuple[str, dict[str, Any]]:
        if not question.strip():
            raise ToolException("The question is empty. Give the whole question.")
        given = {"question": question}
        try:
            result = result_of(await graph.ainvoke(given, config), given, resources.settings)
        except MootError as error:
            raise ToolException(f"The debate failed. {error}") from error
        fields = result.model_dump()
        return resources.prompts.text("tool_result", **fields), fields

    def debate_sync(question: str, config: RunnableConfig) -> tuple[str, dict[str, Any]]:
        return run_sync(debate(question, config))

    return StructuredTool.from_function(
        debate_sync,
        debate,
        name=name,
        description=description or resources.prompts.text("tool_description"),
        handle_tool_error=True,
        response_format="content_and_artifact",
    )
