"""What a graph is bound to when it is built."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool
from langchain_core.tools import tool as as_tool

from moot.artifacts.generator import Generator
from moot.errors import InputError
from moot.files import digest
from moot.models import Caller, Model, resolve
from moot.nodes.schema import OutputSchema
from moot.prompts import Prompts
from moot.settings import Settings


class Resources:
    """The models, prompts and tools of a graph, and the caller that its calls go through."""

    def __init__(self, settings: Settings, caller: Caller | None = None) -> None:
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
