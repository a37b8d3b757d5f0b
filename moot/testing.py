"""A scripted chat model, for testing code that uses Moot with no real model."""

import asyncio
import inspect
import re
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field

from moot.bridge import run_sync
from moot.models.model import call_metadata
from moot.plugins import describe_function

__all__ = ["ScriptedCall", "ScriptedModel"]


@dataclass(frozen=True)
class ScriptedCall:
    """What a script is asked."""

    messages: list[BaseMessage]
    seed: int | None = None
    template: str | None = None
    """The prompt's name, such as `solve`, `revise` or `strategies`."""
    agent: int | None = None
    round: int | None = None
    sample: int | None = None
    tools: list[str] = field(default_factory=list)
    tool_choice: str | None = None

    @property
    def prompt(self) -> str:
        """The text of the last message."""
        return str(self.messages[-1].text)


class ScriptedModel(BaseChatModel):
    """A model whose script is one reply, a list with one for each agent, or a function.

    A function takes a `ScriptedCall`, and may be async. A reply is a string, an `AIMessage`, or an
    exception to raise. Unless the script is a function, strategies are written for you.
    A word counts as a token, and a reply past `max_tokens` is cut off.
    """

    script: Any
    name: str | None = "scripted"
    delay: float = 0.0
    calls: list[Any] = Field(default_factory=list, repr=False, exclude=True)
    """Every `ScriptedCall` so far."""
    seed: int | None = None
    max_tokens: int | None = None

    def __init__(self, script: Any = "The answer is 42.", **fields: Any) -> None:
        super().__init__(script=script, **fields)

    @property
    def _llm_type(self) -> str:
        return "moot-scripted"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        script = self.script
        return {"script": describe_function(script) if callable(script) else repr(script)}

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: str | None = None, **_: Any
    ) -> Runnable[Any, Any]:
        names = [convert_to_openai_tool(tool)["function"]["name"] for tool in tools]
        return self.bind(tools=names, tool_choice=tool_choice)

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        return run_sync(self._agenerate(messages, stop, run_manager, **options))

    async def _agenerate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        labels = {
            key: call_metadata.get().get(key) for key in ("template", "agent", "round", "sample")
        }
        tools, choice = options.get("tools", []), options.get("tool_choice")
        call = ScriptedCall(messages, self.seed, tools=tools, tool_choice=choice, **labels)
        self.calls.append(call)
        await asyncio.sleep(self.delay)
        reply = self._reply_to(call)
        reply = await reply if inspect.isawaitable(reply) else reply
        if isinstance(reply, BaseException):
            raise reply
        message = reply.model_copy() if isinstance(reply, AIMessage) else self._message(reply)
        read = sum(len(message.text.split()) for message in messages)
        written = len(message.text.split())
        message.usage_metadata = message.usage_metadata or {
            "input_tokens": read,
            "output_tokens": written,
            "total_tokens": read + written,
        }
        return ChatResult(generations=[ChatGeneration(message=message)])

    async def _astream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **options: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        message = (await self._agenerate(messages, **options)).generations[0].message
        for word in _words(message.text):
            yield ChatGenerationChunk(message=AIMessageChunk(content=word))
        rest = message.model_dump(include={"usage_metadata", "response_metadata", "tool_calls"})
        yield ChatGenerationChunk(message=AIMessageChunk(content="", **rest))

    def _reply_to(self, call: ScriptedCall) -> Any:
        if callable(self.script):
            return self.script(call)
        if call.template == "strategies":
            return "\n".join(f"{n}. Solve it by {way}." for n, way in enumerate(WAYS, 1))
        if isinstance(self.script, list | tuple):
            if call.template == "standalone":  # A rewritten reply stays as it was.
                return max(self.script, key=lambda reply: f"\n{reply}\n" in call.prompt)
            return self.script[((call.agent or 1) - 1) % len(self.script)]
        return self.script

    def _message(self, text: str) -> AIMessage:
        kept = "".join(_words(text)[: self.max_tokens])
        finish = "stop" if kept == text else "length"
        return AIMessage(kept, response_metadata={"finish_reason": finish})


WAYS = ("writing an equation", "drawing a picture", "working backwards", "trying small cases")


def _words(text: str) -> list[str]:
    return re.findall(r"\s*\S+|\s+$", text)
