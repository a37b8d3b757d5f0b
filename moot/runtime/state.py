"""A debate's input, output and state. All of it is plain data, and none is a gold answer."""

import operator
from typing import TYPE_CHECKING, Annotated, Any

from langchain_core.messages import AnyMessage
from langgraph.graph.message import add_messages
from langgraph.types import Overwrite
from typing_extensions import TypedDict

from moot.records import Result, Turn, Usage, by_round

Data = dict[str, Any]
Messages = Annotated[list[AnyMessage], add_messages]


def merge_turns(old: list[Data], new: list[Data]) -> list[Data]:
    place = operator.itemgetter("attempt", "round", "agent", "sample")
    return sorted({place(turn): turn for turn in [*old, *new]}.values(), key=place)


def add_usage(old: Data, new: Data) -> Data:
    return Usage.total([Usage(**old), Usage(**new)]).model_dump()


def add(old: Any, new: Any) -> Any:
    """Not `operator.add`: inspecting a builtin runs Python 3.11's parser, which threads crash."""
    return old + new


def add_new(old: list[str], new: list[str]) -> list[str]:
    return list(dict.fromkeys([*old, *new]))


def latest(old: Any, new: Any) -> Any:
    return new


GATHERED = {
    "turns": Annotated[list[Data], merge_turns],
    "asides": Annotated[list[Data], add],
    "notes": Annotated[list[str], add_new],
    "failed_calls": Annotated[int, add],
    "usage": Annotated[Data, add_usage],
    "stop_reason": Annotated[str | None, latest],
}
"""The keys of the result that parallel steps write, and how their writes combine."""


class DebateInput(TypedDict, total=False):
    """A question, or a conversation whose last user message is the question."""

    question: str
    choices: list[str]
    documents: list[Any]
    instructions: str
    messages: Messages
    actions: list[Data]
    """Tools, in OpenAI's format, whose calls the agents vote on. None is run."""
    tool_choice: str | None
    """auto, none, required, or the name of one of the actions."""
    output_schema: Data | None
    """A JSON Schema for this request, in place of the setting."""


class LoopState(TypedDict, total=False):
    """The loop's own keys. A paused debate may be older than one, so read a new one with `get`."""

    task: Data
    """The checked input. A step's `task` adds the conversation to it."""
    recalled: int
    """How many of the messages make up that conversation."""
    shown: int
    """And how many with the question's own message. Their attachments are shown."""
    settings: Data
    started: float
    elapsed: float
    attempt: int
    round: int
    roster: list[int] | None
    """The agents that the method seats in this round, once that is known."""
    planned: list[Data]
    """The seats of the next wave, as the plan gave them."""
    seats: list[Data]
    """The replies being asked for now."""
    supporters: list[int]
    """The agents behind the answer."""
    streamed: str | None
    """The id under which the reply has been streamed, if it has."""
    speaker: Data
    """In the state sent to `speak`: its entry of `seats`."""


if TYPE_CHECKING:  # A type checker cannot follow keys that are read from `Result`.
    DebateOutput = dict[str, Any]
    DebateState = dict[str, Any]
else:
    _keys = {name: field.annotation for name, field in Result.model_fields.items()}
    del _keys["question"]
    DebateOutput = TypedDict("DebateOutput", _keys | GATHERED | {"messages": Messages}, total=False)
    DebateOutput.__doc__ = "The keys of `moot.Result`, and the reply as a message."

    class DebateState(DebateInput, DebateOutput, LoopState, total=False):
        """The input, the result so far, and where the loop has got to."""


def empty_output() -> Data:
    """The update that clears an earlier debate's result from a thread."""
    empty = Result().model_dump(exclude={"question"}) | {"stop_reason": None}
    return {key: Overwrite(value) if key in GATHERED else value for key, value in empty.items()}


def turns_of(state: DebateState) -> list[Turn]:
    """Every turn of the current attempt, passed-over candidates included."""
    return [Turn(**turn) for turn in state["turns"] if turn["attempt"] == state["attempt"]]


def rounds_of(state: DebateState) -> list[list[Turn]]:
    """The chosen turns of the current attempt, round by round."""
    return by_round(turns_of(state))


def aside_of(state: DebateState, kind: str) -> str | None:
    """What was last written of this kind before the current round, if anything."""
    last = state["asides"][-1] if state["asides"] else {}
    current = last.get("kind") == kind and last["round"] == state["round"]
    return str(last["text"]) if current else None
