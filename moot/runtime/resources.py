"""What a graph is bound to when it is built."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool
from langchain_core.tools import tool as as_tool

from moot.errors import InputError, unknown
from moot.files import digest
from moot.forms import OutputSchema, Reader
from moot.learned.cmad.generator import Generator
from moot.learned.mlc.team import Team
from moot.learned.probe import Probe
from moot.models import Caller, Model, resolve
from moot.plugins import load_user_function
from moot.policies import OwnParts
from moot.prompts import Prompts
from moot.records import Usage
from moot.runtime.budget import cost_of
from moot.runtime.sight import Sight
from moot.settings import MethodSettings, Settings, Tag, is_own, tagged
from moot.storage import migrations


class Resources:
    """The models, prompts and tools of a graph, and the caller that its calls go through."""

    def __init__(self, settings: Settings, caller: Caller | None = None) -> None:
        self.team = Team(settings.team.expanduser(), settings) if settings.team else None
        if self.team:
            settings = settings.replace(**{**self.team.defaults, **settings.given()})
        self.settings = settings
        self.own = own_parts(settings)
        self.check = load_user_function("check", settings.check, "a turn")
        self.reader = reader_of(settings)
        extensible = is_own(settings.method) or self.own != OwnParts()
        self.prompts = Prompts(settings.prompts, settings.pinned_prompts, extensible)
        self.tools = [_tool(tool) for tool in settings.tools]
        self.schema = settings.output_schema and OutputSchema(settings.output_schema).checked()
        self.models: dict[str, Model] = {}
        self.learned: dict[str, str] = {}
        """Fingerprints of the trained generator and team in use."""
        self.trained_on: set[str] = set()
        """Keys of the questions that they were trained on."""
        self.cautions: list[str] = []
        """What the user should be warned of."""
        self.agents = self._bind_agents()
        self.adapted = self._bind_team()
        """By agent, the name of the model that bears its adapter."""
        self.generator = trained_generator(settings)
        specs = {name: getattr(settings, name) for name in tagged(Tag.HELPER)}
        if self.generator:
            specs["generator"] = self.generator.model(settings, self.agents[0])
            self.learned["generator"] = self.generator.fingerprint
            self.trained_on |= self.generator.trained_on
        self.helpers = {name: self.bind(spec) for name, spec in specs.items() if spec is not None}
        self.sight = Sight(settings, list(self.models.values()), self._probe())
        self.caller = caller or Caller(settings)
        self.settings = migrations.for_call_store(settings, self.caller.store_version)

    def bind(self, spec: Any) -> Model:
        """Make a model available to this graph's seats, under a name of its own."""
        if isinstance(spec, str) and spec in self.models:
            return self.models[spec]
        model = resolve(spec, self.settings)
        for bound in self.models.values():
            if bound.chat is model.chat:
                return bound
        if model.name in self.models:
            name = f"{model.name}#{len(self.models) + 1}"
            model = replace(model, name=name, identity=digest([model.identity, name]))
        self.models[model.name] = model
        return model

    def model_named(self, name: str) -> Model:
        if name not in self.models:
            raise unknown("model", name, self.models)
        return self.models[name]

    def method_settings(self, part: type[MethodSettings]) -> MethodSettings:
        """The part of the settings that a request may change."""
        if self.settings.options and part is MethodSettings and is_own(self.settings.method):
            raise InputError("To take `options`, give the method's DebateGraph its `settings`.")
        escalation = self.helpers.get("escalate")
        return self.settings.for_method(part, escalation.name if escalation else None)

    def unlike_tuning(self, changed: Sequence[str], brought: Sequence[str]) -> list[str]:
        """How a request, with these settings and parts, departs from what a policy was tuned on."""
        return []

    def refuse_other_models(self) -> None:
        """Raise if `model` names models that a tuned policy would not ask."""

    def weights_of(self, models: Sequence[Model]) -> list[float]:
        """Each model's weight in a vote, from its table. A trained team weighs by itself."""
        weights = [model.settings.weight for model in models]
        if self.team and (self.team.manifest.graded or set(weights) == {None}):
            return []
        return table_weights(weights)

    def cost_of(self, usage: Usage) -> float | None:
        return cost_of(usage, {name: model.settings.price for name, model in self.models.items()})

    def _probe(self) -> Probe | None:
        probe = self.team.manifest.probe if self.team else None
        if probe and not (probe.reads_all or self.settings.embedder_is_a_model):
            unseen = probe.heads.keys() - {model.space for model in self.agents}
            if unseen:
                self.cautions.append(
                    f"The team learned from the hidden states of {min(unseen):.200}, which a "
                    "server does not show. Give that as `embedder`, or it chooses without them."
                )
        return probe

    def _bind_agents(self) -> list[Model]:
        return [self.bind(spec) for spec in self.settings.model]

    def _bind_team(self) -> dict[int, str]:
        """Check the agents against a trained team, and bind each one's adapter."""
        count = max(self.settings.agents, len(self.agents))
        seated = [self.agents[n % len(self.agents)] for n in range(count)]
        is_weighted = self.settings.vote == "weighted" and not self.settings.weights
        by_the_team = is_weighted and not self.weights_of(self.agents)
        if not self.team:
            return {}
        self.team.check(seated, "weighted" if by_the_team else "majority")
        self.learned["team"] = self.team.fingerprint
        self.trained_on.update(self.team.manifest.trained_on)
        names: dict[Path, str] = {}  # Agents of one model may share an adapter.
        for agent, folder in self.team.adapters.items():
            if folder not in names:
                model = seated[agent - 1].with_adapter(folder, f"agent-{agent}")
                # With one seed, adapters of one model would write nearly the same reply.
                names[folder] = self.bind(replace(model, seed_offset=agent - 1)).name
        return {agent: names[folder] for agent, folder in self.team.adapters.items()}

    def fingerprints(self) -> dict[str, Any]:
        """What results depend on besides settings and data, each by its content."""

        def named(model: Model) -> str:
            return f"{model.name} ({model.identity[:12]})"

        weights = [model.settings.weight for model in self.agents]
        by_table = self.settings.vote == "weighted" and set(weights) != {None}
        return {
            **({"weights": weights} if by_table else {}),
            "model": [named(model) for model in self.agents],
            **{name: named(model) for name, model in self.helpers.items()},
            "prompts": self.prompts.fingerprints,
            "tools": [tool.name for tool in self.tools],
            "output_schema": self.schema and self.schema.json,
            "trained": self.learned,
        }


def own_parts(settings: Settings) -> OwnParts:
    rule = settings.vote if is_own(settings.vote) else None
    return OwnParts(
        load_user_function("plan", settings.plan, "the transcript"),
        load_user_function("stop", settings.stop, "the transcript", "the tally"),
        load_user_function("rule", rule, "the transcript", "a Consult"),
    )


def reader_of(settings: Settings) -> Reader | None:
    reader = load_user_function("reader", settings.reader, "a reply's text")
    if inspect.iscoroutinefunction(reader):
        raise InputError("Your reader must be a plain function, not async. It runs in a thread.")
    return reader


def table_weights(weights: Sequence[float | None]) -> list[float]:
    """The models' weights in a vote. One whose table gives none counts for 1."""
    filled = [1.0 if weight is None else weight for weight in weights]
    if set(weights) == {None} or not any(filled):
        raise InputError(
            "A weighted vote needs a trained team, or weights. Give --team or --weights, or a "
            "`weight` above 0 in a model's table; or use --vote majority."
        )
    return filled


def trained_generator(settings: Settings) -> Generator | None:
    spec = settings.generator
    if isinstance(spec, str) and spec not in settings.models:
        is_folder = Path(spec).expanduser().is_dir() or ":" not in spec
        spec = Path(spec) if is_folder else spec
    return Generator(spec.expanduser()) if isinstance(spec, Path) else None


def _tool(tool: Any) -> BaseTool:
    schema = tool.args_schema if isinstance(tool, BaseTool) else None
    if isinstance(schema, dict) and "properties" not in schema:  # LangChain's `args` needs them.
        tool = tool.model_copy(update={"args_schema": schema | {"properties": {}}})
    try:
        return tool if isinstance(tool, BaseTool) else as_tool(tool)
    except (ValueError, TypeError) as error:
        raise InputError(f"{tool!r} cannot be used as a tool. {error}") from None
