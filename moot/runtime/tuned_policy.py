"""The resources of a graph that follows a tuned policy."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from moot.errors import InputError
from moot.learned.probe import Probe
from moot.learned.tuned_policy import DebateSpec, TunedPolicy
from moot.models import Caller, Model
from moot.runtime.resources import Resources
from moot.settings import MethodSettings, Settings, Tag, tagged

TRAINED = tagged(Tag.TRAINED)
KEPT_BACK = {
    *tagged(Tag.TUNED | Tag.TRAINED),
    *("policy", "vote", "plan", "stop", "review_below", "instructions", "output_schema"),
}
"""What a policy's debate does not take from the settings. The last two come with each question."""


def resources_of(settings: Settings, caller: Caller | None = None) -> Resources:
    if settings.policy:
        return TunedResources(settings.policy.expanduser(), settings, caller)
    return Resources(settings, caller)


class TunedResources(Resources):
    """Resources whose agents a tuned policy chooses. The settings say where those are."""

    def __init__(self, folder: Path, settings: Settings, caller: Caller | None) -> None:
        self.policy = TunedPolicy(folder)
        settings = self.policy.applied_to(settings)
        decided = dict.fromkeys((*TRAINED, "escalate")) | {"vote": "majority"}
        super().__init__(settings.replace(**decided), caller)
        self.settings = settings
        self.own = replace(self.own, calibration=self.policy.manifest.calibration)
        self.learned["policy"] = self.policy.fingerprint
        self.trained_on |= self.policy.tuned_on
        self._differences = self.policy.differences(settings, self.models, self.prompts)
        if self._differences:
            self.cautions.append(self.policy.caution(self._differences))

    def unlike_tuning(self, changed: Sequence[str], brought: Sequence[str]) -> list[str]:
        """How a request departs from the tuning. Its `model` counts, since it is not followed."""
        lacked = (*self.policy.manifest.lacked, "actions", "output_schema")
        settings = [name for name in changed if name in (*tagged(Tag.REPLY), "model")]
        return [*self._differences, *settings, *(name for name in brought if name in lacked)]

    def refuse_other_models(self) -> None:
        given = {self.bind(spec).name for spec in self.settings.given().get("model", ())}
        own = self.policy.design.models()
        if (others := sorted(given - set(own))) and not given >= set(own):
            raise InputError(
                f"The policy in {self.policy.folder} asks {', '.join(own)}, and would not ask "
                f"{', '.join(others)}. Leave that out of `model`, or tune a policy for it."
            )

    def method_settings(self, part: type[MethodSettings]) -> MethodSettings:
        values: dict[str, Any] = self.settings.given(part) | self.policy.manifest.plan()
        del values["model"]
        values["escalate"] = None  # A request is offered bound models, and this may be a debate.
        return part.model_construct(**values)

    def for_debate(self, debate: DebateSpec) -> Resources:
        """The resources of the debate that the policy escalates to. They share one caller."""
        given = self.settings.given(Settings)
        for part in debate.trained:
            if not given.get(part):
                raise InputError(f"The policy's debate had a trained {part}. Give it as `{part}`.")
        values = {key: value for key, value in given.items() if key not in KEPT_BACK}
        values |= {part: given[part] for part in debate.trained}
        values |= debate.settings | {"method": debate.method, "seed_by_seat": False}
        values["model"] = [self.models[name] for name in debate.models]
        if self.settings.vote == "fields":
            values["vote"] = "fields"
        inner = Resources(Settings.parse(values), self.caller)
        self.models = inner.models | self.models
        if inner.learned != debate.trained:
            self._differences.append("trained parts")
            self.cautions.append(self.policy.caution(["trained parts"]))
        return inner

    def _probe(self) -> Probe | None:
        return self.policy.manifest.probe

    def _bind_agents(self) -> list[Model]:
        """The user's own models of the policy's names, or else the models that those name."""
        for spec in self.settings.given().get("model", ()):
            self.bind(spec)
        for name in self.policy.design.models():
            if not (name in self.models or name in self.settings.models or ":" in name):
                raise InputError(
                    f"The policy in {self.policy.folder} asks {name}. Give that model as you gave "
                    "it to `moot tune`: in `model`, or in a [models.NAME] table."
                )
            self.bind(name)
        return [self.models[seat.model] for seat in self.policy.design.seats()]
