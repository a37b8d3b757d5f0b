"""The graphs that `langgraph.json` offers. MOOT_CONFIG names a TOML file of their settings."""

import os
from pathlib import Path

from moot.graphs import METHODS, Graph, compile_graph
from moot.graphs.cmad_examples import build as build_examples
from moot.models import Caller
from moot.runtime.following import resources_of
from moot.runtime.resources import Resources
from moot.settings import Settings

_settings = Settings.parse({"config": os.environ.get("MOOT_CONFIG")})
_caller = Caller(_settings)


def _resources(method: str, policy: Path | None = None) -> Resources:
    resources = resources_of(_settings.replace(method=method, policy=policy), _caller)
    for name in _settings.models:
        resources.bind(name)
    return resources


graphs: dict[str, Graph] = {method: compile_graph(_resources(method)) for method in METHODS}
graphs["cmad-examples"] = compile_graph(_resources("cmad"), build=build_examples).copy(
    {"name": "cmad-examples"}
)
# Until the config names a policy, this is the plain vote that tuning starts from.
_tuned = (
    _resources("policy", _settings.policy) if _settings.policy else _resources("self-consistency")
)
graphs["policy"] = compile_graph(_tuned)
globals().update({method.replace("-", "_"): graph for method, graph in graphs.items()})
