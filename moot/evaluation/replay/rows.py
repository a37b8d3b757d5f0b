"""From a stored row to the row that other settings would have given."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from moot.errors import CallError
from moot.evaluation import grading
from moot.evaluation.kept_calls import KEPT, without_stale_calls
from moot.evaluation.replay.recording import Ledger, Recording
from moot.evaluation.replay.stored import StoredRun, method_changes
from moot.forms.objects import as_object
from moot.nodes.reply import reply_text, source_of
from moot.nodes.restating import record_reading
from moot.plugins import load_user_function
from moot.policies import Seat, Transcript, Verdict, policy_for
from moot.policies.judging import JUDGED, was_ended_by_judge
from moot.policies.outcome import outcome, verdict_notes
from moot.policies.policy import NotRecordedError, simulate
from moot.policies.transcript import checked
from moot.records import Aside, Problem, Result, Turn, Usage
from moot.runtime.budget import cost_of
from moot.runtime.resources import own_parts, reader_of
from moot.settings import MethodSettings, ReplaySettings, Tag, tagged
from moot.storage import migrations
from moot.storage.rows import Row, coded_notes

GRADING = set(tagged(Tag.GRADING))


class Replayer:
    """Decides and grades stored rows again, under a replay's settings."""

    def __init__(self, run: StoredRun, settings: ReplaySettings) -> None:
        self.run, self.settings = run, settings
        self.cautions: Counter[str] = Counter()
        """What could not be replayed as asked, with the number of questions."""
        given = settings.model_fields_set
        self.changes = method_changes(run, settings)
        self._then, self._models_then = _split(run.in_force({}))
        self._now, self._models = _split(run.in_force(self.changes))
        own = own_parts(settings)
        if run.method and "vote" not in {*given, *(run.manifest.replayed or ())}:
            own = replace(own, default_rule=run.method.rule)
        if run.tuned and given <= GRADING:  # Under another policy, its confidence would not hold.
            own = replace(own, calibration=run.tuned.calibration)
        moves_the_lead = self._now.lead and given & set(tagged(Tag.VOTING))
        self.replans = bool(given & set(tagged(Tag.SEATING)) or moves_the_lead)
        self._lacks_rule = self._now.vote == "own" and not own.rule
        self._uses_method_weights = self._now.vote == "weighted" and not self._now.weights
        self._rereads = bool(given & {"reader", "answer_type"})
        self._rereads |= run.manifest.reader != grading.READER_VERSION
        if self._now.vote == "fields":  # The model that validated the replies is not at hand.
            self._rereads = "reader" in given
        self._reader = reader_of(settings)
        if (
            run.has_own("reader") and not self._reader
        ):  # What it found stands, and is compared exactly.
            self._rereads = False
        self._lacks_grader = run.has_own("grader") or (run.has_own("reader") and not self._reader)
        self._check = load_user_function("check", settings.check, "a turn")
        self._grader = grading.grader_of(settings)
        policy = policy_for(self._now, own, self._check)
        self._policy = migrations.with_stored_quorum(policy, self._now, own)
        tables = {name: table.price for name, table in settings.models.items() if table.price}
        self.prices = run.manifest.prices | tables

    async def __call__(self, stored: Row, problem: Problem | None = None) -> Row:
        if stored["error"]:
            return stored
        problem = problem or _problem(stored)
        try:
            row = await self._decided(stored, problem) if stored["turns"] else dict(stored)
            await self._grade(row, stored, problem)
        except NotRecordedError as missing:
            self.cautions[f"need what was not recorded, and are left out: {missing}"] += 1
            return _failed(stored, f"Not recorded: {missing}.")
        except CallError as error:
            return _failed(stored, str(error))
        return without_stale_calls(row, stored)

    async def _decided(self, stored: Row, problem: Problem) -> Row:
        task: dict[str, Any] = {"question": problem.question, "choices": list(problem.choices)}
        task |= {"documents": [], "instructions": "", "conversation": "", "hint": ""}
        task |= {"answer_type": self._now.answer_type, "output_schema": self.run.schema}
        task["reader"] = self._reader or (str if self.run.has_own("reader") else None)
        turns, notes = [Turn(**turn) for turn in stored["turns"]], coded_notes(stored)
        is_estimated = migrations.estimate_turn_tokens(stored, turns)
        recording, unclear = await self._recording(stored, turns, task)
        opening = Transcript(task, self._now, self._models)
        if self.replans:
            transcript = await simulate(self._policy, opening, recording.speak)
        else:
            transcript = await recording.whole(opening)
        votes = [(t["answer"], t["group"]) for t in stored["turns"] if not t["escalated"]]
        is_same = recording.is_whole and votes == [(t.answer, t.group) for t in recording.taken]
        keeps_decision = is_same and not self.settings.model_fields_set - GRADING
        try:
            if self._lacks_rule or (self.run.method is None and keeps_decision):
                raise NotRecordedError("the run's own rule. Give it again as `vote`")
            if self._uses_method_weights or (recording.has_weights and "vote" not in self.changes):
                recording.restore_weights(self._policy.tally.ballots(transcript))
            verdict = await self._policy.decide(transcript, recording)
            if "invalid_merge" in notes.values() and verdict.note_code != "invalid_merge":
                _refuse_merged_object(verdict)
        except NotRecordedError:
            if not keeps_decision:
                raise
            return {**stored, "turns": [dict(turn) for turn in stored["turns"]]}

        escalated = [turn for turn in recording.taken if turn.escalated]
        row = stored | outcome(transcript, verdict, escalated)
        source = source_of(verdict, transcript, escalated)
        row["reply"] = reply_text(source, verdict, transcript, self.run.prompts)
        if self._now.answer_type == "open" and verdict.answer is not None:
            row["answer"] = row["reply"] = stored["reply"] if keeps_decision else row["reply"]
        usage = recording.ledger.usage(transcript.round)
        if is_estimated and not recording.is_whole:
            usage.estimated = True
            self.cautions["have estimated tokens, since each reply's were not recorded"] += 1
        outdated = {"decision", "invalid_merge"}
        if self._check or not recording.is_whole:  # Those notes may be of dropped turns.
            outdated.add("turn")
        if unclear is not None:
            outdated.add("unclear_answer")
        notes = {note: code for note, code in notes.items() if code not in outdated}
        notes |= dict.fromkeys(unclear or (), "unclear_answer")
        notes |= dict.fromkeys(verdict_notes(transcript, verdict), verdict.note_code)
        if unclear:
            self.cautions["have a reply whose answer is not plain, and a replay cannot ask"] += 1
        afresh = as_object(row["answer"]) if transcript.form.schema else None
        return row | {
            "turns": [turn.model_dump() for turn in recording.taken],
            "asides": [aside.model_dump() for aside in recording.ledger.asides(transcript.round)],
            "notes": list(notes),
            "note_codes": notes,
            "usage": usage.model_dump(),
            "cost": cost_of(usage, self.prices),
            "structured": stored["structured"] if row["answer"] == stored["answer"] else afresh,
        }

    async def _recording(
        self, stored: Row, turns: list[Turn], task: Mapping[str, Any]
    ) -> tuple[Recording, list[str] | None]:
        """The stored debate, reread and rechecked, and its notes on unclear answers if reread."""
        spent = Usage(**stored["usage"])
        asides = [Aside(**aside) for aside in stored["asides"]]
        spoken = [turn for turn in turns if turn.chosen and not turn.escalated]
        last = max([*(turn.round for turn in spoken), *(aside.round for aside in asides)])
        then = Transcript(task, self._then, self._models_then, spoken, spent, last)
        then = replace(then, stop_reason=stored["stop_reason"], asides=asides)
        if then.stop_reason == "escalated" and was_ended_by_judge(then):
            then = replace(then, stop_reason=JUDGED)
        unclear = None
        if self._rereads and self._now.answer_type != "open":
            now = replace(then, settings=self._now)
            unclear = [note for turn in turns if (note := _reread(turn, now))]
        rechecked = set()
        for turn in turns:
            check = self._check if turn.text and not turn.unfit else None
            if check and (reason := await checked(check, turn)) != turn.rejected:
                turn.rejected, turn.group = reason, None if reason else turn.group
                rechecked.add((turn.round, turn.agent))
        ledger = Ledger(spent, turns, asides)
        return Recording(turns, ledger, then, self.run.method, rechecked), unclear

    async def _grade(self, row: Row, stored: Row, problem: Problem) -> None:
        form = grading.grading_form(problem, self._now, self.run.schema, self._reader)
        if self._grader:
            row.pop("correct_fields", None)
            row["turns"] = [{k: v for k, v in t.items() if k != "correct"} for t in row["turns"]]
            row["correct"] = await grading.by_function(
                self._grader, problem, Result.model_validate(row)
            )
        elif self._lacks_grader or form.is_open or grading.is_restated(form, self._now):
            if row["answer"] != stored["answer"] and stored["correct"] is not None:
                row["correct"] = None
                self.cautions["are not graded, since a new answer's grade was not recorded"] += 1
        else:
            await grading.by_gold(row, problem, form, self._now)


def _refuse_merged_object(verdict: Verdict) -> None:
    """Refuse a merged object, since the run's validators rejected one and are not stored."""
    if verdict.answer is not None and not verdict.supporters:
        raise NotRecordedError("whether output_schema's own validators accept the merged object")


def _split(in_force: dict[str, Any]) -> tuple[MethodSettings, list[str]]:
    models = in_force.pop("model")
    return MethodSettings.model_construct(**in_force), models


def _problem(row: Row) -> Problem:
    """All that a row keeps of its problem: not its documents, instructions or solution."""
    return Problem(
        **{field: row[field] for field in ("id", "question", "gold")},
        choices=tuple(row["choices"]),
        also_right=tuple(row.get("also_right", ())),
        metadata=row.get("metadata"),
    )


def _failed(stored: Row, error: str) -> Row:
    kept = {key: value for key, value in stored.items() if key not in {*Result.model_fields, KEPT}}
    failure: Row = {"answer": None, "correct": None, "error": error, "turns": []}
    return kept | {"question": stored["question"]} | failure


def _reread(turn: Turn, then: Transcript) -> str | None:
    """Set a turn's answer. Gives a note if it is not plain, since a replay cannot ask again."""
    if not turn.text:
        return None
    seat = Seat(turn.agent, turn.model, hears=turn.heard, relay=turn.relay)
    shown = replace(then, round=turn.round).heard_by(seat)
    heard = [other.text for other in shown if other.agent != turn.agent]
    return record_reading(then.form.read_turn(turn, heard), turn)
