"""What a graph is bound to when it is built."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool
from langchain_core.tools import tool as as_tool

from moot.artifacts.generator import Generator
from moot.artifacts.team import Team
from moot.errors import InputError
from moot.files import digest
from moot.models import Caller, Model, resolve
from moot.prompts import Prompts
from moot.runtime.schema import OutputSchema
from moot.settings import Settings


class Resources:
    """The models, prompts and tools of a graph, and the caller that its calls go through."""

    def __init__(self, settings: Settings, caller: Caller | None = None) -> None:
        self.team = Team(settings.team.expanduser()) if settings.team else None
        if self.team:
            settings = settings.replace(**{**self.team.defaults, **settings.given()})
        self.settings = settings
        self.prompts = Prompts(settings.prompts)
        self.tools = [_tool(tool) for tool in settings.tools]
        self.schema = settings.output_schema and OutputSchema(settings.output_schema)
        self.models: dict[str, Model] = {}
        self.learned: dict[str, str] = {}
        """Fingerprints of the trained generator and team in use."""
        self.trained_on: set[str] = set()
        """Keys of the questions that they were trained on."""
        self.agents = [self.bind(spec) for spec in settings.model]
        self.adapted = self._bind_team()
        """By agent, the name of the model that bears its adapter."""
        self.generator = _trained_generator(settings)
        specs = {name: getattr(settings, name) for name in ("summariser", "judge", "aligner")}
        specs["generator"] = settings.generator
        if self.generator:
            specs["generator"] = self.generator.model(settings, self.agents[0])
            self.learned["generator"] = self.generator.fingerprint
            self.trained_on |= self.generator.trained_on
        self.helpers = {name: self.bind(spec) for name, spec in specs.items() if spec is not None}
        self.caller = caller or Caller(settings)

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

    def check_team(self, seated: Sequence[Model], vote: str) -> None:
        """Refuse agents that the team was not trained with, or a vote that nothing can weigh."""
        if self.team:
            self.team.check(seated, vote)
        elif vote == "weighted":
            raise InputError(
                "A weighted vote needs a trained team. Give --team, or use --vote majority."
            )

    def _bind_team(self) -> dict[int, str]:
        count = max(self.settings.agents, len(self.agents))
        seated = [self.agents[n % len(self.agents)] for n in range(count)]
        self.check_team(seated, self.settings.vote)
        if not self.team:
            return {}
        self.learned["team"] = self.team.fingerprint
        self.trained_on.update(self.team.manifest.trained_on)
        return {
            agent: self.bind(seated[agent - 1].with_adapter(folder, f"agent-{agent}")).name
            for agent, folder in self.team.adapters.items()
        }

    def fingerprints(self) -> dict[str, Any]:
        """What results depend on besides settings and data, each by its content."""

        def named(model: Model) -> str:
            return f"{model.name} ({model.identity[:12]})"

        return {
            "model": [named(model) for model in self.agents],
            **{name: named(model) for name, model in self.helpers.items()},
            "prompts": self.prompts.fingerprints,
            "tools": [tool.name for tool in self.tools],
            "output_schema": self.schema and self.schema.json,
            "trained": self.learned,
        }


def _trained_generator(settings: Settings) -> Generator | None:
    spec = settings.generator
    if isinstance(spec, str) and spec not in settings.models:
        is_folder = Path(spec).expanduser().is_dir() or ":" not in spec
        spec = Path(spec) if is_folder else spec
    return Generator(spec.expanduser()) if isinstance(spec, Path) else None


def _tool(tool: Any) -> BaseTool:
    try:
        return tool if isinstance(tool, BaseTool) else as_tool(tool)
    except (ValueError, TypeError) as error:
        raise InputError(f"{tool!r} cannot be used as a tool. {error}") from None
