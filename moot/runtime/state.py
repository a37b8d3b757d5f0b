"""A debate's input, output and state. All of it is plain data, and none is a gold answer."""

import operator
from dataclasses import dataclass, field
from typing import Annotated, Any

from langchain_core.messages import AnyMessage
from langgraph.graph.message import add_messages
from typing_extensions import TypedDict

from moot.records import StopReason, Turn, Usage, by_round

Data = dict[str, Any]


def merge_turns(old: list[Data], new: list[Data]) -> list[Data]:
    place = operator.itemgetter("attempt", "round", "agent", "sample")
    return sorted({place(turn): turn for turn in [*old, *new]}.values(), key=place)


def add_usage(old: Data, new: Data) -> Data:
    return Usage.total([Usage(**old), Usage(**new)]).model_dump()


def add(old: Any, new: Any) -> Any:
    """Not `operator.add`: inspecting a builtin runs Python 3.11's parser, which threads crash."""
    return old + new


def latest(old: Any, new: Any) -> Any:
    return new


class DebateInput(TypedDict, total=False):
    """A question, or a conversation whose last user message is the question."""

    question: str
    choices: list[str]
    documents: list[Any]
    instructions: str
    messages: Annotated[list[AnyMessage], add_messages]


class DebateOutput(TypedDict, total=False):
    """The fields of `moot.Result`, and the reply as a message."""

    answer: str | None
    reply: str
    agreement: float
    tie: bool
    stop_reason: Annotated[StopReason | None, latest]
    strategies: list[str]
    turns: Annotated[list[Data], merge_turns]
    asides: Annotated[list[Data], add]
    notes: Annotated[list[str], add]
    failed_calls: Annotated[int, add]
    usage: Annotated[Data, add_usage]
    structured: Data | None
    review: str | None
    messages: Annotated[list[AnyMessage], add_messages]


class DebateState(DebateInput, DebateOutput, total=False):
    task: Data
    """The checked input: the variables that every prompt may use."""
    settings: Data
    started: float
    elapsed: float
    attempt: int
    round: int
    seats: list[Data]
    """The replies being asked for now, each with its share of the budget."""
    waiting: bool
    """Whether some of this round's agents have yet to be asked."""
    supporters: list[int]
    """The agents behind the answer."""
    speaker: Data
    """In the state sent to `speak`: its entry of `seats`."""


@dataclass
class Seat:
    """What one agent is given in one round."""

    agent: int
    model: str
    """The name of a bound model."""
    strategy: str | None = None
    role: str | None = None
    role_prompt: str | None = None
    candidates: int = 1
    prompt: str | None = None
    """A template to use instead of `solve` in the first round and `revise` after it."""
    variables: Data = field(default_factory=dict)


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
    return last["text"] if current else None
