"""Arms that take only a part of what a training made."""

from pathlib import Path
from typing import Any

from langgraph.graph import StateGraph
from typing_extensions import TypedDict

from moot.learned.cmad.library import Library
from moot.models import Model
from moot.runtime.resources import Resources
from moot.settings import Settings
from moot.settings.debate import DEFAULT_EMBEDDER


class Lookup(TypedDict, total=False):
    question: str
    answer: str


def first_generator(folder: Path, settings: Settings) -> Path:
    """What the first iteration learned, whether or not validation kept it."""
    return folder / "iteration-1" / "generator"


def nearest_label(folder: Path, settings: Settings) -> Any:
    """A method that asks no model, and gives the most similar training question's answer."""
    library = Library(folder / "solved", DEFAULT_EMBEDDER)

    def look_up(state: Lookup) -> Lookup:
        return {"answer": library.nearest(state["question"], 1)[0]["answer"]}

    def nearest(_: Any) -> Any:
        return StateGraph(Lookup).add_node(look_up).set_entry_point("look_up")

    return nearest


def adapters(folder: Path, settings: Settings) -> list[Model]:
    """A team's agents with their adapters, and with no controller."""
    resources = Resources(settings.replace(team=folder))
    names = dict.fromkeys(resources.adapted.values())
    return [resources.models[name] for name in names] or resources.agents
