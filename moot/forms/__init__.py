"""The forms that an answer can take: how each is asked for, read, grouped and graded.

Nothing here knows of LangGraph or of a model, so the live graph, replay and tuning all share it.
"""

from collections.abc import Sequence
from typing import Any

from moot.errors import InputError
from moot.forms.form import Form, UnfitError
from moot.forms.labels import Labels
from moot.forms.objects import Objects
from moot.forms.schema import OutputSchema
from moot.forms.short import ShortAnswers
from moot.settings import MethodSettings

__all__ = ["Form", "OutputSchema", "UnfitError", "form_for"]


def form_for(settings: MethodSettings, choices: Sequence[str] = (), schema: Any = None) -> Form:
    """`schema` is the request's or the graph's, which a method's part of the settings lacks."""
    if settings.vote == "fields":
        if not (schema := schema or getattr(settings, "output_schema", None)):
            raise InputError("A vote on each field needs the fields. Give an `output_schema`.")
        return Objects(OutputSchema.of(schema))
    if settings.labels:
        if choices:
            raise InputError("A question has `choices`, or is answered with `labels`: not both.")
        return Labels(settings.labels)
    return ShortAnswers(settings.answer_type, choices)
