"""What OpenAI-compatible services add to a message and want back, which LangChain drops."""

from functools import cache
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_openai.chat_models.base import BaseChatOpenAI

from moot.models.services import SIGNATURE_FIELD, THINKING_FIELDS


def keeping_signatures(chat: BaseChatOpenAI) -> BaseChatOpenAI:
    """A copy of a model of any of OpenAI's family, which keeps them and sends them back."""
    kept = chat.model_copy()
    object.__setattr__(kept, "__class__", _keeper(type(chat)))
    return kept


@cache
def _keeper(kind: Any) -> type:
    class Keeper(kind):  # type: ignore[misc]
        def _create_chat_result(self, response: Any, *args: Any, **kwargs: Any) -> ChatResult:
            body = response.model_dump(warnings=False) if hasattr(response, "model_dump") else {}
            _raise_any_error(body)
            result: ChatResult = super()._create_chat_result(response, *args, **kwargs)
            for choice in body.get("choices", [])[:1]:
                _keep(choice["message"], result.generations[0].message)
            return result

        def _convert_chunk_to_generation_chunk(
            self, chunk: dict[str, Any], *args: Any, **kwargs: Any
        ) -> ChatGenerationChunk | None:
            _raise_any_error(chunk)
            choices = chunk.get("choices") or [{}]
            delta = choices[0].get("delta") or {}
            read: ChatGenerationChunk | None = super()._convert_chunk_to_generation_chunk(
                chunk, *args, **kwargs
            )
            if read:
                _keep(delta, read.message)
            return read

        def _get_request_payload(self, input_: Any, **kwargs: Any) -> dict[str, Any]:
            payload: dict[str, Any] = super()._get_request_payload(input_, **kwargs)
            messages = self._convert_input(input_).to_messages()
            for message, sent in zip(messages, payload.get("messages", ()), strict=False):
                _give_back(message.additional_kwargs, sent)
            return payload

    Keeper.__name__ = kind.__name__  # Traces name a call after its class.
    return Keeper


def _raise_any_error(body: dict[str, Any]) -> None:
    """A gateway reports a provider's failure in a 200, at the top or beside a partial reply."""
    for part in (body, *(body.get("choices") or ())[:1]):
        if isinstance(part, dict) and (error := part.get("error")):
            raise ValueError(error if isinstance(error, dict) else {"message": error})


def _keep(received: dict[str, Any], message: BaseMessage) -> None:
    extras = message.additional_kwargs
    for field in (*THINKING_FIELDS, "refusal"):
        if received.get(field):
            extras.setdefault(field, received[field])
    for call in received.get("tool_calls") or ():
        if signature := call.get(SIGNATURE_FIELD):
            extras.setdefault(SIGNATURE_FIELD, []).append([call.get("id"), signature])


def _give_back(extras: dict[str, Any], sent: dict[str, Any]) -> None:
    calls = sent.get("tool_calls", ())
    if calls:
        sent |= {field: extras[field] for field in THINKING_FIELDS if field in extras}
    for call_id, signature in extras.get(SIGNATURE_FIELD, ()):
        # In a stream, a signature may come with no id. Only the first call of a step has one.
        signed = next((call for call in calls if call["id"] == call_id), calls[0])
        signed[SIGNATURE_FIELD] = signature
