"""Parse and check a Chat Completions request. The Responses protocol builds on this."""

from collections.abc import Iterator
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
    TypeAdapter,
    ValidationError,
)

from moot.forms.actions import checked_actions
from moot.forms.schema import OutputSchema
from moot.integrations.options import Options, RequestError
from moot.records import MAX_QUESTION_CHARS

MAX_PARTS = 4_096
"""The limit on a request's messages, where each part or tool call of one counts."""
MAX_VALUES = 100_000
"""The limit on a body's JSON values. Parsing holds the GIL, so it stops every thread."""
IGNORED: dict[str, Any] = {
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
"""Fields that are ignored, each with its neutral value. Any other value gets a note."""
UNSUPPORTED: dict[str, Any] = {
    "logprobs": False,
    "top_logprobs": 0,
    "modalities": ["text"],
    "background": False,
}
"""Fields that would change the reply's shape. Any value but this neutral one is refused."""
BOOKKEEPING = {
    *("user", "metadata", "safety_identifier", "storage_routing", "max_tool_calls"),
    *("prompt_cache_key", "prompt_cache_retention", "prompt_cache_options"),
}
"""Fields that are ignored silently. `max_tool_calls` counts only OpenAI's built-in tools."""
INLINE = {
    "image_url": ("url", "data:"),
    "file": ("file_data", "data:"),
    "input_audio": ("data", ""),
}
"""For each kind of attachment, the field that holds its bytes and how that must begin."""
METADATA_FIELDS = {"detail", "filename", "format"}

_OBJECT = TypeAdapter(dict[str, Any])


def _checked_part(part: dict[str, Any]) -> dict[str, Any]:
    """Validate a content part. A URL, path or file id is refused, so the server opens none."""
    kind = str(part.get("type"))
    if kind in ("text", "refusal") and isinstance(part.get(kind), str):
        return {"type": "text", "text": part[kind]}
    if kind not in INLINE or not isinstance(part.get(kind), dict):
        raise ValueError(f"A part is one of OpenAI's: text, {', '.join(INLINE)}.")
    attached, (field, start) = part[kind], INLINE[kind]
    data = attached.get(field)
    unknown = attached.keys() - {field} - METADATA_FIELDS
    if not isinstance(data, str) or not data.startswith(start) or unknown:
        raise ValueError(
            f"The server opens no address, path or stored file. Send the content in {field}, as "
            f"{'a data: URL' if start else 'base64'}."
        )
    if not all(isinstance(value, str | None) for value in attached.values()):
        raise ValueError(f"Each field of {kind} must be text.")
    return {"type": kind, kind: attached}


Part = Annotated[dict[str, Any], AfterValidator(_checked_part)]


def _as_parts(content: Any) -> Any:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


class Called(BaseModel):
    name: str
    arguments: Annotated[str, BeforeValidator(lambda text: text or "{}")]
    """JSON, which is parsed only once the conversation's length has been checked."""


class Call(BaseModel):
    id: str
    function: Called

    def for_langchain(self) -> ToolCall:
        arguments = _OBJECT.validate_json(self.function.arguments)
        return ToolCall(id=self.id, name=self.function.name, args=arguments)


class Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Annotated[
        list[Part], Field(max_length=MAX_PARTS, fail_fast=True), BeforeValidator(_as_parts)
    ] = []
    name: str | None = None
    tool_calls: Annotated[list[Call], Field(fail_fast=True)] | None = None
    tool_call_id: str | None = None

    def texts(self) -> Iterator[str]:
        """Yield all the text that this may send to a model, apart from attachments' bytes."""
        yield from (self.name or "", self.tool_call_id or "")
        for call in self.tool_calls or ():
            yield from (call.id, call.function.name, call.function.arguments)
        for part in self.content:
            held = part[part["type"]]
            if isinstance(held, str):
                yield held
            else:
                yield from (held.get(key) or "" for key in METADATA_FIELDS)

    @property
    def is_blank(self) -> bool:
        return all(part["type"] == "text" and not part["text"].strip() for part in self.content)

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
    """The conversation is over a limit. Some clients shorten their history on this error's code."""


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(Options):
    model: str
    messages: list[Message] = Field(min_length=1, max_length=MAX_PARTS, fail_fast=True)
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()

    CONVERSATION_FIELD: ClassVar[str] = "messages"
    """The protocol's name for the field that holds the conversation."""

    @classmethod
    def read(cls, body: bytes, max_chars: int) -> tuple[Self, list[BaseMessage], list[str]]:
        """Parse a body into the request, its conversation, and notes on what was changed."""
        fields = _fields_of(body)
        notes = cls._translate(fields)
        for name, neutral in UNSUPPORTED.items():
            if fields.pop(name, None) not in (None, neutral):
                raise RequestError(name, "A debate cannot give this. Leave it out.")
        ignored = [name for name in IGNORED if fields.pop(name, None) not in (None, IGNORED[name])]
        notes += [f"{name} was ignored, since a request cannot set it." for name in ignored]
        request = cls.parse({k: v for k, v in fields.items() if k not in BOOKKEEPING})
        conversation = request._conversation()
        cls._check_length(conversation, max_chars)
        request._check_schemas()
        roles = {message.role for message in conversation}
        if "user" not in roles and conversation[-1].role in ("system", "developer"):
            conversation[-1] = conversation[-1].model_copy(update={"role": "user"})
            notes.append("There was no user message, so the last system message was answered.")
        cls._check_question(conversation)
        return request, cls._for_langchain(conversation), notes

    @classmethod
    def _translate(cls, fields: dict[str, Any]) -> list[str]:
        """Rewrite a protocol's fields in place as this class's. Return notes on what is lost."""
        if (cap := fields.pop("max_completion_tokens", None)) is not None:
            fields["max_tokens"] = cap
        return []

    def _conversation(self) -> list[Message]:
        return list(self.messages)

    @classmethod
    def _check_length(cls, conversation: list[Message], max_chars: int) -> None:
        field = cls.CONVERSATION_FIELD
        count = sum(len(one.content) + len(one.tool_calls or ()) for one in conversation)
        if count > MAX_PARTS:
            excess = f"{count:,} parts and tool calls, and the limit is {MAX_PARTS:,}"
            raise TooLongError(field, f"The conversation has {excess}. Send fewer.")
        size = sum(len(text) for message in conversation for text in message.texts())
        if size > max_chars:
            excess = f"{size:,} characters, and the server's max_chat_chars is {max_chars:,}"
            raise TooLongError(field, f"The conversation has {excess}. Shorten it.")

    @classmethod
    def _check_question(cls, conversation: list[Message]) -> None:
        """Require a last user message with content. The graph's error would name other fields."""
        asked = [message for message in conversation if message.role == "user"]
        if not asked:
            raise RequestError(cls.CONVERSATION_FIELD, "It has no user message. Add one.")
        if asked[-1].is_blank:
            raise RequestError(cls.CONVERSATION_FIELD, "The last user message is empty.")

    @classmethod
    def _for_langchain(cls, conversation: list[Message]) -> list[BaseMessage]:
        try:
            return [message.for_langchain() for message in conversation]
        except ValidationError as error:
            reason = f"A tool call's arguments must be a JSON object. {error.errors()[0]['msg']}."
            raise RequestError(cls.CONVERSATION_FIELD, reason) from None

    def _check_schemas(self) -> None:
        given = self.graph_input()
        tools, schema = given.get("actions"), given.get("output_schema")
        if (size := len(repr([tools, schema]))) > MAX_QUESTION_CHARS:
            excess = f"{size:,} characters, and the limit is {MAX_QUESTION_CHARS:,}"
            raise RequestError(None, f"The tools and the schema have {excess}.")
        # The graph checks these again, on the loop that all debates share. Checking them first,
        # in this thread, fills `schema.cached_problem_with`, so that it has only to look them up.
        checked_actions(tools, None)
        if schema is not None:
            OutputSchema(schema, "The reply's schema").checked()


def _fields_of(body: bytes) -> dict[str, Any]:
    if _count_values(body) > MAX_VALUES:
        raise RequestError(None, f"The body has over {MAX_VALUES:,} JSON values. Send fewer.")
    try:
        return _OBJECT.validate_json(body)
    except ValidationError as error:
        reason = error.errors()[0]["msg"]
        raise RequestError(None, f"The body must be a JSON object. {reason}.") from None


def _count_values(body: bytes) -> int:
    """Count the commas and opening brackets outside strings, exactly up to `MAX_VALUES`."""
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    # A value and its key have at most four quotes.
    outside = b"".join(unescaped.split(b'"', 4 * MAX_VALUES)[::2])
    return sum(map(outside.count, b",[{"))
