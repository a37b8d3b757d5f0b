"""A debate as a LangChain tool, and as a LangChain chat model."""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any

from langchain_core.exceptions import OutputParserException
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.output_parsers import PydanticOutputParser
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langchain_core.utils.function_calling import convert_to_json_schema, convert_to_openai_tool
from langchain_core.utils.pydantic import is_basemodel_subclass
from pydantic import BaseModel, Field

from moot.bridge import run_sync
from moot.errors import InputError, MootError
from moot.forms import OutputSchema
from moot.graphs import compile_graph
from moot.graphs.running import result_of
from moot.integrations.chat import Chat, ChatReply
from moot.integrations.options import Options
from moot.models.attachments import check_attachments
from moot.runtime.resources import Resources

CHOICES: dict[Any, str] = {True: "required", "any": "required", False: "auto", None: "auto"}
"""LangChain's other words for a tool_choice."""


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


class DebateChatModel(BaseChatModel):
    """A chat model that runs one debate a call. Agents vote on tool calls, and run none."""

    chat: Chat = Field(repr=False, exclude=True)
    stop: list[str] | None = None
    """Stop sequences, for the calls that give none."""

    @property
    def model_name(self) -> str:
        return self.chat.name

    @property
    def _llm_type(self) -> str:
        return "moot"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        """Identify this debate, so that LangChain's cache does not mix it up with another."""
        return {"model_name": self.model_name, "debate": self.chat.id}

    def bind_tools(
        self,
        tools: Sequence[dict[str, Any] | type | Callable[..., Any] | BaseTool],
        *,
        tool_choice: dict[str, Any] | str | bool | None = None,
        strict: bool | None = None,
        **options: Any,
    ) -> Runnable[LanguageModelInput, AIMessage]:
        if not isinstance(tool_choice, dict):
            tool_choice = CHOICES.get(tool_choice, tool_choice)
        if isinstance(tool_choice, str) and tool_choice not in ("auto", "none", "required"):
            tool_choice = {"type": "function", "function": {"name": tool_choice}}
        schemas = [convert_to_openai_tool(tool, strict=strict) for tool in tools]
        return self.bind(tools=schemas, tool_choice=tool_choice, **options)

    def with_structured_output(
        self, schema: dict[str, Any] | type, *, include_raw: bool = False, **options: Any
    ) -> Runnable[LanguageModelInput, Any]:
        """Return replies that fit a schema. `method` and `strict` make no difference."""
        if not schema:
            raise InputError("with_structured_output needs a schema.")
        hints = {name: options.pop(name, None) for name in ("method", "strict")}
        model = self.bind(
            response_format={
                "type": "json_schema",
                "json_schema": {"schema": _json_schema(schema)},
                "model": schema if _is_model(schema) else None,
            },
            ls_structured_output_format={"kwargs": hints, "schema": schema},
            **options,
        )
        return model | RunnableLambda(partial(_with_raw if include_raw else _parsed, schema))

    def _convert_input(self, model_input: LanguageModelInput) -> PromptValue:
        """Check attachments early, before LangChain raises a less helpful error of its own."""
        prompt = super()._convert_input(model_input)
        check_attachments(prompt.to_messages())
        return prompt

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **asked: Any
    ) -> ChatResult:
        return run_sync(self._agenerate(messages, stop, **asked))

    async def _agenerate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **asked: Any
    ) -> ChatResult:
        reply = await self.chat.reply(messages, self._options(stop, asked))
        message = AIMessage(reply.text, tool_calls=reply.tool_calls, **self._metadata(reply))
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **asked: Any
    ) -> Iterator[ChatGenerationChunk]:
        chunks = self._chunks(messages, self._options(stop, asked))

        async def next_chunk() -> ChatGenerationChunk | None:
            return await anext(chunks, None)

        try:
            while (chunk := run_sync(next_chunk())) is not None:
                yield chunk
        finally:
            run_sync(chunks.aclose())

    def _astream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **asked: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        return self._chunks(messages, self._options(stop, asked))

    async def _chunks(
        self, messages: list[BaseMessage], options: Options
    ) -> AsyncGenerator[ChatGenerationChunk, None]:
        async with aclosing(self.chat.stream(messages, options)) as pieces:
            async for piece in pieces:
                yield ChatGenerationChunk(message=self._chunk(piece))

    def _chunk(self, reply: str | ChatReply) -> AIMessageChunk:
        if isinstance(reply, str):
            return AIMessageChunk(content=reply)
        calls = [
            tool_call_chunk(
                name=call["name"], args=json.dumps(call["args"]), id=call["id"], index=n
            )
            for n, call in enumerate(reply.tool_calls)
        ]
        metadata = self._metadata(reply)
        return AIMessageChunk(content="", tool_call_chunks=calls, chunk_position="last", **metadata)

    def _options(self, stop: Any, asked: dict[str, Any]) -> Options:
        asked.pop("stream", None)  # LangChain has already acted on it.
        return Options.parse({"stop": stop or self.stop, **asked})

    def _metadata(self, reply: ChatReply) -> dict[str, Any]:
        usage = reply.result.usage
        ending = {"model_name": self.model_name, "finish_reason": reply.finish_reason}
        return {
            "response_metadata": reply.report() | ending,
            "usage_metadata": {
                "input_tokens": usage.input_tokens,
                "output_tokens": usage.output_tokens,
                "total_tokens": usage.total_tokens,
            },
        }


def _is_model(schema: Any) -> bool:
    return isinstance(schema, type) and issubclass(schema, BaseModel)


def _json_schema(schema: dict[str, Any] | type) -> dict[str, Any]:
    if _is_model(schema):
        return OutputSchema(schema).json
    if isinstance(schema, dict) and schema.get("type") == "object":
        return schema  # LangChain would refuse one that has no title.
    return convert_to_json_schema(schema)


def _parsed(schema: Any, message: AIMessage) -> Any:
    structured = message.response_metadata["structured"]
    if structured is None:
        notes = " ".join(message.response_metadata["notes"])
        raise OutputParserException(f"No reply fitted the schema. {notes}", llm_output=message.text)
    if _is_model(schema):
        return schema.model_validate_json(json.dumps(structured))
    if isinstance(schema, type) and is_basemodel_subclass(schema):  # One of pydantic 1's.
        return PydanticOutputParser(pydantic_object=schema).parse(json.dumps(structured))
    return structured


def _with_raw(schema: Any, message: AIMessage) -> dict[str, Any]:
    try:
        return {"raw": message, "parsed": _parsed(schema, message), "parsing_error": None}
    except OutputParserException as error:
        return {"raw": message, "parsed": None, "parsing_error": error}
