"""Putting the routes on a socket, and taking them off it."""

import os
import signal
import socket

import uvicorn

from moot.errors import InputError
from moot.integrations.server.app import create_app
from moot.integrations.server.catalogue import chats_of
from moot.integrations.server.gate import Uploads, is_loopback
from moot.settings import ServeSettings


class Service:
    """Everything that can be wrong with the settings is raised here, before a request is taken."""

    def __init__(self, settings: ServeSettings) -> None:
        key = _key(settings)
        self.chats = chats_of(settings)
        uploads = Uploads()
        app = create_app(self.chats, settings, key, uploads)
        self._socket = _listen(settings.host, settings.port)
        config = uvicorn.Config(app, log_level="warning", lifespan="off", ws="none")
        self._server = _Server(config, uploads)
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        self.url = f"http://{host}:{self._socket.getsockname()[1]}/v1"

    def run(self) -> None:
        """Serve until `stop`, SIGTERM or Ctrl-C, and then until the running debates have ended."""
        self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True

    def stop_on_signals(self) -> None:
        """uvicorn raises a signal again once it has drained, which by default is an unclean end."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self.stop())


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, uploads: Uploads) -> None:
        super().__init__(config)
        self._uploads = uploads

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._uploads.close()
        await super().shutdown(sockets)


def _key(settings: ServeSettings) -> str | None:
    variable = settings.serve_key_env
    if key := os.environ.get(variable, "").strip():
        return key
    if not is_loopback(settings.host):
        raise InputError(
            f"To listen on {settings.host}, the server needs a key. Put one in the environment "
            f"variable {variable}."
        )
    if "serve_key_env" in settings.model_fields_set:
        raise InputError("The environment variable that serve_key_env names holds no key.")
    return None


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from None
    # asyncio sets this only on sockets that it made. Without it, each response waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
