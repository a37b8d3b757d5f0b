"""Models behind Ollama's own API."""

from dataclasses import dataclass
from typing import Any

from moot.models.model import Model, Request, estimate_prompt, innermost

DEFAULT_WINDOW = 4096
"""Unless it is told of a larger one, Ollama may cut a prompt to this, and not say so."""
REPLY_TOKENS = 2048


@dataclass
class OllamaModel(Model):
    def sampling(self, request: Request) -> dict[str, Any]:
        sampling = super().sampling(request)
        needed = estimate_prompt(request.messages, request.tools) + request.offer.tokens
        needed += request.max_tokens or REPLY_TOKENS
        if window := self.settings.context_window:
            sampling["num_ctx"] = window
        elif needed > DEFAULT_WINDOW and not getattr(innermost(self.chat), "num_ctx", None):
            sampling["num_ctx"] = 1 << needed.bit_length()  # Each new size loads the model again.
        if effort := self.settings.reasoning_effort:
            sampling["reasoning"] = False if effort == "none" else effort
        return sampling

    def _with_schema(self, chat: Any, request: Request) -> Any:
        """Ollama ignores `tool_choice`, so a schema that is sent as a tool binds nothing."""
        return chat.bind(format=request.offer.schema)
