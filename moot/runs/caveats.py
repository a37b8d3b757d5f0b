"""Where a comparison sets like against unlike, in plain words, from what its runs recorded."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from moot.graphs.method import built_in
from moot.graphs.reading import most_models
from moot.records import Usage
from moot.runs.results import Evaluation
from moot.storage.manifests import RunManifest, read_run

Runs = dict[str, RunManifest]
"""Each arm's manifest, by its label."""


class Arm(Protocol):
    label: str
    runs: list[Evaluation]
    usage: Usage
    baseline: str | None
    best_member: str | None
    unmatched: bool
    added: bool


def caveats(arms: Sequence[Arm]) -> list[str]:
    runs = {arm.label: read_run(arm.runs[0].folder) for arm in arms}
    by_label, asked = {arm.label: arm for arm in arms}, [arm for arm in arms if not arm.added]
    found = []
    for arm in asked:
        if arm.baseline and (extras := list(_extras(arm, by_label[arm.baseline], runs))):
            found.append(
                f"{arm.label} had {' and '.join(extras)}, which its baseline lacked, so the gap "
                "between them may not be the method's doing."
            )
        if _is_mixed(runs[arm.label]) and not (arm.best_member or arm.unmatched):
            found.append(f"{arm.label} is a mixed team, and was not matched with its best member.")
    if not any(arm.baseline for arm in asked):
        found += _unequal({arm.label: runs[arm.label] for arm in asked})
    return found + list(_uneven_preset(asked, runs))


def _extras(arm: Arm, baseline: Arm, runs: Runs) -> Iterator[str]:
    ours, theirs = (runs[each.label].fingerprints for each in (arm, baseline))
    if tools := [tool for tool in ours["tools"] if tool not in theirs["tools"]]:
        yield f"tools ({', '.join(tools)})"
    if "policy" in ours["trained"]:  # It is matched with its strongest member on purpose.
        return
    for part in sorted(ours["trained"].keys() - theirs["trained"].keys()):
        yield "a trained team's roles" if part == "team" else f"a trained {part}"
    others = sorted(arm.usage.by_model.keys() - baseline.usage.by_model.keys())
    if others and baseline.usage.calls:
        yield f"help from {', '.join(others)}"


def _unequal(runs: Runs) -> Iterator[str]:
    """With no baselines, the verdict sets the arms against each other."""
    for key, what in (("tools", "tools"), ("trained", "trained parts")):
        having = [label for label, run in runs.items() if run.fingerprints[key]]
        if 0 < len(having) < len(runs):
            yield f"Only {', '.join(having)} had {what}, so a gap may not be the method's doing."


def _is_mixed(run: RunManifest) -> bool:
    method, prints = run.settings["method"], run.fingerprints
    seated = prints["model"][: most_models(method)]
    return len(set(seated)) > 1 and "policy" not in prints["trained"]


def _uneven_preset(arms: Sequence[Arm], runs: Runs) -> Iterator[str]:
    summarised, whole = [], []
    for arm in arms:
        run = runs[arm.label]
        method = built_in(run.settings["method"])
        if not (method and "summarise" in method.settings and run.settings["preset"] == "paper"):
            continue
        if "summarise" in run.by_preset and run.settings["summarise"]:
            summarised.append(arm.label)
        elif method.name != "cmad" and not run.settings.get("summarise"):
            whole.append(arm.label)
    if summarised and whole:
        yield (
            f"The preset summarised the rounds of {', '.join(summarised)}, while "
            f"{', '.join(whole)} read replies whole. Set `summarise` to treat them alike."
        )
