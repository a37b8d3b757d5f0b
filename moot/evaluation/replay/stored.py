"""A stored run's settings, and what a replay changes in them. No model or key is needed."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from itertools import cycle
from pathlib import Path
from typing import Any

from moot.errors import InputError
from moot.forms import OutputSchema
from moot.graphs import METHODS
from moot.graphs.context import pinned
from moot.graphs.method import no_pin
from moot.learned.tuned_policy import PolicyManifest
from moot.prompts import Prompts
from moot.runtime.resources import table_weights
from moot.settings import MethodSettings, ReplaySettings, is_own
from moot.settings.debate import VOTES
from moot.storage.manifests import RunDefaults, read_run
from moot.storage.rows import read_rows


class StoredRun:
    def __init__(self, folder: Path) -> None:
        self.folder, self.manifest = folder, read_run(folder)
        beginning = RunDefaults.of(folder)
        self.recorded = beginning.defaults | self.manifest.settings
        self.tuned = PolicyManifest(**self.manifest.tuned) if self.manifest.tuned else None
        method = "self-consistency" if self.tuned else self.recorded["method"]
        self.method = METHODS.get(method)
        """None for a user's own."""
        self.prompts = Prompts(pinned=beginning.prompts)
        fingerprints = self.manifest.fingerprints
        self.models = [model_name(model) for model in fingerprints["model"]]
        self.escalate = model_name(fingerprints["escalate"]) if "escalate" in fingerprints else None
        if self.tuned:
            self.recorded |= self.tuned.plan()
            self.escalate = self.recorded["escalate"]
        self.table_weights = dict(zip(self.models, fingerprints.get("weights", ()), strict=False))
        schema = fingerprints.get("output_schema")
        self.schema = OutputSchema(schema) if schema else None
        """As JSON Schema, so without any validators that its pydantic model had."""
        self.has_team = "team" in fingerprints["trained"]

    def has_own(self, part: str) -> bool:
        """Whether the run had a plan, stop, vote or grader that only the user's code can supply."""
        return self.recorded.get(part) not in (None, *VOTES)

    def asked(self) -> dict[str, Any]:
        """The method's settings that differed from the defaults, so those that were given."""
        fields = MethodSettings.model_fields
        values = {k: v for k, v in self.recorded.items() if k in fields and v != fields[k].default}
        if self.recorded["preset"] == "paper":  # A default may have overruled the preset.
            values["summarise"] = self.recorded.get("summarise", False)
        if self.has_own("vote"):
            values["vote"] = "own"
        return values | {"model": self.models, "escalate": self.escalate}

    def in_force(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """The settings that its debates would have had with these changes."""
        asked = self.asked() | dict(changes)
        if self.method is None:
            return pinned(asked | self._shape | dict(changes), MethodSettings, no_pin)
        return pinned(asked, MethodSettings, self.method.pin)

    @cached_property
    def _shape(self) -> dict[str, int]:
        """The agents and rounds of a user's own method: as recorded, or the most that it used."""
        if self.manifest.shape:
            return self.manifest.shape
        shape = {"agents": len(self.models), "rounds": 1}
        for turn in (turn for row in read_rows(self.folder) for turn in row["turns"]):
            shape["agents"] = max(shape["agents"], turn["agent"])
            shape["rounds"] = max(shape["rounds"], turn["round"])
        return shape


def method_changes(run: StoredRun, settings: ReplaySettings) -> dict[str, Any]:
    """The method settings that a replay changes, given or implied. Refuses what needs a call."""
    changes = settings.given(MethodSettings)
    if "model" in settings.model_fields_set:
        changes["model"] = settings.model
    recorded = [*dict.fromkeys(run.models), *filter(None, [run.escalate])]
    for name in (*changes.get("model", ()), *filter(None, [changes.get("escalate")])):
        if name not in recorded:
            raise InputError(
                f"{name} was not recorded in {run.folder}, only {', '.join(recorded)}."
            )
    was = run.recorded["answer_type"]
    if (changes.get("answer_type", was) == "open") != (was == "open"):
        raise InputError("A judge groups open answers, so a replay cannot change to or from them.")
    by_fields = run.recorded.get("vote") == "fields"
    if "vote" in changes and (settings.vote == "fields") != by_fields:
        raise InputError(
            "Only a vote on fields asks for objects, so a replay cannot change to or from it."
        )
    if is_own(settings.vote):
        changes["vote"] = "own"
    if "model" in changes:
        implied = _for_fewer_models(run, changes["model"])
        if changes.keys() & {"agents", "rounds"}:
            implied.pop("samples", None)
        changes = implied | changes
    asked = run.asked() | changes
    if asked.get("vote") == "weighted" and not asked.get("weights"):
        tables = {name: table.weight for name, table in settings.models.items()}
        weights = [tables.get(name, run.table_weights.get(name)) for name in asked["model"]]
        if set(weights) != {None} or not run.has_team:
            changes["weights"] = table_weights(weights)
    return changes


def model_name(fingerprint: str) -> str:
    return fingerprint.rpartition(" (")[0]


def _for_fewer_models(run: StoredRun, kept: list[str]) -> dict[str, Any]:
    """The seats and weights for some of a run's models: as many seats as were recorded."""
    then = run.in_force({})
    seated = [run.models[n % len(run.models)] for n in range(then["agents"])]
    left, seats = Counter(seated), 0
    while left[model := kept[seats % len(kept)]]:
        left[model], seats = left[model] - 1, seats + 1
    has_samples = run.method and "samples" in run.method.settings
    changes: dict[str, Any] = {"samples" if has_samples else "agents": max(seats, len(kept))}
    if weights := then.get("weights"):
        by_model = dict(zip(seated, cycle(weights)))
        changes["weights"] = [by_model.get(model, 1.0) for model in kept]
    return changes
