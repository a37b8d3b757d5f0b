"""What a replay's settings change in those of the stored run's method."""

from collections import Counter
from itertools import cycle
from typing import Any

from moot.errors import InputError
from moot.runs.replay.stored import StoredRun
from moot.runtime.resources import table_weights
from moot.settings import MethodSettings, ReplaySettings, is_own


def method_changes(run: StoredRun, settings: ReplaySettings) -> dict[str, Any]:
    changes = settings.given(MethodSettings)
    if "model" in settings.model_fields_set:
        changes["model"] = settings.model
    for name in (*changes.get("model", ()), *filter(None, [changes.get("escalate")])):
        if name not in (recorded := [*dict.fromkeys(run.models), *filter(None, [run.escalate])]):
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


def _for_fewer_models(run: StoredRun, kept: list[str]) -> dict[str, Any]:
    """They keep their weights, and take as many seats in turn as were recorded for them."""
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
