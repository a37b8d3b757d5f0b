"""A debate's input, output and state. All of it is plain data, and none is a gold answer."""

import operator
from typing import TYPE_CHECKING, Annotated, Any

from langchain_core.messages import AnyMessage
from langgraph.graph.message import add_messages
from langgraph.types import Overwrite
from pydantic import Field
from typing_extensions import TypedDict

from moot.records import Result, Turn, Usage, by_round

Data = dict[str, Any]


def merge_turns(old: list[Data], new: list[Data]) -> list[Data]:
    place = operator.itemgetter("attempt", "round", "agent", "sample")
    return sorted({place(turn): turn for turn in [*old, *new]}.values(), key=place)


def add_usage(old: Data, new: Data) -> Data:
    return Usage.total([Usage(**old), Usage(**new)]).model_dump()


def add(old: Any, new: Any) -> Any:
    """Add. `operator.add` would be inspected by Python 3.11's parser, which threads crash."""
    return old + new


def add_new(old: list[str], new: list[str]) -> list[str]:
    return list(dict.fromkeys([*old, *new]))


def merge(old: Data, new: Data) -> Data:
    return old | new


def latest(old: Any, new: Any) -> Any:
    return new


GATHERED: dict[str, tuple[Any, Any]] = {
    "turns": (list[Data], merge_turns),
    "asides": (list[Data], add),
    "notes": (list[str], add_new),
    "note_codes": (dict[str, str], merge),
    "failed_calls": (int, add),
    "usage": (Data, add_usage),
    "stop_reason": (str | None, latest),
}
"""The keys of the result that parallel steps write, each with its type and its reducer."""


def about(description: str | None) -> Any:
    """A key's description for Studio. LangGraph needs any reducer to come after it."""
    return Field(description=description)


Messages = Annotated[
    list[AnyMessage],
    about("A conversation, whose last user message is the question. The reply is added to it."),
    add_messages,
]


class DebateInput(TypedDict, total=False):
    """A question, or a conversation whose last user message is the question."""

    question: Annotated[str, about("The question. Leave it out if you give messages.")]
    choices: Annotated[list[str], about("The options of a multiple-choice question, 2 to 26.")]
    documents: Annotated[list[Any], about("Texts that every model is shown with the question.")]
    instructions: Annotated[str, about("Instructions that every model sees, for this question.")]
    messages: Messages
    actions: Annotated[
        list[Data], about("Tools in OpenAI's format, whose calls the agents vote on. None is run.")
    ]
    tool_choice: Annotated[str | None, about("auto, none, required, or one action's name.")]
    output_schema: Annotated[Data | None, about("A JSON Schema that the reply is also given in.")]


class LoopState(TypedDict, total=False):
    """The loop's own keys."""

    format_version: int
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


def _output_key(name: str) -> Any:
    field = Result.model_fields[name]
    kind, *reducer = GATHERED.get(name, [field.annotation])
    return Annotated[kind, about(field.description), *reducer]


if TYPE_CHECKING:  # A type checker cannot follow keys that are read from `Result`.
    DebateOutput = dict[str, Any]
    DebateState = dict[str, Any]
else:
    _keys = {name: _output_key(name) for name in Result.model_fields if name != "question"}
    DebateOutput = TypedDict("DebateOutput", _keys | {"messages": Messages}, total=False)
    DebateOutput.__doc__ = "The keys of `moot.Result`, and the reply as a message."

    class DebateState(DebateInput, DebateOutput, LoopState, total=False):
        """The input, the result so far, and where the loop has got to."""


def empty_output() -> Data:
    """The update that clears an earlier debate's result from a thread."""
    empty = Result().model_dump(exclude={"question"})
    cleared = {key: Overwrite(empty[key]) for key in GATHERED}
    return empty | cleared | {"stop_reason": None}  # A channel with no value keeps an Overwrite.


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
