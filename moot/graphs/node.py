"""Running a function that is written once, async, under both `invoke` and `ainvoke`."""

import inspect
from collections.abc import Callable
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig

from moot.bridge import run_sync


class Node(Runnable[Any, Any]):
    """A node or router. Unlike `RunnableLambda`, it adds no span and no thread."""

    def __init__(self, name: str, function: Callable[[Any, RunnableConfig], Any]) -> None:
        self.name = name
        self._function = function

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        outcome = self._function(input, config or {})
        return run_sync(outcome) if inspect.iscoroutine(outcome) else outcome

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        outcome = self._function(input, config or {})
        return await outcome if inspect.iscoroutine(outcome) else outcome
