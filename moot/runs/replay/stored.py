"""A stored run's settings, with no model or key behind them."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from moot.artifacts.policy import PolicyManifest
from moot.forms import OutputSchema
from moot.graphs import METHODS
from moot.graphs.context import pinned
from moot.graphs.method import no_pin
from moot.prompts import Prompts
from moot.runs.log import read_rows
from moot.settings import MethodSettings
from moot.settings.debate import VOTES
from moot.storage.manifests import Beginning, read_run


class StoredRun:
    def __init__(self, folder: Path) -> None:
        self.folder, self.manifest = folder, read_run(folder)
        beginning = Beginning.of(folder)
        self.recorded = beginning.defaults | self.manifest.settings
        self.tuned = PolicyManifest(**self.manifest.tuned) if self.manifest.tuned else None
        method = "self-consistency" if self.tuned else self.recorded["method"]
        self.method = METHODS.get(method)
        """None for a user's own."""
        self.prompts = Prompts(pinned=beginning.prompts)
        self.prices = self.manifest.prices
        fingerprints = self.manifest.fingerprints
        self.models = [_name(model) for model in fingerprints["model"]]
        self.escalate = _name(fingerprints["escalate"]) if "escalate" in fingerprints else None
        if self.tuned:
            self.recorded |= self.tuned.plan()
            self.escalate = self.recorded["escalate"]
        self.table_weights = dict(zip(self.models, fingerprints.get("weights", ()), strict=False))
        schema = fingerprints.get("output_schema")
        self.schema = OutputSchema(schema) if schema else None
        """As JSON Schema, so without any validators that its pydantic model had."""
        self.has_team = "team" in fingerprints["trained"]

    def own(self, part: str) -> bool:
        """Whether the run had a plan, stop, vote or grader that only the user's code can supply."""
        return self.recorded.get(part) not in (None, *VOTES)

    def asked(self) -> dict[str, Any]:
        """The method's settings that differed from the defaults, so those that were given."""
        fields = MethodSettings.model_fields
        values = {k: v for k, v in self.recorded.items() if k in fields and v != fields[k].default}
        if self.recorded["preset"] == "paper":  # A default may have overruled the preset.
            values["summarise"] = self.recorded.get("summarise", False)
        if self.own("vote"):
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
        """What a user's own method pinned: as recorded, or else the most that it used."""
        if self.manifest.shape:
            return self.manifest.shape
        shape = {"agents": len(self.models), "rounds": 1}
        for turn in (turn for row in read_rows(self.folder) for turn in row["turns"]):
            shape["agents"] = max(shape["agents"], turn["agent"])
            shape["rounds"] = max(shape["rounds"], turn["round"])
        return shape


def _name(fingerprint: str) -> str:
    return fingerprint.rpartition(" (")[0]
