"""Reading a request, in what OpenAI's two chat protocols have in common."""

from typing import Annotated, Any, ClassVar, Literal, Self

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolCall,
    ToolMessage,
)
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    Json,
    TypeAdapter,
    ValidationError,
)

from moot.forms.actions import checked_actions
from moot.forms.schema import OutputSchema
from moot.integrations.options import Options, RequestError
from moot.records import MAX_QUESTION_CHARS

MOST_PARTS = 4_096
"""The limit on a request's messages, where each part or tool call of one counts."""
HINTS: dict[str, Any] = {
    "top_p": 1,
    "frequency_penalty": 0,
    "presence_penalty": 0,
    "logit_bias": {},
    "reasoning_effort": None,
    "reasoning": {},
    "verbosity": None,
    "prediction": None,
    "service_tier": "auto",
    "store": False,
    "truncation": "auto",
    "context_management": [],
    "access_programs": None,
    "image": None,
}
"""What a reply can do without, and the value that asks for nothing. Any other gets a note."""
UNSUPPORTED: dict[str, Any] = {
    "logprobs": False,
    "top_logprobs": 0,
    "modalities": ["text"],
    "background": False,
}
"""What would change the reply's shape, and the value that asks for nothing."""
BOOKKEEPING = {
    *("user", "metadata", "safety_identifier", "storage_routing", "max_tool_calls"),
    *("prompt_cache_key", "prompt_cache_retention", "prompt_cache_options"),
}
"""These ask nothing of the reply. `max_tool_calls` counts only OpenAI's built-in tools."""
INLINE = {
    "image_url": ("url", "data:"),
    "file": ("file_data", "data:"),
    "input_audio": ("data", ""),
}
"""For each kind of attachment, the field that holds its bytes and how that must begin."""
ABOUT = {"detail", "filename", "format"}

_OBJECT = TypeAdapter(dict[str, Any])


def _inline(part: dict[str, Any]) -> dict[str, Any]:
    """An address, a path or a file's id would be opened with the server's rights."""
    kind = str(part.get("type"))
    if kind in ("text", "refusal") and isinstance(part.get(kind), str):
        return {"type": "text", "text": part[kind]}
    if kind not in INLINE or not isinstance(part.get(kind), dict):
        raise ValueError(f"A part is one of OpenAI's: text, {', '.join(INLINE)}.")
    attached, (field, start) = part[kind], INLINE[kind]
    data = attached.get(field)
    if not isinstance(data, str) or not data.startswith(start) or attached.keys() - {field} - ABOUT:
        raise ValueError(
            f"The server opens no address, path or stored file. Send the content in {field}, as "
            f"{'a data: URL' if start else 'base64'}."
        )
    return {"type": kind, kind: attached}


Part = Annotated[dict[str, Any], AfterValidator(_inline)]


def _as_parts(content: Any) -> Any:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


class Called(BaseModel):
    name: str
    arguments: Annotated[Json[dict[str, Any]], BeforeValidator(lambda text: text or "{}")]


class Call(BaseModel):
    id: str
    function: Called

    def for_langchain(self) -> ToolCall:
        return ToolCall(id=self.id, name=self.function.name, args=self.function.arguments)


class Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Annotated[list[Part], Field(max_length=MOST_PARTS), BeforeValidator(_as_parts)] = []
    name: str | None = None
    tool_calls: list[Call] | None = None
    tool_call_id: str | None = None

    def for_langchain(self) -> BaseMessage:
        content: Any = self.content
        if all(part["type"] == "text" for part in content):
            content = "\n".join(part["text"] for part in content)
        if self.role == "tool":
            return ToolMessage(content, tool_call_id=self.tool_call_id or "", name=self.name)
        if self.role == "assistant":
            calls = [call.for_langchain() for call in self.tool_calls or ()]
            return AIMessage(content, tool_calls=calls, name=self.name)
        return (HumanMessage if self.role == "user" else SystemMessage)(content, name=self.name)


class TooLongError(RequestError):
    """Clients know this by its code, and some then shorten their history."""


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(Options):
    model: str
    messages: list[Message] = Field(min_length=1, max_length=MOST_PARTS)
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()

    MESSAGES: ClassVar[str] = "messages"
    """What the protocol calls them."""

    @classmethod
    def read(cls, body: bytes, most_chars: int) -> tuple[Self, list[BaseMessage], list[str]]:
        """The request, its conversation, and a note for whatever is not taken as it was sent."""
        try:
            fields = _OBJECT.validate_json(body)
        except ValidationError as error:
            reason = error.errors()[0]["msg"]
            raise RequestError(None, f"The body must be a JSON object. {reason}.") from None
        notes = cls._translate(fields)
        for name, neutral in UNSUPPORTED.items():
            if fields.pop(name, None) not in (None, neutral):
                raise RequestError(name, "A debate cannot give this. Leave it out.")
        ignored = [name for name in HINTS if fields.pop(name, None) not in (None, HINTS[name])]
        notes += [f"{name} was ignored, since a request cannot set it." for name in ignored]
        request = cls.parse({k: v for k, v in fields.items() if k not in BOOKKEEPING})
        said = request._said()
        request._check_length(said, most_chars)
        request._check_schemas()
        roles = {message.role for message in said}
        if "user" not in roles and said[-1].role in ("system", "developer"):
            said[-1] = said[-1].model_copy(update={"role": "user"})
            notes.append("There was no user message, so the last system message was answered.")
        return request, [message.for_langchain() for message in said], notes

    @classmethod
    def _translate(cls, fields: dict[str, Any]) -> list[str]:
        """Put the protocol's own fields in the common form. Gives a note for what that drops."""
        raise NotImplementedError

    def _said(self) -> list[Message]:
        return list(self.messages)

    def _check_length(self, said: list[Message], most_chars: int) -> None:
        parts = [part for message in said for part in message.content]
        calls = [call.function for message in said for call in message.tool_calls or ()]
        if (count := len(parts) + len(calls)) > MOST_PARTS:
            excess = f"{count:,} parts and tool calls, and the limit is {MOST_PARTS:,}"
            raise TooLongError(self.MESSAGES, f"The conversation has {excess}. Send fewer.")
        size = sum(len(part.get("text", "")) for part in parts)
        size += sum(len(call.model_dump_json()) for call in calls)
        if size > most_chars:
            excess = f"{size:,} characters, and the server's max_chat_chars is {most_chars:,}"
            raise TooLongError(self.MESSAGES, f"The conversation has {excess}. Shorten it.")

    def _check_schemas(self) -> None:
        """The graph checks them too, but on the loop of every debate. It finds these remembered."""
        given = self.graph_input()
        tools, schema = given.get("actions"), given.get("output_schema")
        if (size := len(repr([tools, schema]))) > MAX_QUESTION_CHARS:
            excess = f"{size:,} characters, and the limit is {MAX_QUESTION_CHARS:,}"
            raise RequestError(None, f"The tools and the schema have {excess}.")
        checked_actions(tools, None)
        if schema is not None:
            OutputSchema(schema, "The reply's schema").checked()
