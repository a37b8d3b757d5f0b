"""The graphs that `langgraph.json` offers. MOOT_CONFIG names a TOML file of their settings."""

import os
from pathlib import Path

from langgraph.graph import StateGraph

from moot.errors import InputError
from moot.graphs import METHODS, Graph, compile_graph
from moot.graphs.cmad import build_examples
from moot.models import Caller
from moot.runtime.resources import Resources
from moot.runtime.state import DebateInput
from moot.runtime.tuned_policy import resources_of
from moot.settings import Settings

_settings = Settings.parse({"config": os.environ.get("MOOT_CONFIG")})
_caller = Caller(_settings)


def _resources(method: str, policy: Path | None = None) -> Resources:
    resources = resources_of(_settings.replace(method=method, policy=policy), _caller)
    for name in _settings.models:
        resources.bind(name)
    return resources


def _no_policy(state: DebateInput) -> None:
    raise InputError("There is no policy. Set `policy` in the config file that MOOT_CONFIG names.")


graphs: dict[str, Graph] = {method: compile_graph(_resources(method)) for method in METHODS}
graphs["cmad-examples"] = compile_graph(_resources("cmad"), build=build_examples).copy(
    {"name": "cmad-examples"}
)
if _settings.policy:
    graphs["policy"] = compile_graph(_resources("policy", _settings.policy))
else:  # Studio loads every graph at once, so this one can only object when it is run.
    _unset = StateGraph(DebateInput).add_node("begin", _no_policy).set_entry_point("begin")
    graphs["policy"] = _unset.compile(name="policy")
globals().update({method.replace("-", "_"): graph for method, graph in graphs.items()})
