"""Replaying an evaluation, or each arm of a comparison, into a folder of its own."""

import json
import shutil
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from moot.errors import InputError
from moot.evaluation.batch import folder_for
from moot.evaluation.comparison import Comparison, open_runs
from moot.evaluation.grading import READER_VERSION
from moot.evaluation.replay.rows import GRADING, Replayer
from moot.evaluation.replay.stored import StoredRun, model_name
from moot.evaluation.results import Evaluation
from moot.files import inside, new_file
from moot.graphs.unused import ignored, warnings_for
from moot.records import Problem
from moot.settings import ReplaySettings, Settings, is_own
from moot.storage.manifests import DEFAULTS, MANIFEST, RunManifest, read_run
from moot.storage.resume import holds_work, locked, recorded
from moot.storage.rows import LOG, Row, coded_notes, read_rows

STEERING = ("lead", "escalate", "stop_if_unanimous", "stored_quorum")
"""With these, the answers so far decide who speaks next."""
OUTDATED = "This debate might go otherwise as its replies are read today. A resume runs it again."


async def replay(folder: Path, settings: ReplaySettings) -> Evaluation | Comparison:
    run = read_run(folder)
    if run.kind not in ("eval", "compare"):
        raise InputError(f"`moot {run.kind}` made {folder}. Replay an evaluation or comparison.")
    out, scratch = folder_for(settings)
    _refuse_to_overwrite(out, folder)
    with locked(out):
        if run.kind == "eval":
            await _replay_evaluation(StoredRun(folder), out, settings)
        else:
            await _replay_comparison(folder, run, out, settings)
    return open_runs(out).keep_alive(scratch)


async def regrade(folder: Path, settings: ReplaySettings, problems: Mapping[str, Problem]) -> int:
    """Read a run's replies again, in place. Gives the number of rows that changed.

    A row that cannot be decided again from what it recorded becomes an error, and so is retried.
    """
    run = StoredRun(folder)
    replayer, changed = Replayer(run, settings), 0
    places = {name: index for index, name in enumerate(problems)}
    with new_file(folder / LOG) as log:
        for stored in read_rows(folder):
            if (problem := problems.get(stored["id"])) is None:  # It is no longer a question.
                changed += 1
                continue
            row = await replayer(stored, problem)
            row = row | {"index": places[problem.id], "gold": problem.gold}
            row |= {"also_right": problem.also_right} if problem.also_right else {}
            changed += (row["answer"], row["correct"]) != (stored["answer"], stored["correct"])
            log.write(json.dumps(_marked_for_retry(row, stored, run)) + "\n")
    return changed


def _refuse_to_overwrite(out: Path, folder: Path) -> None:
    is_a_replay = (out / MANIFEST).exists() and read_run(out).replayed is not None
    if out.resolve() == folder.resolve() or (holds_work(out) and not is_a_replay):
        raise InputError(f"{out} holds a run, which a replay would overwrite. Use another --out.")


async def _replay_evaluation(run: StoredRun, out: Path, settings: ReplaySettings) -> None:
    replayer, count = Replayer(run, settings), 0
    with new_file(out / LOG) as log:
        for stored in read_rows(run.folder):
            log.write(json.dumps(await replayer(stored)) + "\n")
            count += 1

    label = _label(run.manifest.label, settings)
    cautions = [f"{label}: {n} of {count} questions {why}." for why, n in replayer.cautions.items()]
    given = settings.model_fields_set
    for part in ("plan", "stop"):
        if replayer.replans and run.has_own(part) and part not in given:
            cautions.append(f"{label}: the run's own {part} was not recorded, so it is not used.")
    if run.tuned and not given <= GRADING:
        cautions.append(
            f"{label}: the policy was changed, so nothing has a confidence or is deferred."
        )
    method = run.method.name if run.method else None
    as_replayed = Settings.model_construct(method=method, **(run.asked() | replayer.changes))
    named = given & replayer.changes.keys()
    if run.method and run.method.rule:  # Only a replay can put the majority in that rule's place.
        named.discard("vote")
    cautions += warnings_for(ignored(as_replayed, named))
    for caution in cautions:
        warnings.warn(caution, stacklevel=1)

    changed = {name: value for name, value in recorded(settings).items() if name in given}
    if (run.folder / DEFAULTS).exists():
        shutil.copy(run.folder / DEFAULTS, out)
    manifest = run.manifest.model_copy(deep=True)
    implied = {k: v for k, v in replayer.changes.items() if k in ("weights", "samples", "agents")}
    manifest.settings |= changed | implied
    manifest.fingerprints = _fingerprints(run, replayer.changes)
    manifest.replayed, manifest.label = sorted(given - {"out"}), label
    manifest.reader, manifest.prices = READER_VERSION, replayer.prices
    manifest.warnings += cautions
    if run.tuned and not given <= GRADING:
        plan = run.recorded | replayer.changes | changed | {"method": method}
        manifest.tuned, manifest.settings = None, {key: plan[key] for key in manifest.settings}
    manifest.write(out)


async def _replay_comparison(
    folder: Path, run: RunManifest, out: Path, settings: ReplaySettings
) -> None:
    """Replay each arm. Unless it only regrades, spending changes, so matched baselines go."""
    only_regrades = settings.model_fields_set <= GRADING
    run.arms, run.replayed = [arm for arm in run.arms if only_regrades or not arm.added], []
    for arm in run.arms:
        for path in arm.runs:
            await _replay_evaluation(StoredRun(inside(folder, path)), inside(out, path), settings)
        if not only_regrades:
            arm.label, arm.baseline, arm.best_member = _label(arm.label, settings), None, None
    run.write(out)


def _label(label: str, settings: ReplaySettings) -> str:
    """The replay's label, in the style of an arm's: `debate+lead=2`."""
    given = settings.given()
    named = {name: value for name, value in given.items() if name not in ("out", "models")}
    return "+".join([label, *(_addition(name, value) for name, value in named.items())])


def _addition(name: str, value: Any) -> str:
    if is_own(value):
        return name
    values = value if isinstance(value, list) else [value]
    return f"{name}={','.join('none' if one is None else str(one) for one in values):.40}"


def _fingerprints(run: StoredRun, changes: Mapping[str, Any]) -> dict[str, Any]:
    prints = dict(run.manifest.fingerprints)
    known = [*prints["model"], *filter(None, [prints.pop("escalate", None)])]
    by_name = {model_name(fingerprint): fingerprint for fingerprint in known}
    prints["model"] = [by_name[name] for name in changes.get("model", run.models)]
    if "model" in changes:
        prints.pop("weights", None)
    if escalation := changes.get("escalate", run.escalate):
        prints["escalate"] = by_name.get(escalation, f"{escalation} ()")
    return prints


def _marked_for_retry(row: Row, stored: Row, run: StoredRun) -> Row:
    """Mark a regraded row as outdated, so that it is run again, if rereading is not enough."""
    if row["error"]:
        return row
    needs_a_judge = row["correct"] is None and row["gold"] != stored["gold"]
    new_notes = row["note_codes"].keys() - stored["note_codes"].keys()
    can_be_asked = any(row["note_codes"][note] == "unclear_answer" for note in new_notes)
    may_diverge = _votes(row) != _votes(stored) and _is_steered(stored, run)
    if needs_a_judge or can_be_asked or may_diverge:
        notes = coded_notes(row) | {OUTDATED: "outdated"}
        row = row | {"outdated": True, "notes": list(notes), "note_codes": notes}
    return row


def _votes(row: Row) -> list[tuple[str | None, int | None]]:
    return [(turn["answer"], turn["group"]) for turn in row["turns"]]


def _is_steered(row: Row, run: StoredRun) -> bool:
    """Whether the debate's answers may have decided who spoke, or when it stopped."""
    settings = run.in_force({})
    is_custom = run.method is None or run.has_own("plan") or run.has_own("stop")
    had_candidates = not all(turn["chosen"] for turn in row["turns"])
    stopped_early = row["stop_reason"] != "rounds"
    return is_custom or had_candidates or stopped_early or any(map(settings.get, STEERING))
