"""Deciding an object field by field."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from moot.errors import InputError
from moot.forms import Form, OutputSchema
from moot.forms.merging import Field, backing_of, merge
from moot.forms.objects import as_answer, as_object
from moot.forms.values import ABSENT, identity
from moot.policies.rules import in_favour_of
from moot.policies.tally import ROUNDING, Tally, count
from moot.policies.transcript import Check, Consult, Rule, Transcript, Verdict, checked
from moot.records import Turn


def count_fields(
    form: Form, ballots: Sequence[Turn], weights: Sequence[float], history: Sequence[Turn]
) -> Verdict:
    """Merge the ballots' objects field by field. The margin is the closest field's."""
    whole = count(ballots, weights, history)
    voting = [(t, w) for t, w in zip(ballots, weights, strict=True) if t.group is not None and w]
    if not voting:
        return whole
    objects = [_value(turn.answer, form) for turn, _ in voting]
    merged = merge(objects, [weight for _, weight in voting])
    margin, won = min(field.margin for field in merged.voted()), identity(merged.value)
    alike = [turn for (turn, _), one in zip(voting, objects, strict=True) if identity(one) == won]
    answer = as_answer(merged.value)
    return replace(whole, answer=answer, supporters=alike, margin=margin, tie=margin < ROUNDING)


@dataclass(frozen=True)
class FieldVote:
    """Decides for the merged object if it is valid, or else the reply most like it."""

    tally: Tally
    check: Check | None = None

    async def __call__(self, transcript: Transcript, consult: Consult) -> Verdict:
        vote, form = self.tally(transcript), transcript.form
        merged = _value(vote.answer, form)
        if merged is None or form.schema is None:
            return vote
        if not (fault := await self._fault(vote, form.schema)):
            return vote
        voters = _voters(vote)
        fields = backing_of(merged, [_value(turn.answer, form) for turn in voters]).voted()
        best = max(range(len(voters)), key=lambda n: sum(n in f.backers for f in fields))
        note = (
            f"The fields that won are not valid together, so the best whole reply stands. {fault}"
        )
        return replace(in_favour_of(voters[best], vote), notes=[note], note_code="invalid_merge")

    async def _fault(self, vote: Verdict, schema: OutputSchema) -> str | None:
        try:
            schema.conform(as_object(vote.answer))
        except InputError:
            raise
        except ValueError as error:
            return str(error)
        voters = _voters(vote)
        if not self.check or any(turn.answer == vote.answer for turn in voters):
            return None
        as_a_reply = voters[0].model_copy(update={"text": vote.answer, "answer": vote.answer})
        return await checked(self.check, as_a_reply)


@dataclass(frozen=True)
class AddFieldAgreement:
    """Adds each field's agreement to a rule's verdict, and makes the object the reply."""

    rule: Rule

    async def __call__(self, transcript: Transcript, consult: Consult) -> Verdict:
        verdict = await self.rule(transcript, consult)
        if (chosen := _value(verdict.answer, transcript.form)) is None:
            return verdict
        whole = backing_of(chosen, [_value(t.answer, transcript.form) for t in _voters(verdict)])
        fields = {field.path: _described(field, verdict) for field in whole.walk()[1:]}
        return replace(verdict, reply=verdict.answer, fields=fields)


def _described(field: Field, verdict: Verdict) -> dict[str, Any]:
    """A field's value and agreement. A nested one has that of its least agreed part."""
    backers = min(len(part.backers) for part in field.voted() or [field])
    value = None if field.value is ABSENT else json.loads(as_answer(field.value))
    described = {"value": value, "agreement": backers / len(verdict.ballots)}
    return described | {"voted": False} if field.is_prose else described


def _value(answer: str | None, form: Form) -> Any:
    value = as_object(answer)
    return form.schema.shape.comparable(value) if form.schema else value


def _voters(verdict: Verdict) -> list[Turn]:
    return [turn for turn in verdict.ballots if turn.group is not None and not turn.proposed]
