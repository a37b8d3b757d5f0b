"""A graph's context: the settings that one request may change."""

from typing import Any, Literal

from pydantic import ConfigDict, Field, create_model
from pydantic.fields import FieldInfo

from moot.errors import InputError
from moot.runtime.resources import Resources
from moot.settings import MethodSettings
from moot.settings.base import OneOrMore


def context_schema(resources: Resources, part: type[MethodSettings]) -> type[MethodSettings]:
    """The method's settings, defaulting to those that the graph was built with."""
    fields: dict[str, Any] = {}
    for name, value in resources.settings.for_method(part).given().items():
        field = part.model_fields[name]
        fields[name] = (field.annotation, FieldInfo.merge_field_infos(field, default=value))
    bound: Any = Literal[tuple(resources.models)]
    fields["model"] = (
        OneOrMore[bound],
        Field(
            [model.name for model in resources.agents],
            min_length=1,
            description="The agents' models, from among those that the graph was built with.",
        ),
    )
    # Descriptions are inherited. To look for more, pydantic would parse this file's source, and
    # on Python 3.11 that crashes when two threads do it at once.
    config = ConfigDict(use_attribute_docstrings=False)
    return create_model(
        "Context", __base__=part, __config__=config, __doc__="Debate settings.", **fields
    )


def settings_in_force(
    resources: Resources, part: type[MethodSettings], context: Any
) -> dict[str, Any]:
    """The settings that were given, at build time or by the request. Others keep their default."""
    values = resources.settings.for_method(part).given()
    values["model"] = [model.name for model in resources.agents]
    if isinstance(context, MethodSettings):  # Any other context is a parent graph's.
        values |= context.given()
    agents = values.get("agents", MethodSettings.model_fields["agents"].default)
    if len(values["model"]) > agents and "agents" in values:
        raise InputError(
            f"There are more models than agents. Set agents to {len(values['model'])}."
        )
    values["agents"] = max(agents, len(values["model"]))
    return values
