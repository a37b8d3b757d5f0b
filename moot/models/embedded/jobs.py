"""What the embedded model is asked for, and what it gives back."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Weights:
    """Everything that decides what is loaded. Equal weights are loaded once a process."""

    source: str
    dtype: str | None = None
    load_in_4bit: bool = False
    chat_template: str | None = None
    content: str = ""

    @property
    def space(self) -> str:
        return f"sha256:{self.content[:16]}" if self.content else self.source


@dataclass(frozen=True)
class Adapter:
    name: str
    folder: Path


@dataclass(frozen=True)
class Completion:
    text: str
    input_tokens: int
    output_tokens: int
    cut_off: bool
    vector: str | None = None
    """The reply's mean hidden state, as Base64 of float16."""


@dataclass
class Job:
    messages: list[dict[str, Any]]
    seed: int
    temperature: float
    top_p: float
    max_tokens: int
    adapter: Adapter | None = None
    on_text: Callable[[str], None] | None = None
    one_of: Sequence[str] = ()
    """If given, the reply is one of these."""
    gathers: bool = False
    """Whether to keep the reply's mean hidden state."""
    reply: str | None = None
    """If given, this is read for its hidden state, and nothing is written."""
    future: Future[Completion] = field(default_factory=Future)
    """Never marked as running, so that the caller can cancel it in mid-reply."""

    def finish(self, outcome: Completion | Exception) -> None:
        with suppress(InvalidStateError):
            if isinstance(outcome, Exception):
                self.future.set_exception(outcome)
            else:
                self.future.set_result(outcome)
