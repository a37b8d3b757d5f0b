"""A plain reply, read from whatever a LangChain model returns."""

import re
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.tools import BaseTool
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from moot.errors import CallError, FilteredError
from moot.models import services
from moot.models.attachments import TOKENS_EACH, attachments_in
from moot.records import Tokens

QUOTED_ENDING = re.compile(
    r"(A content filter blocked the reply of .*?|a reason that Moot does not know) \(.*\)",
    re.DOTALL,
)
"""Where a reply's `withheld` or `notes` quote its finish reason, which may be any words."""
VECTORS = "moot_vectors"
"""Where the embedded model's message has its hidden state."""


class Reply(BaseModel):
    text: str
    input_tokens: int
    output_tokens: int
    cached_tokens: int = 0
    estimated: bool = False
    cut_off: bool = False
    shortened: bool = False
    tool_calls: list[dict[str, Any]] = []
    withheld: str | None = None
    """Why there is no reply to count: a filter, a refusal, or thinking that used up the cap."""
    notes: list[str] = []
    """What Moot changed or guessed to get this reply."""
    thought: bool = False
    """Whether some of its tokens went on thinking."""
    thinking: str = ""
    """Its thinking, as far as the service shows it. It is stored only under `keep_prompts`."""
    raised_cap: int | None = None
    """The cap that it had, if that was above the request's."""
    vectors: dict[str, str] = {}
    """Its mean hidden state in each model that has read it, as Base64 of float16."""
    signed: dict[str, Any] = {}
    """The reasoning and signatures that the service wants back with these tool calls."""

    def as_message(self) -> AIMessage:
        """The reply as it is sent back to its model, before the results of its tool calls."""
        extras = {"signed": self.signed} if self.signed else {}
        return AIMessage(self.text, tool_calls=self.tool_calls, additional_kwargs=extras)

    @property
    def tokens(self) -> Tokens:
        counts = self.model_dump(include={"input_tokens", "output_tokens", "cached_tokens"})
        return Tokens(calls=1, **counts)

    @property
    def is_empty(self) -> bool:
        return not (self.text.strip() or self.tool_calls or self.withheld)


class AbortedError(CallError):
    """A service gave up on a reply, which may have been paid for."""

    def __init__(self, message: str, tokens: Tokens | None = None) -> None:
        super().__init__(message)
        self.tokens = tokens or Tokens()


def read_reply(
    message: AIMessage, prompt: Sequence[BaseMessage], name: str, remote: bool = False
) -> Reply:
    """Convert a message to a `Reply`, or raise if it was aborted. Inline thinking stays in."""
    endings = _endings(message)
    reply = Reply(
        text=text_of(message).encode(errors="replace").decode(),  # No lone surrogate is sent on.
        **_usage(message, prompt),
        cut_off="cut off" in endings,
        tool_calls=[dict(call) for call in message.tool_calls],
        thought=_thought_apart(message),
        thinking=_thinking_apart(message),
        vectors=message.response_metadata.get(VECTORS, {}),
        signed=_signed(message) if message.tool_calls else {},
    )
    if withheld := _withheld(message, endings, name):
        return reply.model_copy(update={"text": "", "tool_calls": [], "withheld": withheld})
    feedback = message.response_metadata.get("prompt_feedback") or {}  # Gemini's
    if reply.is_empty and (blocked := feedback.get("block_reason")):
        reason = getattr(blocked, "name", blocked)
        raise FilteredError(f"The content filter of {name} blocked the prompt ({reason}).")
    if aborted := endings.get("aborted"):
        raise AbortedError(f"{name} gave up on its reply ({aborted}).", reply.tokens)
    if _ended_early(message):
        raise AbortedError(f"The stream from {name} ended before its reply did.", reply.tokens)
    if remote and reply.is_empty and not reply.cut_off:
        raise AbortedError(f"{name} sent an empty reply.", reply.tokens)
    if unknown := endings.get("unknown"):
        reply.notes.append(
            f"{name} ended a reply for a reason that Moot does not know ({unknown}). "
            "It was taken to be whole."
        )
    return reply


def text_of(message: BaseMessage | str) -> str:
    """Return a message's text without reasoning blocks. Completion models return strings."""
    return str(message if isinstance(message, str) else message.text)


def estimate_tokens(*texts: str) -> int:
    """Estimate a token count, erring high: digits, marks and non-Latin letters count one each."""
    return sum(len(re.findall(r"[A-Za-z]{1,5}|[^ A-Za-z]", text)) for text in texts)


def estimate_prompt(messages: Sequence[BaseMessage], tools: Sequence[BaseTool] = ()) -> int:
    chat_template = 32 + 6 * len(messages)
    schemas = (f"{tool.name} {tool.description} {tool.args}" for tool in tools)
    attached = TOKENS_EACH * len(attachments_in(messages))
    return chat_template + attached + estimate_tokens(*(one.text for one in messages), *schemas)


def _endings(message: AIMessage) -> dict[str, str]:
    """Return a message's finish reasons, keyed by their kind."""
    metadata = message.response_metadata
    reasons = [str(metadata[key]) for key in services.FINISH_KEYS if metadata.get(key)]
    cause = (metadata.get("incomplete_details") or {}).get("reason") or ""
    if _kind_of(cause) != "unknown":  # It says more than "incomplete" does.
        reasons = [cause]
    if _kind_of(normalized := metadata.get("normalized_finish_reason") or "") != "unknown":
        reasons.insert(0, normalized)
    said = (reason.lower().partition(":")[0] for reason in reasons)
    # Joining a stream's chunks repeats a reason that was sent twice.
    once = (re.sub(r"^(.+?)\1+$", r"\1", reason[:80]) for reason in said)
    return {_kind_of(reason): reason for reason in once}


def _kind_of(reason: str) -> str:
    kinds = (kind for kind, words in services.ENDINGS.items() if words.search(reason))
    return next(kinds, "unknown")


def _ended_early(message: AIMessage) -> bool:
    """Whether an OpenAI stream ended with no finish reason."""
    metadata = message.response_metadata
    finished = metadata.keys() & set(services.FINISH_KEYS)
    return metadata.get("model_provider") == "openai" and not finished


def _withheld(message: AIMessage, endings: dict[str, str], name: str) -> str | None:
    refusals = [block.get("refusal") for block in _blocks(message)]
    refusal = "".join(filter(None, [message.additional_kwargs.get("refusal"), *refusals]))
    if refusal or "refused" in endings:
        return f"{name} refused to answer. {' '.join(refusal.split())[:200]}".strip()
    if blocked := endings.get("blocked"):
        return f"A content filter blocked the reply of {name} ({blocked})."
    return None


def _usage(message: AIMessage, prompt: Sequence[BaseMessage]) -> dict[str, Any]:
    usage: dict[str, Any] = dict(message.usage_metadata or {})
    read, written = usage.get("input_tokens") or 0, usage.get("output_tokens") or 0
    if read:  # Some services count thinking only in the total.
        written = max(written, (usage.get("total_tokens") or 0) - read)
    calls = (f"{call['name']} {call['args']}" for call in message.tool_calls)
    guessed = 0 if written else estimate_tokens(text_of(message), *calls)
    return {
        "input_tokens": read or estimate_prompt(prompt),
        "output_tokens": written or guessed,
        "cached_tokens": min(read, usage.get("input_token_details", {}).get("cache_read") or 0),
        "estimated": not read or bool(guessed),
    }


def _thought_apart(message: AIMessage) -> bool:
    """Whether there was thinking that is not in the text."""
    usage: dict[str, Any] = dict(message.usage_metadata or {})
    counted = usage.get("input_tokens", 0) + usage.get("output_tokens", 0)
    return bool(
        usage.get("output_token_details", {}).get("reasoning")
        or 0 < counted < usage["total_tokens"]
        or any(message.additional_kwargs.get(field) for field in services.THINKING_FIELDS)
        or any(block.get("type") in services.THINKING_BLOCKS for block in _blocks(message))
    )


def _thinking_apart(message: AIMessage) -> str:
    """Return the thinking sent beside the text, from the first place that has any."""
    blocks = [block for block in _blocks(message) if block.get("type") in services.THINKING_BLOCKS]
    places = [*map(message.additional_kwargs.get, services.THINKING_FIELDS), blocks]
    return next(filter(None, map(_words_of, places)), "").encode(errors="replace").decode().strip()


def _words_of(thinking: object) -> str:
    if isinstance(thinking, dict):
        thinking = [thinking.get(key) for key in services.THINKING_KEYS]
    if isinstance(thinking, list):
        return "\n\n".join(filter(None, map(_words_of, thinking)))
    return thinking if isinstance(thinking, str) else ""


def _signed(message: AIMessage) -> dict[str, Any]:
    """Collect the reasoning and signatures that must be sent back with a tool call."""
    extras = {
        key: value
        for key, value in message.additional_kwargs.items()
        if value and key not in ("tool_calls", "function_call")
    }
    if not extras and not _blocks(message):
        return {}
    metadata = message.response_metadata
    origin = {key: metadata[key] for key in ("model_provider", "output_version") if key in metadata}
    parts = {"additional_kwargs": extras, "response_metadata": origin}
    if _blocks(message):
        parts["content"] = message.content  # type: ignore[assignment]
    return dict(to_jsonable_python(parts, bytes_mode="base64", fallback=str))


def _blocks(message: AIMessage) -> list[dict[str, Any]]:
    return [block for block in message.content if isinstance(block, dict)]
