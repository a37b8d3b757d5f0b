"""A compiled debate, and how it sits in a host graph. LangGraph's private parts are here."""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langchain_core.runnables.graph import Graph as Drawing
from langgraph._internal._constants import CONFIG_KEY_RESUMING
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import Checkpoint
from langgraph.graph import StateGraph
from langgraph.graph._branch import BranchSpec
from langgraph.graph.message import add_messages
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel._read import ChannelRead
from langgraph.types import Command, Overwrite
from pydantic import ValidationError

from moot.bridge import run_sync
from moot.errors import InputError
from moot.records import Result

Graph = CompiledStateGraph[Any, Any, Any, Any]

MOST_STEPS = 10_000
SOMETIMES_EMPTY = (
    "confidence",
    "cost",
    "deferred",
    "fields",
    "spread",
    "strategies",
    "structured",
    "tool_calls",
)
"""A debate that has none of these leaves its parent's alone."""
PARENT_MESSAGES = "__moot_messages"
"""The key of a parent's messages in the config. LangGraph stores no key that begins so."""
SHARED = "__moot_shared"
"""The key of a dict that the steps of one invocation share."""
ROUTED_BY = ["roster", "seats", "settings", "stop_reason"]
"""The keys of the state that a route may read."""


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


class CompiledDebate(Graph):
    """A compiled debate that can be a node of another graph without disturbing its state."""

    _is_resuming = False

    def stream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        graph = self._for(input, config)
        return CompiledStateGraph.stream(graph, *self._enter(input, config), **options)

    def astream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        graph = self._for(input, config)
        return CompiledStateGraph.astream(graph, *self._enter(input, config), **options)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        return _for_host(input, super().invoke(input, config, **options), config)

    async def ainvoke(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> Any:
        return _for_host(input, await super().ainvoke(input, config, **options), config)

    def get_graph(self, *args: Any, **options: Any) -> Drawing:
        return self._without_unused_nodes(super().get_graph(*args, **options))

    async def aget_graph(self, *args: Any, **options: Any) -> Drawing:
        return self._without_unused_nodes(await super().aget_graph(*args, **options))

    def _without_unused_nodes(self, drawing: Drawing) -> Drawing:
        if "review_below" in getattr(self.builder, "hidden", ()) and "review" in drawing.nodes:
            drawing.remove_node(drawing.nodes["review"])
        return drawing

    def _for(self, given: Any, config: RunnableConfig | None) -> "CompiledDebate":
        """This graph or, to resume a paused debate, a copy that checks where it paused."""
        is_parent_resuming = ensure_config(config)["configurable"].get(CONFIG_KEY_RESUMING)
        if not (given is None or isinstance(given, Command) or is_parent_resuming):
            return self
        resuming = copy.copy(self)
        resuming._is_resuming = True
        return resuming

    def _migrate_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Refuse to resume at a node that this graph lacks. LangGraph would end with no answer."""
        super()._migrate_checkpoint(checkpoint)
        channels = checkpoint["channel_values"]
        due = {key.removeprefix("branch:to:") for key in channels if key.startswith("branch:to:")}
        if self._is_resuming and (missing := due - self.nodes.keys()):
            raise InputError(
                f"This debate paused at {min(missing)}, a step that {self.name} does not have. "
                "Build the graph with the method that it began with, such as cmad."
            )

    def _enter(self, given: Any, config: RunnableConfig | None) -> tuple[Any, RunnableConfig]:
        """Prepare an invocation. A parent's messages go in the config, so they are stored once."""
        around = ensure_config(config)["configurable"]
        lent = None
        if around.get("checkpoint_ns") and isinstance(given, Mapping) and self._is_all_steps():
            lent = add_messages([], given.get("messages") or [])
            given = {key: value for key, value in given.items() if key != "messages"}
        # A parent's limit counts the parent's steps. A debate is bounded by its own settings.
        limit = max(MOST_STEPS, (config or {}).get("recursion_limit", 0))
        configurable = {**around, PARENT_MESSAGES: lent, SHARED: {}}
        return given, {**(config or {}), "configurable": configurable, "recursion_limit": limit}

    def _is_all_steps(self) -> bool:
        """Whether every node is Moot's. A plain one would not find the parent's messages."""
        return all(isinstance(node.runnable, Node) for node in self.builder.nodes.values())


def _for_host(given: Any, output: Any, config: RunnableConfig | None) -> Any:
    """A node's output, less the keys under which its parent holds something of its own."""
    is_nested = ensure_config(config)["configurable"].get("checkpoint_ns")
    if not (is_nested and isinstance(output, dict)):
        return output
    held = given if isinstance(given, Mapping) else getattr(given, "__dict__", {})
    replies = (one for one in reversed(held.get("messages") or []) if isinstance(one, AIMessage))
    last = next((one for one in replies if "backing" in one.response_metadata), AIMessage(""))
    earlier = last.response_metadata | {"tool_calls": last.tool_calls}

    def is_hosts(key: str) -> bool:
        value = held.get(key)
        if key not in Result.model_fields or not value or value == earlier.get(key):
            return False
        # Only a conversation shows that no earlier debate left the value, which would be stale.
        is_not_stale = "messages" in held and not earlier.get(key)
        would_empty = key in SOMETIMES_EMPTY and not output[key] and is_not_stale
        return key == "notes" or would_empty or not _fits(key, value)

    return {key: value for key, value in output.items() if not is_hosts(key)}


def _fits(key: str, value: Any) -> bool:
    try:
        Result.model_validate({key: value}, extra="forbid")
    except ValidationError:
        return False
    return True


def whole_state(given: Any, keys: Sequence[str], config: RunnableConfig) -> Any:
    """A node's whole state. A speaker's input and a parent's messages are passed apart."""
    if "speaker" in given:
        given = ChannelRead.do_read(config, select=list(keys)) | given
    lent = config["configurable"].get(PARENT_MESSAGES)
    return {**given, "messages": lent} if lent is not None else dict(given)


def add_route(
    graph: StateGraph[Any, Any, Any, Any],
    source: str,
    route: Callable[[dict[str, Any]], Any],
    targets: list[str],
) -> None:
    """A conditional edge, as `add_conditional_edges` adds, but without its copy of the state."""

    def run(update: Any, config: RunnableConfig) -> Any:
        state = ChannelRead.do_read(config, select=ROUTED_BY) | (update or {})
        return route({k: v.value if isinstance(v, Overwrite) else v for k, v in state.items()})

    graph.branches[source]["route"] = _Route.from_path(Node("route", run), targets)


class _Route(BranchSpec):
    def run(self, writer: Any, reader: Any = None) -> Any:
        return super().run(writer)  # With no reader, the route is passed the node's update.


def message_log() -> DeltaChannel[Any]:
    """A channel that stores each message once, where a plain one stores all at every step."""
    return DeltaChannel(_add_each, list)


def _add_each(messages: Any, updates: Sequence[Any]) -> Any:
    for update in updates:
        messages = add_messages(messages, update)
    return messages
