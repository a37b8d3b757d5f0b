"""The settings of one model: a `[models.NAME]` table."""

from typing import Any, Literal

from pydantic import (
    Field,
    JsonValue,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from moot.settings.base import Table

NOT_IDENTITY = {"base_url", "api_key_env", "headers", "query", "price", "weight"}
"""The keys of a table that say where a model is or what it is worth, and not how it replies."""


class Price(Table):
    """The price of a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(None, ge=0, exclude_if=lambda price: price is None)
    """Of input tokens that the service read from its cache. By default the same as `input`."""

    def of(self, input_tokens: int, output_tokens: int, cached_tokens: int = 0) -> float:
        """What so many tokens cost. The cached ones are among the input tokens."""
        saved = 0 if self.cached is None else cached_tokens * (self.input - self.cached)
        return (input_tokens * self.input - saved + output_tokens * self.output) / 1e6


class ModelSettings(Table):
    """A `[models.NAME]` table."""

    model: Any
    """The model, as provider:name, or from Python a LangChain object."""
    base_url: str | None = Field(None, repr=False)
    """Address of its server."""
    api_key_env: str | None = None
    """Environment variable that holds its key."""
    headers: dict[str, str] = Field({}, repr=False)
    """HTTP headers for every request. They are never printed or stored."""
    query: dict[str, str] = Field({}, repr=False)
    """A query string for every request, such as Azure's api-version. It is as private."""
    reasoning_effort: str | None = None
    """How hard a reasoning model thinks, such as low. On Ollama, "none" turns thinking off."""
    extra_body: dict[str, JsonValue] = {}
    """Further fields for the body of every request."""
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
    dtype: Literal["float32", "bfloat16", "float16", "int8"] | None = None
    """The dtype of a local model. By default the fastest on this machine, short of int8."""
    load_in_4bit: bool = False
    """Load a local model in 4 bits."""
    price: Price | None = None
    """Its price, so that comparisons give costs."""
    weight: float | None = Field(None, ge=0)
    """What its vote counts for, in a weighted vote."""

    @field_validator("base_url", "api_key_env", "headers", "query", mode="wrap")
    @classmethod
    def _never_echoed(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValidationError as error:
            raise ValueError(f"{error.errors()[0]['msg']}.") from None
