"""From a comparison's labels, such as `debate+lead=3+ring`, to the settings of each arm."""

from collections.abc import Iterable
from typing import Any

from moot.errors import InputError, unknown
from moot.graphs import find_method
from moot.graphs.method import built_in
from moot.policies.plans import TOPOLOGIES
from moot.settings import (
    CompareSettings,
    EvalSettings,
    ExecutionSettings,
    MethodSettings,
    Settings,
    Tag,
    tagged,
)
from moot.settings.debate import DEFAULT_LEAD, VOTES

DEFAULT_METHODS = ("cot", "debate", "cmad")
ON_REQUEST = ("lead", "escalate")
"""Once a label asks for one of these, the arms that do not ask go without it."""

Changes = dict[str, Any]


def arms_of(settings: CompareSettings) -> dict[str, Changes]:
    """Each arm's label, with the settings that it changes."""
    named = [settings.method] if "method" in settings.model_fields_set else DEFAULT_METHODS
    arms, requested = {}, set[str]()
    labels = list(settings.methods or settings.arms or named)
    if settings.policy and "policy" not in labels:
        labels.append("policy")
    for label in labels:
        if not isinstance(label, str):
            raise InputError('Give a function its label: arms={"mine": {"method": build}}.')
        name, additions = _split(label, settings.arms)
        added = dict(_addition(text, settings) for text in additions)
        requested |= set(additions) & set(ON_REQUEST)
        own = settings.arms.get(name, {"method": name})
        find_method(own.get("method", settings.method))
        changes = Settings.parse(own | added).given()
        if "method" not in changes and settings.policy:
            raise InputError(f"Give the arm {name} a method, since `policy` is set for another.")
        if shared := changes.keys() & {"base_url", "models", *ExecutionSettings.model_fields}:
            raise InputError(
                f"The arm {name} cannot set {min(shared)}. Set it for the whole comparison; for "
                "another server, give the arm a model that has a [models.NAME] table."
            )
        with_team = name == "cmad" and name not in settings.arms and settings.team
        arms[f"{label}+team" if with_team else label] = changes
    return {label: dict.fromkeys(requested) | changes for label, changes in arms.items()}


def settings_of(changes: Changes, settings: CompareSettings) -> EvalSettings:
    """An arm's whole settings. A trained generator or team goes only to the methods it is for."""
    values = settings.given(EvalSettings)
    method = changes.get("method", settings.method)
    if method != "policy":
        values.pop("policy", None)
    if record := built_in(method):
        for part in set(tagged(Tag.TRAINED)) - set(record.trained_parts):
            values.pop(part, None)
    has_weights = settings.weights or any(table.weight for table in settings.models.values())
    if settings.vote == "weighted" and not has_weights and "team" not in values | changes:
        del values["vote"]  # Only an arm with a trained team has weights to vote by.
    return EvalSettings.parse(values | changes)


def _split(label: str, arms: Iterable[str]) -> tuple[str, list[str]]:
    """Split a label into its name and additions. An arm's name or a path may contain a plus."""
    start = max((len(arm) for arm in arms if f"{label}+".startswith(f"{arm}+")), default=0)
    start = start or max(label.find(".py:"), 0)
    rest, *additions = label[start:].split("+")
    return label[:start] + rest, additions


def _addition(text: str, settings: CompareSettings) -> tuple[str, Any]:
    """The setting and value that an addition, such as `ring` or `rounds=3`, stands for."""
    name, is_pair, value = text.partition("=")
    name = name.replace("-", "_") if name not in VOTES else name
    if is_pair:
        return name, value
    if name == "escalate" and settings.escalate is None:
        raise InputError("+escalate needs a model. Give --escalate, or write +escalate=MODEL.")
    switches = [
        key for key in MethodSettings.names() if MethodSettings.model_fields[key].annotation is bool
    ]
    words: dict[str, tuple[str, Any]] = {
        "lead": ("lead", settings.lead or DEFAULT_LEAD),
        "escalate": ("escalate", settings.escalate),
        **{switch: (switch, True) for switch in switches},
        **{vote: ("vote", vote) for vote in VOTES},
        **{topology: ("topology", topology) for topology in TOPOLOGIES},
    }
    if name not in words:
        raise unknown("addition to a method", name, words)
    return words[name]
