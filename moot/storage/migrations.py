"""All that Moot knows of its older formats. Other code sees only today's.

Version 1 came in two forms. The first, called "early" here, recorded less. Nothing is migrated on
disk until a run is resumed.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from moot.errors import InputError
from moot.files import digest, read_lines, read_text
from moot.policies import OwnParts, Policy, Seat, Transcript, Verdict
from moot.policies.outcome import outcome
from moot.policies.plans import unanimous
from moot.policies.tally import Tally
from moot.records import FORMAT_VERSION, NoteCode, Problem, Result, Turn, Usage
from moot.settings import MethodSettings, Settings
from moot.settings.debate import DEFAULT_EMBEDDER

Data = dict[str, Any]
S = TypeVar("S", bound=Settings)

EARLY = Path(__file__).with_name("first-release.json")
"""The early form's defaults and prompts. They also say what a setting was before it existed."""

NOTE_OPENINGS: dict[NoteCode, tuple[str, ...]] = {
    "decision": (
        *("The last round gave", "The rule accepted", "No reply gave", "The judge picked"),
        *("The judge wrote", "The judge gave an answer", "The judge gave no answer"),
        *("No confidence was stated", "The synthesis"),
    ),
    "invalid_merge": ("The fields that won are not valid together",),
    "queued": ("Calls spent budget_seconds",),
    "reply_cut_off": (
        "The reply was cut off",
        "The reply to the synthesis",
        "The reply to the agg",
    ),
    "strategies_topped_up": ("The generator gave",),
    "turn": ("Rejected agent ", "Agent "),
    "unclear_answer": ("An answer was not plain",),
}
"""Version 1's notes had no codes, and began with these words."""

ADDED_SETTINGS = {"credit": "consensus", "learn_from": "own", "embedder": DEFAULT_EMBEDDER}
"""What runs did before these settings, which a run in version 2 may also lack."""

TEMPLATE_CHARS = 250
"""About what an early template added to a question."""


# Manifests


def upgrade_manifest(path: Path, content: Data) -> Data:
    version = content.get("format_version", 1) if path.name == "begun.json" else None
    version = version or content["format_version"]
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path.parent} has format version {version}, and this Moot reads up to "
            f"{FORMAT_VERSION}. Upgrade Moot to open it."
        )
    if version == FORMAT_VERSION:
        if path.name == "begun.json" and "defaults" in content:
            return content | {"defaults": ADDED_SETTINGS | content["defaults"]}
        return content
    match path.name:
        case "run.json":
            return _upgrade_run(content, path.parent)
        case "begun.json":
            return upgrade_defaults(content)
        case "policy.json":
            return _upgrade_policy(content)
        case "tuning.json" if "design" in content:
            return content | {"design": _upgrade_design(content["design"])}
        case "history.json":
            history = [{"gain": None} | iteration for iteration in content["history"]]
            return {"untrained": None} | content | {"history": history}
        case "training.json":
            return content | {"iterations": [{"echoes": 0} | one for one in content["iterations"]]}
    return content


def upgrade_defaults(content: Data) -> Data:
    """Early runs have no begun.json, so theirs is the upgrade of nothing."""
    early = json.loads(read_text(EARLY))
    upgraded = {"prompts": early["prompts"], "paper": {"history": "fresh"}} | content
    return upgraded | {
        "defaults": _upgrade_settings(early["defaults"] | content.get("defaults", {}))
    }


def _upgrade_settings(old: Data) -> Data:
    new = {name: value for name, value in old.items() if name not in ("adaptive", "quorum")}
    if "adaptive" in old:
        new["stored_quorum"] = old.get("quorum", 2) if old["adaptive"] else None
    if "seeding" in old:
        new["seed_by_seat"] = new.pop("seeding") == "seat"
    if old.get("history") in ("summary", "whole"):
        new["history"] = "fresh"
    if old.get("history") == "summary":
        new["summarise"] = True
    return new


def _upgrade_run(old: Data, folder: Path) -> Data:
    is_early = "bindings" not in old
    run: Data = {"by_cost": False, "alike": False} | old
    run |= {"reader": 0, "loader": 1 if is_early else FORMAT_VERSION}
    run["seen"] = any("may flatter it" in warning for warning in old.get("warnings", ()))
    run["settings"] = settings = _upgrade_settings(old["settings"])
    if old.get("tuned"):
        run["tuned"] = old["tuned"] | {"design": _upgrade_design(old["tuned"]["design"])}
    if settings.get("preset") == "paper" and "by_preset" not in old:
        # The preset's choices were recorded at their defaults.
        doubtful = {"embed": "strategies", "mask_question": True}
        run["unrecorded"] = [name for name in doubtful if settings.get(name) == doubtful[name]]
        if settings["method"] == "cmad" and not settings.get("summarise"):
            summarised = _was_summarised(folder)
            settings["summarise"], run["by_preset"] = summarised is not False, ["summarise"]
            if summarised is None:
                run["unrecorded"].append("summarise")
    if old["kind"] == "train mlc":  # A run that began without a baseline is not charged for one.
        episodes = _rows_under(folder / "iteration-1")
        has_begun = any(not row["error"] for row in episodes)
        run["has_baseline"] = (folder / "untrained").exists() or not has_begun
    return run


def _was_summarised(folder: Path) -> bool | None:
    """Whether a run's debates show summaries. None if none got far enough to tell."""
    shown = None
    for row in _rows_under(folder):
        if any(aside["kind"] == "summary" for aside in row.get("asides", ())):
            return True
        went_to_plan = not (row["error"] or row.get("notes") or row.get("failed_calls"))
        if went_to_plan and any(turn["round"] > 1 for turn in row["turns"]):
            shown = False
    return shown


def _rows_under(folder: Path) -> Iterator[Data]:
    return (row for log in folder.rglob("results.jsonl") for row in read_lines(log))


def _upgrade_policy(old: Data) -> Data:
    upgraded = {
        "design": _upgrade_design(old["design"]),
        "settings": _upgrade_settings(old.get("settings", {})),
    }
    if any(old.get(key, {}) != value for key, value in upgraded.items()):
        upgraded["fingerprint"] = _policy_fingerprint(old)
    return old | upgraded | {"cap_hosted": True}


def _upgrade_design(design: Data) -> Data:
    if "settings" not in (escalate := design.get("escalate") or {}):
        return design
    return design | {"escalate": escalate | {"settings": _upgrade_settings(escalate["settings"])}}


def _policy_fingerprint(old: Data) -> Any:
    """The digest that version 1 gave a policy, which covered the Nones that its file omits."""
    design = {"lead": None, "escalate": None} | old["design"]
    design["members"] = [{"strategy": None} | member for member in design["members"]]
    if design["escalate"] and "model" in design["escalate"]:
        design["escalate"] = {"strategy": None} | design["escalate"]
    calibration = old.get("calibration") and {"threshold": None} | old["calibration"]
    others = {key: old[key] for key in ("settings", "fingerprints")}
    return digest({"design": design, "calibration": calibration, **others})


# Rows and paused debates


def upgrade_row(old: Data) -> Data:
    if old.get("format_version") == FORMAT_VERSION:
        return old
    row = old | {"format_version": FORMAT_VERSION, "turns": _upgrade_turns(old["turns"])}
    if "notes" in old:
        row["note_codes"] = _codes(old["notes"])
    if "examples" in old:  # CMAD's early training selected from the first seat on.
        row = {"others": old["strategies"][len(old["examples"]) :], "echoes": 0} | row
    elif "rewards" in old:
        row.setdefault("seed", 0)  # It orders the peers, whom MLC's early training did not shuffle.
    elif early := [turn for turn in old["turns"] if not turn.get("wave")]:
        # An aborted reply, or one that was all thinking, was taken for one with nothing to say.
        lost = sum(not (t["text"].strip() or t.get("rejected") or t["error"]) for t in early)
        row |= {"failed_calls": max(old["failed_calls"], lost), "lacks_turn_tokens": True}
    return row


def estimate_turn_tokens(row: Data, turns: Sequence[Turn]) -> bool:
    """If a row lacks its turns' tokens, share out each model's by the length of the texts."""
    if not row.get("lacks_turn_tokens"):
        return False
    said = {(turn.round, turn.agent): len(turn.text) for turn in turns if turn.chosen}
    for model, total in Usage(**row["usage"]).by_model.items():
        own = [turn for turn in turns if turn.model == model and not turn.error]
        heard = [sum(said[turn.round - 1, agent] for agent in turn.heard) for turn in own]
        read = [TEMPLATE_CHARS + len(row["question"]) + length for length in heard]
        written = [1 + len(turn.text) for turn in own]
        share = len(own) / max(total.calls, len(own), 1)  # The rest went to helpers and tools.
        for turn, input_chars, output_chars in zip(own, read, written, strict=True):
            turn.calls = min(1, total.calls)
            turn.input_tokens = int(share * total.input_tokens * input_chars / sum(read))
            turn.output_tokens = int(share * total.output_tokens * output_chars / sum(written))
    return True


def upgrade_state(state: Data, built_with: Settings) -> Data:
    """The update that brings a paused debate's state up to date."""
    if state.get("format_version") == FORMAT_VERSION:
        return {}
    if built_with.is_default_vote and not state.get("stop_reason"):
        raise InputError(
            "This debate was paused by Moot 0.1, whose default method was cmad. To resume it, "
            "build the graph with the method that it began with."
        )
    settings, turns = _upgrade_settings(state["settings"]), _upgrade_turns(state["turns"])
    missing: Data = Result().model_dump(exclude={"question"}) | {"roster": None, "planned": []}
    missing |= {"streamed": None, "recalled": 0, "shown": state.get("recalled", 0)}
    if "backing" not in state and turns:
        spoken = [Turn(**t) for t in turns if t["chosen"] and t["attempt"] == state["attempt"]]
        values = MethodSettings.model_construct(**settings)
        debate = Transcript(state["task"], values, settings["model"], spoken, round=state["round"])
        missing |= outcome(debate, Tally()(debate), escalated=())
    update = {key: value for key, value in missing.items() if key not in state}
    update |= {"format_version": FORMAT_VERSION, "settings": settings, "turns": turns}
    update |= {"note_codes": _codes(state["notes"])}
    update["seats"] = [_upgrade_speaker(speaker, state) for speaker in state["seats"]]
    if "speaker" in state:
        update["speaker"] = _upgrade_speaker(state["speaker"], state)
    return update


def _upgrade_speaker(speaker: Data, state: Data) -> Data:
    return {"wave": state["round"], "draw": speaker["seat"]["agent"]} | speaker


def _upgrade_turns(turns: list[Data]) -> list[Data]:
    """In the early form, every agent heard the whole of the round before."""

    def heard_by(turn: Data) -> list[int]:
        before = (
            t for t in turns if (t["attempt"], t["round"] + 1) == (turn["attempt"], turn["round"])
        )
        return [other["agent"] for other in before if other["chosen"] and other["text"]]

    return [
        turn
        if turn.get("wave")
        else turn | {"wave": turn["round"], "heard": heard_by(turn), "escalated": False}
        for turn in turns
    ]


def _codes(notes: Sequence[str]) -> dict[str, NoteCode]:
    def code(note: str) -> NoteCode:
        return next((c for c, words in NOTE_OPENINGS.items() if note.startswith(words)), "other")

    return {note: code(note) for note in notes}


# Going on as version 1 did


def for_call_store(settings: S, store_version: int | None) -> S:
    """An early store's calls were seeded by seat, and are found only so."""
    if store_version == 0 and "seed_by_seat" not in settings.model_fields_set:
        return settings.replace(seed_by_seat=True)
    return settings


def for_resuming(settings: S, internal: Data, recorded: Data, has_results: Callable[[], bool]) -> S:
    """The settings with a run's `internal` ones, of which a quorum holds only if it has results.

    `lead` took the place of `adaptive`, so a run that had that resumes with or without it.
    """
    quorum = recorded.get("stored_quorum")
    if quorum and not has_results():
        internal = {name: value for name, value in internal.items() if name != "stored_quorum"}
    elif quorum and settings.lead == quorum and not recorded.get("lead"):
        internal = internal | {"lead": None}
    return settings.replace(**internal)


def with_stored_quorum(policy: Policy, settings: MethodSettings, own: OwnParts) -> Policy:
    """An `adaptive` debate ended if the first few agents agreed, or once a round was unanimous."""
    quorum = settings.stored_quorum
    if not quorum or settings.lead:
        return policy

    def plan(transcript: Transcript) -> list[Seat]:
        seats = policy.plan(transcript)
        return seats if transcript.turns or own.plan else seats[:quorum]

    def stop(transcript: Transcript, tally: Verdict) -> str | None:
        just_opened = transcript.round == 1 and len(transcript.turns) == quorum
        agreed = just_opened and transcript.waiting and transcript.is_unanimous
        reason = "quorum" if agreed else unanimous(transcript, tally)
        return policy.stop(transcript, tally) or reason

    return replace(policy, plan=plan, stop=stop)


def earlier_readings(loader: int, problems: Sequence[Problem], folder: Path) -> list[list[Problem]]:
    """What the early loader may have made of a file: it asked totals, and missed some golds.

    Its debates of the real questions hold all the same, since no debate sees a gold.
    """
    if loader > 1:
        return []
    from moot.data.non_question_rows import is_rule, is_total

    asked = {problem.question for problem in problems}
    graded = [replace(problem, also_right=()) for problem in problems]
    ungraded = [replace(problem, gold=None) for problem in graded]
    for index, row in sorted({row["index"]: row for row in _rows_under(folder)}.items()):
        question = row["question"]
        if question not in asked and (is_total(row["id"], question) or is_rule([question])):
            for reading in (graded, ungraded):
                reading.insert(index, Problem(id=row["id"], question=question, gold=row["gold"]))
    return [graded, ungraded]


def why_data_differs(loader: int, matches_without_documents: bool) -> str | None:
    """A cause that lies with the early loader, and that no setting can mend."""
    if loader > 1:
        return None
    if matches_without_documents:
        return "Moot 0.1 began it, and showed no model the passages that this data holds"
    return "the data changed, or Moot 0.1, which began it, read other rows or columns from it"
