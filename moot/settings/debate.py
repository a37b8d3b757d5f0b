"""The three parts of a debate's settings: the method's, its resources and its execution."""

import json
import warnings
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, NonNegativeFloat, field_validator, model_validator

from moot.errors import InputError, unknown
from moot.files import read_text
from moot.records import AnswerType
from moot.settings.base import BaseSettings, OneOrMore, Tag
from moot.settings.labels import described, from_file_or_text
from moot.settings.models import ModelSettings

DEFAULT_MODEL = "local:ibm-granite/granite-3.3-2b-instruct"
DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_LEAD = 2
MOST_AGENTS = 512
MOST_ROUNDS = 32

PAPER: dict[str, Any] = {"history": "chat"}
"""What `preset="paper"` sets for every method."""
CMAD_PAPER = {"summarise": True}
"""And for CMAD, whose Algorithm 1 summarises each round."""

History = Literal["fresh", "chat"]
Topology = Literal["full", "ring", "star", "relay"]
Vote = Literal[
    "majority", "weighted", "all-rounds", "judge", "fields", "synthesis", "median", "mean"
]
VOTES: tuple[str, ...] = get_args(Vote)
COUNTING = ("majority", "weighted", "all-rounds", "judge", "fields")
"""The votes that a lead can settle early. The others use every agent's reply."""


class MethodSettings(BaseSettings):
    """What a request may change: a graph's context, and Studio's fields."""

    agents: Annotated[int, Tag.OPTIONAL | Tag.SEATING | Tag.EXTRA | Tag.TUNED | Tag.LAYOUT] = Field(
        3, ge=1, le=64
    )
    """Number of agents. By default 3, or one for each model or strategy if there are more."""
    rounds: Annotated[int, Tag.OPTIONAL | Tag.SEATING | Tag.EXTRA | Tag.TUNED | Tag.LAYOUT] = Field(
        2, ge=1, le=MOST_ROUNDS
    )
    """Number of rounds, the first included."""
    history: Annotated[History, Tag.OPTIONAL | Tag.TUNED | Tag.LAYOUT] = "fresh"
    """How later rounds are laid out: one fresh message that quotes every reply, or each agent's
    own chat, which quotes only its peers."""
    summarise: Annotated[bool, Tag.OPTIONAL | Tag.TUNED | Tag.LAYOUT] = False
    """Show later rounds one shared summary in place of the replies."""
    shuffle_peers: Annotated[bool, Tag.OPTIONAL] = True
    """Quote the replies in an order drawn from the seed, for each agent and round."""
    answer_type: Annotated[AnswerType, Tag.GRADING | Tag.REPLY] = "auto"
    """How answers are read and compared. With open, a judge groups whole replies."""
    labels: Annotated[dict[str, str], Tag.REPLY] = {}
    """The closed set of answers, each with a description that may be empty."""
    instructions: Annotated[str | None, Tag.REPLY] = None
    """Instructions that every model sees, for every question."""
    temperature: Annotated[float, Tag.REPLY] = Field(0.7, ge=0, le=2)
    """Sampling temperature."""
    max_tokens: Annotated[int, Tag.REPLY] = Field(512, ge=1)
    """Most tokens in one reply. Unless you set it, only a local: model is held to it."""
    seed: int = 0
    """Seed from which each call's seed is derived."""
    strategy: Annotated[OneOrMore[str], Tag.SEATING | Tag.EXTRA | Tag.TUNED] = []
    """A fixed approach or persona. Repeat it, and they take seats in turn."""
    topology: Annotated[Topology, Tag.OPTIONAL | Tag.SEATING | Tag.TUNED | Tag.LAYOUT] = "full"
    """Whom an agent hears: all, its neighbours, the first agent, or all who spoke before it."""
    lead: Annotated[
        int | None, Tag.OPTIONAL | Tag.SEATING | Tag.EXTRA | Tag.TUNED | Tag.NOT_TUNED
    ] = Field(None, ge=1, le=MOST_AGENTS)
    """Ask in waves, and stop when one answer is this many votes ahead or cannot be caught."""
    escalate: Annotated[
        str | None, Tag.UNRECORDED | Tag.HELPER | Tag.VOTING | Tag.EXTRA | Tag.TUNED | Tag.NOT_TUNED
    ] = None
    """A model whose answer stands when the agents end without the lead, or without unanimity."""
    budget_calls: Annotated[int | None, Tag.EXTRA | Tag.NOT_TUNED] = Field(None, ge=1)
    """Most model calls in one debate."""
    budget_tokens: Annotated[int | None, Tag.EXTRA | Tag.NOT_TUNED] = Field(None, ge=1)
    """Most tokens, input and output, in one debate."""
    budget_seconds: Annotated[float | None, Tag.EXTRA | Tag.NOT_TUNED] = Field(None, gt=0)
    """Most seconds for one debate."""
    budget_cost: Annotated[float | None, Tag.EXTRA | Tag.NOT_TUNED] = Field(None, gt=0)
    """Most that one debate may cost, in the currency of the models' prices."""
    samples: Annotated[int | None, Tag.OPTIONAL | Tag.SEATING | Tag.TUNED] = Field(
        None, ge=1, le=MOST_AGENTS
    )
    """Samples that self-consistency votes over. By default agents times rounds."""
    reflections: Annotated[int, Tag.OPTIONAL] = Field(2, ge=1, le=16)
    """Most revisions in self-reflection."""
    perspectives: Annotated[int, Tag.OPTIONAL] = Field(4, ge=2, le=16)
    """Perspectives that self-contrast proposes."""
    fixed_strategies: Annotated[bool, Tag.OPTIONAL] = False
    """Give CMAD's agents three predefined strategies instead of generated ones."""
    candidates: Annotated[int, Tag.OPTIONAL] = Field(1, ge=1, le=16)
    """Replies that each MLC agent samples in a round (K); its network picks one."""
    vote: Annotated[Vote | Literal["own"], Tag.OPTIONAL | Tag.VOTING | Tag.EXTRA] = "majority"
    """How to decide: by the last round's majority, by weight, by all rounds, by a judge, on each
    field of output_schema, by a judge's synthesis of the replies, or by a median or a mean."""
    weights: Annotated[
        OneOrMore[NonNegativeFloat],
        Tag.OPTIONAL | Tag.VOTING | Tag.EXTRA | Tag.TUNED | Tag.NOT_TUNED,
    ] = []
    """In a weighted vote, the weight of each model in turn. By default those in their tables."""
    tool_steps: int = Field(4, ge=1, le=32)
    """Most times that an agent may call tools before it must answer."""
    review_below: Annotated[float | None, Tag.NO_FLAG] = Field(None, gt=0, le=1)
    """Interrupt for a person's review when the confidence, or else the agreement, is below this.
    Needs a checkpointer."""
    stream_tokens: Annotated[bool, Tag.UNRECORDED] = False
    """Stream the agents' tokens, labelled by agent and round."""
    preset: Literal["moot", "paper"] = "moot"
    """With paper, take each paper's own choice wherever Moot's default differs."""
    stop_if_unanimous: Annotated[bool, Tag.INTERNAL] = False
    """Whether a unanimous round ends the debate. A method pins this."""
    seed_by_seat: Annotated[bool, Tag.INTERNAL | Tag.TUNED] = False
    """Whether calls are seeded by seat, and not by model. Only a migration sets this."""
    stored_quorum: Annotated[int | None, Tag.INTERNAL | Tag.EXTRA | Tag.TUNED | Tag.LAYOUT] = None
    """How many agents open a debate that was stored so. Only a migration sets this."""

    @field_validator("labels", mode="before", json_schema_input_type=list[str] | dict[str, str])
    @classmethod
    def _read_labels(cls, labels: Any) -> dict[str, str]:
        return described(labels)

    @field_validator("weights")
    @classmethod
    def _not_all_zero(cls, weights: list[float]) -> list[float]:
        if weights and not any(weights):
            raise ValueError("at least one must be above 0.")
        return weights

    def paper_overrides(self, **paper: Any) -> dict[str, Any]:
        """Under `preset="paper"`, these values, less any that the user set. Otherwise none."""
        unset = {name: value for name, value in paper.items() if name not in self.model_fields_set}
        return unset if self.preset == "paper" else {}


class ResourceSettings(BaseSettings):
    """What is bound when a graph is built. A request can only pick among the models."""

    model: Annotated[OneOrMore[Any], Tag.UNRECORDED | Tag.SEATING | Tag.SHARED] = Field(
        [DEFAULT_MODEL], min_length=1
    )
    """The agents' model: local:ID, openai:NAME, vllm:NAME, bedrock:ID. Repeat for a mixed team."""
    base_url: Annotated[str | None, Tag.UNRECORDED | Tag.WHOLE_GRID] = None
    """Address of the server for openai: and vllm: models, such as http://127.0.0.1:8000/v1."""
    api_key_env: Annotated[str | None, Tag.UNRECORDED | Tag.WHOLE_GRID] = None
    """Environment variable that holds the server's key."""
    generator: Annotated[Any, Tag.OPTIONAL | Tag.UNRECORDED | Tag.HELPER | Tag.TRAINED] = None
    """The model that writes strategies, or a trained folder. By default the first agent's."""
    summariser: Annotated[Any, Tag.OPTIONAL | Tag.UNRECORDED | Tag.HELPER] = None
    """The model that summarises a round. By default the first agent's."""
    judge: Annotated[Any, Tag.UNRECORDED | Tag.HELPER] = None
    """The model that judges a vote or a debate, aggregates a mixture, and groups and grades open
    answers. By default the first agent's."""
    aligner: Annotated[Any, Tag.OPTIONAL | Tag.UNRECORDED | Tag.HELPER] = None
    """The model that aligns strategies in training. By default the first agent's."""
    embedder: str | None = None
    """In training and tuning, a local: language model whose hidden state shows how likely a reply
    is to be right. By default an embedded agent's own; with none, no model's. Or a
    sentence-transformers model, to compare texts with."""
    team: Annotated[Path | None, Tag.OPTIONAL | Tag.UNRECORDED | Tag.TRAINED] = None
    """Folder of a trained MLC team."""
    policy: Annotated[Path | None, Tag.UNRECORDED | Tag.NOT_TUNED] = None
    """Folder of a policy from `moot tune`, to follow instead of a method."""
    prompts: Annotated[Path | None, Tag.UNRECORDED | Tag.SHARED] = None
    """Folder of templates that override Moot's prompts."""
    models: Annotated[
        dict[str, ModelSettings], Tag.NO_FLAG | Tag.UNRECORDED | Tag.WHOLE_GRID | Tag.GRADING
    ] = {}
    """Named models, each with its own endpoint, key variable, sampling and price."""
    tools: Annotated[list[Any], Tag.NO_FLAG | Tag.UNRECORDED] = []
    """LangChain tools, or functions, that the agents may call."""
    output_schema: Annotated[Any, Tag.UNRECORDED | Tag.EXTRA] = None
    """A pydantic model, or a JSON Schema or its file, that the final reply is also given in."""
    check: Annotated[Any, Tag.SEATING | Tag.SHARED] = None
    """Your own check, as file.py:function. It takes a turn, and returns None or why the reply is
    rejected."""
    reader: Annotated[Any, Tag.GRADING | Tag.SHARED] = None
    """Your own reader, as file.py:function. It takes a reply's text, and returns its answer."""
    plan: Annotated[Any, Tag.SEATING | Tag.EXTRA | Tag.NOT_TUNED] = None
    """Your own plan, as file.py:function. It takes the transcript, and returns the next seats."""
    stop: Annotated[Any, Tag.SEATING | Tag.EXTRA | Tag.NOT_TUNED] = None
    """Your own stop, as file.py:function. It takes the transcript and the tally, and returns a
    reason or None."""
    options: Annotated[dict[str, Any], Tag.EXTRA] = {}
    """Settings that a method of your own has declared, such as patience=3."""
    pinned_prompts: Annotated[dict[str, str], Tag.INTERNAL | Tag.UNRECORDED] = Field({}, repr=False)
    """The built-in templates as they were when a run began. Resuming sets this."""
    cap_hosted: Annotated[bool, Tag.INTERNAL] = False
    """Whether the default `max_tokens` holds for hosted models too. Resuming sets this."""
    keep_vectors: Annotated[bool, Tag.INTERNAL | Tag.UNRECORDED] = False
    """Whether each turn keeps its reply's hidden state. Training and tuning set this."""
    conversing: Annotated[bool, Tag.INTERNAL | Tag.UNRECORDED] = False
    """Whether the agents may chat, and give no short answer. The chat prompts set this."""


class ExecutionSettings(BaseSettings):
    """How calls are made. None of this changes a result, so a run resumes across changes."""

    concurrency: Annotated[int, Tag.UNRECORDED | Tag.WHOLE_GRID] = Field(16, ge=1, le=1024)
    """Most model calls in flight."""
    timeout: Annotated[float | None, Tag.UNRECORDED | Tag.WHOLE_GRID] = Field(None, gt=0)
    """Seconds to wait for one call. By default 600, and no limit for a local: model."""
    retries: Annotated[int, Tag.UNRECORDED | Tag.WHOLE_GRID] = Field(6, ge=0, le=20)
    """Most retries of a call that fails for a temporary reason."""
    cache: Annotated[Path | None, Tag.UNRECORDED | Tag.WHOLE_GRID] = None
    """Folder of finished model calls, to reuse and add to."""


class Settings(ExecutionSettings, MethodSettings, ResourceSettings):
    """Everything that `moot.ask` and `moot.build` take."""

    method: Annotated[Any, Tag.NOT_TUNED] = "self-consistency"
    """By default a vote that stops at a lead of 2; with a generator cmad, and with a team mlc.
    Or a name such as cmad, mlc, debate, dmad, agora, judged-debate, reconcile, mixture, cot,
    self-consistency, step-back, self-reflection or self-contrast. Or your own, as file.py:build."""

    escalate: Any = None
    """A model whose answer stands when the agents end without the lead, or without unanimity."""
    vote: Any = "majority"
    """majority, weighted, all-rounds, judge, fields, synthesis, median, mean, or your own rule as
    file.py:function."""
    labels: dict[str, str] = {}
    """The closed set of answers: a file with one on each line, or several with commas. Or repeat
    it for each."""

    @field_validator("labels", mode="before")
    @classmethod
    def _read_labels(cls, labels: Any) -> dict[str, str]:
        """Read the labels, which here, unlike in a request's context, may name a file."""
        return described(from_file_or_text(labels))

    @model_validator(mode="before")
    @classmethod
    def _policy_is_the_method(cls, values: Any) -> Any:
        takes_any_method = cls.model_fields["method"].annotation is Any
        if not (takes_any_method and isinstance(values, dict) and values.get("policy")):
            return values
        if values.get("method", "policy") != "policy":
            warnings.warn("The setting `method` is ignored, since `policy` is set.", stacklevel=1)
        return values | {"method": "policy"}

    @model_validator(mode="after")
    def _imply_the_method(self) -> Self:
        """Set what is implied. It does not count as given, so a changed copy implies anew."""
        vars(self).update(self.implied())
        return self

    @field_validator("output_schema")
    @classmethod
    def _read_schema(cls, schema: Any) -> Any:
        if not isinstance(schema, str | Path):
            return schema
        try:
            return json.loads(read_text(Path(schema).expanduser()))
        except json.JSONDecodeError as error:
            raise ValueError(f"{schema} is not valid JSON: {error}.") from None

    @field_validator("vote")
    @classmethod
    def _known_vote(cls, vote: Any) -> Any:
        if not is_own(vote) and vote not in VOTES:
            raise unknown("vote", str(vote), VOTES)
        return vote

    @property
    def embedder_is_a_model(self) -> bool:
        """Whether `embedder` names a language model, and not a sentence-transformers one."""
        return self.embedder in self.models or str(self.embedder).startswith("local:")

    @property
    def wants_hidden_states(self) -> bool:
        return self.embedder is None or self.embedder_is_a_model

    @property
    def sentence_embedder(self) -> str:
        is_named = not self.wants_hidden_states and self.embedder != "none"
        return str(self.embedder) if is_named else DEFAULT_EMBEDDER

    @property
    def is_default_vote(self) -> bool:
        return self.implied().get("method") == "self-consistency"

    def implied(self) -> dict[str, Any]:
        """The method and the lead, where no method is named."""
        given = self.model_fields_set
        if "method" in given or type(self).model_fields["method"].annotation is not Any:
            return {}
        if self.generator is not None or self.team:
            return {"method": "mlc" if self.generator is None else "cmad"}
        needs_everyone = self.vote not in COUNTING or self.plan
        is_alone = (self.samples or self.agents * self.rounds) == 1
        if "lead" in given or needs_everyone or is_alone:
            return {"method": "self-consistency"}
        return {"method": "self-consistency", "lead": DEFAULT_LEAD}

    def by_preset(self) -> dict[str, Any]:
        """Every setting that the preset decides."""
        return self.paper_overrides(**PAPER, **(CMAD_PAPER if self.method == "cmad" else {}))

    def for_method(
        self, part: type[MethodSettings] = MethodSettings, escalate: str | None = None
    ) -> MethodSettings:
        """The method's part, as plain data. `escalate` is the name that its model is bound by."""
        values = self.given(part)
        if "lead" in self.implied():
            values["lead"] = self.lead
        own = {key.replace("-", "_"): value for key, value in self.options.items()}
        if taken := own.keys() & MethodSettings.model_fields:
            raise InputError(
                f"{min(taken)} is one of Moot's own settings. Give it outside `options`."
            )
        if "escalate" in values:
            values["escalate"] = escalate
        if is_own(self.vote):
            values["vote"] = "own"
        if (seats := max(len(self.model), len(self.strategy))) > self.agents:
            values.setdefault("agents", seats)
        return part.parse(values if part is MethodSettings else values | own)


def is_own(setting: Any) -> bool:
    """Whether a setting is a user's function, or names one in a file."""
    return callable(setting) or ".py" in str(setting)
