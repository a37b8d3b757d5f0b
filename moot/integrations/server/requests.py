"""Reading a request for a chat completion."""

from typing import Annotated, Any, Literal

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

from moot.integrations.options import Options, RequestError

HINTS: dict[str, Any] = {
    "top_p": 1,
    "frequency_penalty": 0,
    "presence_penalty": 0,
    "logit_bias": {},
    "reasoning_effort": None,
    "verbosity": None,
    "prediction": None,
    "service_tier": "auto",
    "store": False,
}
"""What a reply can do without, and the value that asks for nothing. Any other gets a note."""
UNSUPPORTED: dict[str, Any] = {"logprobs": False, "top_logprobs": 0, "modalities": ["text"]}
"""What would change the reply's shape, and the value that asks for nothing."""
BOOKKEEPING = {"user", "metadata", "safety_identifier", "prompt_cache_key"}
"""These ask nothing of the reply."""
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
    content: Annotated[list[Part], BeforeValidator(_as_parts)] = []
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


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class CompletionRequest(Options):
    model: str
    messages: list[Message] = Field(min_length=1)
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()


def read_request(body: bytes) -> tuple[CompletionRequest, list[str]]:
    """The request, and a note for each of its fields that has no effect."""
    try:
        fields = _OBJECT.validate_json(body)
    except ValidationError as error:
        reason = error.errors()[0]["msg"]
        raise RequestError(None, f"The body must be a JSON object. {reason}.") from None
    for name, neutral in UNSUPPORTED.items():
        if fields.pop(name, None) not in (None, neutral):
            raise RequestError(name, "A debate cannot give this. Leave it out.")
    ignored = [name for name in HINTS if fields.pop(name, None) not in (None, HINTS[name])]
    if (cap := fields.pop("max_completion_tokens", None)) is not None:
        fields["max_tokens"] = cap
    request = CompletionRequest.parse({k: v for k, v in fields.items() if k not in BOOKKEEPING})
    return request, [f"{name} was ignored, since a request cannot set it." for name in ignored]
