"""Check and compare the tool calls that agents vote on. The caller runs the winner, not Moot."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from moot.answers.formats import json_at
from moot.errors import InputError, unknown
from moot.forms.schema import OutputSchema

Call = dict[str, Any]
"""A tool's `name`, and its `args`."""
MOST_ACTIONS = 128


class InvalidCallError(ValueError):
    """A reply's tool calls are invalid. The message is shown to the agent."""


class Actions:
    def __init__(self, tools: Sequence[Mapping[str, Any]] = (), choice: str | None = None) -> None:
        """`tools` are in OpenAI's format. `choice` is None, "none", "any" or a tool's name."""
        self.offered = [] if choice == "none" else list(tools)
        self.choice = choice if self.offered else None
        self._functions = {tool["function"]["name"]: tool["function"] for tool in self.offered}

    def read(self, calls: Sequence[Call], cut_off: bool) -> str | None:
        """The calls as one canonical string, or None for a reply in text.

        Raises `InvalidCallError` if a call is invalid, or if one was required and none was made.
        """
        if not calls and self.choice:
            raise InvalidCallError("It replied in text, where it had to call a tool.")
        if calls and cut_off:
            raise InvalidCallError("Its call was cut off.")
        for call in calls:
            self._check(call)
        return "; ".join(format_call(self._without_defaults(call)) for call in calls) or None

    def _without_defaults(self, call: Call) -> Call:
        shape = _parameters(self._functions[call["name"]]).shape
        return {**call, "args": shape.without_defaults(call["args"])}

    def _check(self, call: Call) -> None:
        name = call["name"]
        if name not in self._functions:
            raise InvalidCallError(f"It called {name!r:.80}, which is not one of the tools.")
        if self.choice not in (None, "any", name):
            raise InvalidCallError(f"It called {name}, where it had to call {self.choice}.")
        try:
            _parameters(self._functions[name]).conform(call["args"])
        except InputError:
            raise
        except ValueError as error:
            raise InvalidCallError(f"Its arguments do not fit {name}: {error}") from None


def format_call(call: Call) -> str:
    """A call as `name({...})`, with sorted keys."""
    arguments, _ = json_at(json.dumps(call["args"]))  # Parsing it again turns 2.0 into 2.
    return f"{call['name']}({json.dumps(arguments, sort_keys=True, ensure_ascii=False)})"


def checked_actions(tools: Any, choice: Any) -> tuple[list[Any], str | None]:
    """Validate a request's `actions` and `tool_choice`, and return the arguments of `Actions`."""
    tools = tools or []
    if not isinstance(tools, list | tuple) or len(tools) > MOST_ACTIONS:
        raise InputError(f"`actions` must be a list of at most {MOST_ACTIONS} tools.")
    names = [_checked_name(tool) for tool in tools]
    if len(set(names)) < len(names):
        raise InputError(f"Two of the `actions` are named {max(names, key=names.count)}.")
    modes = {None: None, "": None, "auto": None, "none": "none", "required": "any", "any": "any"}
    if not isinstance(choice, str | None) or choice not in (*modes, *names):
        raise unknown("tool_choice", str(choice), ["auto", "none", "required", *names])
    if not tools and modes[choice] == "any":
        raise InputError("tool_choice requires a tool, and there are no `actions`.")
    return list(tools), modes.get(choice, choice)


def _checked_name(tool: Any) -> str:
    function = tool.get("function") if isinstance(tool, dict) else None
    name = function.get("name") if isinstance(function, dict) else None
    if not name or not isinstance(name, str) or tool.get("type") != "function":
        raise InputError(
            'Each of the `actions` is {"type": "function", "function": {"name": ..., '
            '"parameters": ...}}, as convert_to_openai_tool gives it.'
        )
    _parameters(tool["function"]).checked()
    return name


def _parameters(function: Mapping[str, Any]) -> OutputSchema:
    given = function.get("parameters") or {}
    schema = {"type": "object", **given} if isinstance(given, dict) else given
    return OutputSchema(schema, f"`parameters` of the tool {function['name']}")
