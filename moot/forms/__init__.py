"""The forms that an answer can take: how each is asked for, read, grouped and graded.

Nothing here knows of LangGraph or of a model, so the live graph, replay and tuning all share it.
"""

from collections.abc import Sequence
from typing import Any

from moot.errors import InputError
from moot.forms.form import Form, Labels, OwnReader, Reader, ShortAnswers
from moot.forms.objects import Objects
from moot.forms.schema import OutputSchema
from moot.settings import MethodSettings

__all__ = ["Form", "OutputSchema", "Reader", "form_for"]


def form_for(
    settings: MethodSettings,
    choices: Sequence[str] = (),
    schema: Any = None,
    reader: Reader | None = None,
) -> Form:
    """The form that the settings ask for. `MethodSettings` holds no `schema` or `reader`."""
    form = _base_form(settings, choices, schema)
    if reader and form.is_open:
        raise InputError("An open answer is the whole reply, so leave out `reader` or answer_type.")
    return OwnReader(form, reader) if reader else form


def _base_form(settings: MethodSettings, choices: Sequence[str], schema: Any) -> Form:
    if settings.vote == "fields":
        if not (schema := schema or getattr(settings, "output_schema", None)):
            raise InputError("A vote on each field needs the fields. Give an `output_schema`.")
        return Objects(OutputSchema.of(schema))
    if settings.labels:
        if choices:
            raise InputError("A question has `choices`, or is answered with `labels`: not both.")
        return Labels(settings.labels)
    return ShortAnswers(settings.answer_type, choices)
