"""Models behind Ollama's own API."""

from dataclasses import dataclass
from typing import Any

from moot.models.model import Model, Request


@dataclass
class OllamaModel(Model):
    def sampling(self, request: Request) -> dict[str, Any]:
        sampling = super().sampling(request)
        if window := self.settings.context_window:  # Or Ollama cuts prompts to its default.
            sampling["num_ctx"] = window
        if effort := self.settings.reasoning_effort:
            sampling["reasoning"] = False if effort == "none" else effort
        return sampling

    def _with_schema(self, chat: Any, request: Request) -> Any:
        """Ollama ignores `tool_choice`, so a schema that is sent as a tool binds nothing."""
        return chat.bind(format=request.offer.schema)
