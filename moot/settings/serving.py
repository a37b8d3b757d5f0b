"""The settings of `moot serve`."""

from typing import Any

from pydantic import Field

from moot.records import MAX_QUESTION_CHARS
from moot.settings.base import CommaSeparated
from moot.settings.debate import Settings


class ServeSettings(Settings):
    """Everything that `moot serve` takes."""

    methods: CommaSeparated[str] = []
    """Methods or labelled arms to serve, with commas, each as a model of that name. Add settings
    to one with +, as in self-consistency+lead."""
    arms: dict[str, dict[str, Any]] = {}
    """Labelled arms, each a table of the settings that it changes."""
    host: str = Field("127.0.0.1", min_length=1)
    """Address to listen on. Any but a loopback address needs a key."""
    port: int = Field(8080, ge=0, le=65535)
    """Port to listen on. With 0, a free one is chosen."""
    serve_key_env: str = "MOOT_API_KEY"
    """Environment variable that holds the key that clients must send."""
    max_requests: int = Field(256, ge=1)
    """Most requests in progress, those that wait for a call included. Further ones get a 429."""
    max_body_bytes: int = Field(8 * 1024 * 1024, ge=1)
    """Most bytes in a request's body. A larger one gets a 413."""
    max_chat_chars: int = Field(MAX_QUESTION_CHARS, ge=1)
    """Most characters of text in all of a request's messages. More get a 400."""
