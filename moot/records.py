"""The plain records that pass between Moot's layers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from moot import display

AnswerType = Literal["auto", "math", "choice", "text", "open"]
StopReason = str
"""Moot's own are listed in docs/settings.md. A user's stop names its own."""

NoteCode = Literal[
    "decision",
    "helper",
    "input",
    "invalid_merge",
    "model",
    "other",
    "outdated",
    "queued",
    "reply_cut_off",
    "strategies",
    "strategies_topped_up",
    "tool",
    "turn",
    "unclear_answer",
]
"""What a note is about. Code goes by this, so that a note's words are free to change."""

FORMAT_VERSION = 2
"""The version of the manifests, rows and checkpoints that this Moot writes."""

MAX_QUESTION_CHARS = 200_000
"""The limit on a question together with its choices, documents and instructions."""
MAX_ATTACHED_BYTES = 20_000_000
"""The limit on a debate's images and files together."""


# A run holds all of its problems, and a BaseModel would add a kilobyte to each.
@dataclass(frozen=True, slots=True, kw_only=True)
class Problem:
    """One row of a data set. The gold answer and the solution never enter a graph."""

    id: str
    question: str
    gold: str | None = None
    """The right answer; for a question with choices, its letter."""
    choices: tuple[str, ...] = ()
    documents: tuple[str, ...] = ()
    instructions: str = ""
    solution: str | None = None
    """The worked solution, where the data has one."""
    also_right: tuple[str, ...] = ()
    """Other answers that are as right as the gold."""
    metadata: Mapping[str, Any] | None = field(default=None, hash=False)
    """The data's other columns, as plain data. They are kept with the result, and never shown."""

    @property
    def key(self) -> str:
        """The same for any spacing, case and punctuation of the question."""
        letters = "".join(filter(str.isalnum, self.question.casefold()))
        return sha256(letters.encode()).hexdigest()[:16]

    @property
    def whole_key(self) -> str:
        """Tells apart problems that ask one question of different choices, documents or images."""
        images = self.shown_images if isinstance(self, IllustratedProblem) else ()
        parts = (self.question, *self.choices, *self.documents, self.instructions, *images)
        return sha256(" ".join(" ".join(parts).split()).encode()).hexdigest()[:16]


@dataclass(frozen=True, slots=True, kw_only=True)
class IllustratedProblem(Problem):
    shown_images: tuple[str, ...]
    """URLs or data URLs. A run's fingerprint covers them, and its rows do not hold them."""


class Tokens(BaseModel):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = Field(0, exclude_if=lambda count: not count)
    """Of the input tokens, those that the service read from its cache."""

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def add(self, other: "Tokens") -> None:
        self.calls += other.calls
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.cached_tokens += other.cached_tokens


class Usage(Tokens):
    """Finished model calls and their tokens. A stored reply counts like a fresh one."""

    by_model: dict[str, Tokens] = {}
    estimated: bool = False
    """Whether some model gave no counts, so that they were estimated from the text's length."""

    @classmethod
    def of(cls, model: str, tokens: Tokens, estimated: bool = False) -> Self:
        return cls(
            calls=tokens.calls,
            input_tokens=tokens.input_tokens,
            output_tokens=tokens.output_tokens,
            cached_tokens=tokens.cached_tokens,
            by_model={model: tokens},
            estimated=estimated,
        )

    @classmethod
    def total(cls, parts: Iterable["Usage"]) -> Self:
        parts = list(parts)
        by_model: dict[str, list[Tokens]] = {}
        for part in parts:
            for model, tokens in part.by_model.items():
                by_model.setdefault(model, []).append(tokens)
        return cls(
            **_sums(parts),
            by_model={model: Tokens(**_sums(spent)) for model, spent in by_model.items()},
            estimated=any(part.estimated for part in parts),
        )


def _sums(parts: Sequence[Tokens]) -> dict[str, Any]:
    return {
        "calls": sum(part.calls for part in parts),
        "input_tokens": sum(part.input_tokens for part in parts),
        "output_tokens": sum(part.output_tokens for part in parts),
        "cached_tokens": sum(part.cached_tokens for part in parts),
    }


class Turn(BaseModel):
    """One reply by one agent. Rounds and agents count from 1."""

    round: int
    agent: int
    text: str = ""
    answer: str | None = None
    wording: str | None = None
    """The phrase that gave the answer, if `answer` drops words of it: `8 pears` for `8`."""
    restatement: str | None = None
    """Its reply when asked for its final answer alone, since `text` did not give it plainly."""
    sample: int = 1
    """Which of the agent's candidate replies in this round it is."""
    attempt: int = 1
    """A reviewer's hint starts another attempt."""
    chosen: bool = True
    """False for a candidate that was passed over: it is not shown to peers and casts no vote."""
    group: int | None = None
    """Within an attempt, turns with equivalent answers share a group."""
    model: str = ""
    strategy: str | None = None
    role: str | None = None
    cut_off: bool = False
    shortened: bool = False
    """Whether the history in the prompt was shortened to fit the model."""
    error: str | None = None
    """Why the agent abstained."""
    unreachable: bool = False
    """Whether that was because its server could not be reached."""
    refused: bool = False
    """Or because its prompt was refused, as filtered or too long, and always would be."""
    rejected: str | None = None
    """Why the reply casts no vote: `check` rejected it, or its service withheld it."""
    unfit: bool = False
    """Or that was because it broke the answer's form: its labels, its schema or its tools."""
    tool_calls: list[dict[str, Any]] = Field(default_factory=list)
    """The calls of `tools` that were run for it, with their results."""
    proposed: list[dict[str, Any]] = Field(default_factory=list)
    """The calls of `actions` that it votes for. Nothing has run them."""
    wave: int = 0
    """Agents who were asked together share a wave."""
    heard: list[int] = Field(default_factory=list)
    """The agents whose replies from the round before it was shown."""
    relay: bool = False
    """Whether it was shown their replies from this round instead, where they had given one."""
    escalated: bool = False
    """Whether it is not an agent's, but was asked for because the agents did not settle it."""
    weight: float | None = None
    """What the method made its vote count for, if the method weighs each reply."""
    chance: float | None = Field(None, exclude_if=lambda chance: chance is None)
    """The chance that it is right, by the probe of a trained team or a tuned policy."""
    vectors: dict[str, str] = Field(default_factory=dict, exclude_if=lambda vectors: not vectors)
    """In training and tuning, the hidden state that a probe reads."""
    stated_confidence: float | None = None
    """What it said its chance of being right was, if it was asked. That is cut from `text`."""
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = Field(0, exclude_if=lambda count: not count)

    @property
    def tokens(self) -> Tokens:
        return Tokens(**{name: getattr(self, name) for name in Tokens.model_fields})


class Aside(BaseModel):
    """What a model wrote outside the agents' turns: a summary, feedback or a checklist."""

    kind: str
    round: int
    text: str
    usage: Usage | None = None
    """The calls that wrote it."""
    about: str | None = None
    """For a rule's call, a digest of what was asked, by which a replay finds it."""


class Result(BaseModel):
    """The outcome of one debate. A graph's output, and a stored row, take their keys from here."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    question: str = ""
    answer: str | None = None
    """The short answer that won, if there is one."""
    reply: str = ""
    """A response that stands alone."""
    agreement: float = 0.0
    """Agents behind the answer, over agents asked in the deciding round."""
    backing: float = 0.0
    """Agents who reached the answer before hearing anyone, over agents meant to be asked."""
    votes: dict[str, float] = {}
    """Each answer with its weight, highest first."""
    spread: float | None = None
    """With a median or a mean, the highest answer less the lowest."""
    confidence: float | None = None
    """The calibrated chance that the answer is right. Only a tuned policy gives one."""
    deferred: bool = False
    """Whether the confidence is under the policy's threshold. The answer is still given."""
    tie: bool = False
    """Whether the vote had to break a tie."""
    stop_reason: StopReason = "rounds"
    """Why the debate ended, such as rounds, lead or the name of a budget."""
    strategies: list[str] = []
    """Each agent's strategy, where the method has them."""
    turns: list[Turn] = []
    """Every reply of every agent, with its round, agent, model, text and answer."""
    asides: list[Aside] = []
    """What models wrote outside the turns, such as summaries and rulings."""
    notes: list[str] = []
    """Whatever did not go to plan, in plain words."""
    note_codes: dict[str, str] = {}
    """For each note, a code that stays the same if the note is reworded."""
    failed_calls: int = 0
    """Calls that the debate went on without, after their retries."""
    usage: Usage = Usage()
    """The calls, input_tokens and output_tokens that were spent, and the same by_model."""
    cost: float | None = None
    """Known if every model that was called has a price."""
    structured: dict[str, Any] | None = None
    """The reply in the shape of `output_schema`."""
    fields: dict[str, dict[str, Any]] = {}
    """In a vote on each field, each one's `value` and `agreement`, by its path."""
    tool_calls: list[dict[str, Any]] = []
    """The calls of `actions` that won, for the caller to run. None are there if text won."""
    review: Literal["accepted", "corrected", "hinted"] | None = None
    """What a person's review did, if there was one."""

    def rounds(self) -> list[list[Turn]]:
        """The agents' chosen turns of the last attempt, round by round."""
        return by_round(self.turns)

    def _repr_html_(self) -> str | None:
        return display.draw(self)


def by_round(turns: Iterable[Turn]) -> list[list[Turn]]:
    turns = list(turns)
    attempt = max((turn.attempt for turn in turns), default=1)
    rounds: dict[int, list[Turn]] = {}
    for turn in turns:
        if turn.chosen and turn.attempt == attempt and not turn.escalated:
            rounds.setdefault(turn.round, []).append(turn)
    return list(rounds.values())
