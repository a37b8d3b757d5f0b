"""The settings of one model: a `[models.NAME]` table."""

from typing import Any, Literal

from pydantic import Field

from moot.settings.base import Table


class Price(Table):
    """The price of a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)

    def of(self, input_tokens: int, output_tokens: int) -> float:
        """What so many tokens cost."""
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


class ModelSettings(Table):
    """A `[models.NAME]` table."""

    model: Any
    """The model, as provider:name, or from Python a LangChain object."""
    base_url: str | None = None
    """Address of its server."""
    api_key_env: str | None = None
    """Environment variable that holds its key."""
    temperature: float | Literal["none"] | None = None
    """Its own temperature; "none" sends none, for models that refuse one."""
    max_tokens: int | None = Field(None, ge=1)
    """Its own cap on a reply."""
    top_p: float | None = Field(None, gt=0, le=1)
    """Nucleus sampling."""
    context_window: int | None = Field(None, ge=1)
    """Its context in tokens, for servers that truncate a long prompt instead of refusing it."""
    chat_template: str | None = None
    """A Jinja chat template, for local and vLLM models that have none."""
    dtype: Literal["float32", "bfloat16", "float16"] | None = None
    """The dtype of a local model. By default the fastest on this machine."""
    load_in_4bit: bool = False
    """Load a local model in 4 bits."""
    price: Price | None = None
    """Its price, so that comparisons give costs."""
    weight: float | None = Field(None, ge=0)
    """What its vote counts for, in a weighted vote."""
