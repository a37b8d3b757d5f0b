"""`moot serve`."""

from typing import Any

from moot.cli.terminal import err, plain
from moot.errors import require
from moot.settings import ServeSettings


def serve(**flags: Any) -> None:
    """Serve debates at an OpenAI-compatible endpoint."""
    settings = ServeSettings.parse(flags)
    require("serve", "fastapi", "uvicorn")

    from moot.integrations.server.app import Service

    service = Service(settings)
    service.stop_on_signals()
    err.print(plain(f"Serving {', '.join(service.chats)} at {service.url}"), soft_wrap=True)
    service.run()
