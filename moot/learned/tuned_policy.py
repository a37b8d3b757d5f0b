"""A tuned policy: whom to ask, when to stop, and how sure to be. It holds no address or code."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from moot.errors import InputError
from moot.files import digest, inside, read_text, write_text
from moot.forms import OutputSchema
from moot.learned.probe import Probe
from moot.learned.trust import check_source
from moot.models import Model
from moot.policies.calibration import Calibration
from moot.prompts import Prompts
from moot.settings import MOST_AGENTS, MethodSettings, Settings, Tag, tagged
from moot.storage.manifests import DEFAULTS, RunDefaults, read_manifest, write_manifest

MANIFEST = "policy.json"
QUESTIONS = "tuned-on.txt"


def _method_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Check that only a method's settings are stored: none is an address, a path or code."""
    MethodSettings.model_validate(settings)
    return settings


StoredSettings = Annotated[dict[str, Any], AfterValidator(_method_settings)]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Member(Part):
    model: str
    strategy: str | None = None
    weight: float = Field(1.0, gt=0)
    calls: int = Field(1, ge=1, le=MOST_AGENTS)
    """The most times that it is asked."""


class DebateSpec(Part):
    method: str
    models: tuple[str, ...] = Field(min_length=1)
    settings: StoredSettings = {}
    trained: dict[str, str] = {}
    """Fingerprints of its generator and team, whose folders the user must give."""


class Design(Part):
    """A policy's plan: its members are asked in turn, until one answer has the lead."""

    members: tuple[Member, ...] = Field(min_length=1)
    lead: int | None = Field(None, ge=1)
    escalate: Member | DebateSpec | None = None

    def seats(self) -> list[Member]:
        turns = itertools.zip_longest(*([member] * member.calls for member in self.members))
        return [member for turn in turns for member in turn if member]

    def settings(self) -> dict[str, Any]:
        """The settings of a self-consistency vote that follows this design."""
        seats, escalation = self.seats(), self.escalate
        strategies = [seat.strategy or "" for seat in seats]
        return {
            "model": [seat.model for seat in seats],
            "strategy": strategies if any(strategies) else [],
            "weights": [seat.weight for seat in seats],
            "agents": len(seats),
            "rounds": 1,
            "lead": self.lead,
            "topology": "full",
            "escalate": escalation
            and (escalation.method if isinstance(escalation, DebateSpec) else escalation.model),
            "seed_by_seat": False,
            "stored_quorum": None,
        }

    def models(self) -> list[str]:
        names = [member.model for member in self.members]
        if self.escalate:
            escalation = self.escalate
            names += escalation.models if isinstance(escalation, DebateSpec) else [escalation.model]
        return list(dict.fromkeys(names))


class PolicyManifest(BaseModel):
    summary: str
    design: Design
    calibration: Calibration | None = None
    probe: Probe | None = Field(None, exclude_if=lambda probe: probe is None)
    """What reads each reply for the calibration, if that helped."""
    settings: StoredSettings = {}
    """The method's other settings that it was tuned with, such as the temperature."""
    fingerprints: dict[str, dict[str, str]] = {}
    """Of the `models`, `prompts`, `code` and `settings` that it was tuned with."""

    lacked: list[str] = []
    """The parts of a question, such as `choices`, that none of those that tuned it had."""
    cap_hosted: bool = False
    """Whether it was tuned with the default `max_tokens` sent to hosted models too."""
    fingerprint: str | None = None
    """What stored runs know it by, if a migration has changed what its digest covers."""

    def plan(self) -> dict[str, Any]:
        """The settings that it decides."""
        return self.design.settings() | {"vote": self.settings.get("vote", "weighted")}

    def write(self, folder: Path, tuned_on: Collection[str]) -> None:
        write_text(folder / QUESTIONS, (f"{key}\n" for key in sorted(tuned_on)))
        write_manifest(folder / MANIFEST, self.model_dump(mode="json", exclude_none=True))


class TunedPolicy:
    """A tuned policy's folder, checked and opened."""

    def __init__(self, folder: Path) -> None:
        if not (folder / MANIFEST).is_file():
            raise InputError(
                f"{folder} holds no policy. Give the folder of a finished `moot tune`."
            )
        self.manifest = read_manifest(inside(folder, MANIFEST), PolicyManifest)
        self.defaults = MethodSettings.model_validate(self.manifest.settings).given()
        self.folder, self.design = folder, self.manifest.design
        plan = {"design", "calibration", "probe", "settings", "fingerprints"}
        content = self.manifest.model_dump(mode="json", include=plan)
        self.fingerprint = self.manifest.fingerprint or digest(content)
        has_questions = (folder / QUESTIONS).exists()
        self.tuned_on = set(read_text(inside(folder, QUESTIONS)).split() if has_questions else ())

    def applied_to(self, settings: Settings) -> Settings:
        """The user's settings, with this policy's plan, and else what it was tuned with."""
        for name in self.design.models():
            if name.startswith("local:"):
                check_source(self.folder, "model", name.removeprefix("local:"), settings)
        cap = {"cap_hosted": self.manifest.cap_hosted}
        pinned = {"pinned_prompts": self._prompts_tuned_with() | settings.pinned_prompts}
        return settings.replace(**(self.defaults | settings.given() | cap | pinned))

    def _prompts_tuned_with(self) -> dict[str, str]:
        """Moot's own templates as they were then, if the folder still has the tuning's record."""
        if not (self.folder / DEFAULTS).is_file():
            return {}
        then = self.manifest.fingerprints.get("prompts", {})
        prompts = read_manifest(inside(self.folder, DEFAULTS), RunDefaults).prompts.items()
        return {name: text for name, text in prompts if digest(text)[:16] == then.get(name)}

    def differences(
        self, settings: Settings, models: Mapping[str, Model], prompts: Prompts
    ) -> list[str]:
        """How it is being used otherwise than it was tuned."""
        then = self.manifest.fingerprints
        edited = [
            n for n, was in then.get("prompts", {}).items() if prompts.fingerprints.get(n) != was
        ]
        now = {name: model.identity[:12] for name, model in models.items()}
        now |= code_of(settings) | shaping_of(settings)
        was = then.get("models", {}) | then.get("code", {}) | then.get("settings", {})
        changed = [name for name in was if now.get(name, was[name]) != was[name]]
        if ("reader" in was) != ("reader" in now):
            changed.append("reader")
        return [f"prompts ({', '.join(edited)})", *changed] if edited else changed

    def caution(self, differences: Sequence[str]) -> str:
        return (
            f"The policy in {self.folder} was tuned with other {', '.join(differences)}, so its "
            "accuracy may not hold, and it gives no confidence. Tune it again."
        )


def code_of(settings: Settings) -> dict[str, str]:
    """Which of the user's functions are set. A policy stores no more of them than that."""
    code = {
        name: "given" if getattr(settings, name) else "none"
        for name in ("check", "tools", "plan", "stop")
    }
    return code | {"reader": "given"} if settings.reader else code


def shaping_of(settings: Settings) -> dict[str, str]:
    """Digests of the settings that shape replies, defaults included, since those may change."""
    shaping = {name: getattr(settings, name) for name in tagged(Tag.REPLY)}
    if settings.vote == "fields" and settings.output_schema:
        shaping["output_schema"] = OutputSchema.of(settings.output_schema).json
    return {name: digest(value)[:12] for name, value in shaping.items()}
