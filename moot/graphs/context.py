"""A graph's context: the settings that one request may change."""

from collections.abc import Collection, Mapping
from typing import Any, Literal

from pydantic import ConfigDict, Field, create_model
from pydantic.fields import FieldInfo

from moot.errors import InputError
from moot.graphs.method import Pin
from moot.runtime.budget import require_price
from moot.runtime.resources import Resources
from moot.settings import MethodSettings
from moot.settings.base import OneOrMore
from moot.settings.debate import PAPER, Vote


def context_schema(
    resources: Resources, part: type[MethodSettings], hidden: Collection[str]
) -> type[MethodSettings]:
    """The method's settings, defaulting to those that the graph was built with.

    The `hidden` ones are accepted, but left out of the JSON Schema that Studio shows.
    """

    def hide(schema: dict[str, Any]) -> None:
        schema["properties"] = {k: v for k, v in schema["properties"].items() if k not in hidden}

    built = resources.method_settings(part)
    bound: Any = Literal[tuple(resources.models)]
    choices = {
        "escalate": bound | None,
        "vote": Vote | Literal["own"] if built.vote == "own" else Vote,
    }
    fields: dict[str, Any] = {}
    for name in sorted(built.model_fields_set | choices.keys()):
        field = FieldInfo.merge_field_infos(part.model_fields[name], default=getattr(built, name))
        fields[name] = (choices.get(name, field.annotation), field)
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
    config = ConfigDict(use_attribute_docstrings=False, json_schema_extra=hide)
    return create_model(
        "Context", __base__=part, __config__=config, __doc__="Debate settings.", **fields
    )


def settings_in_force(
    resources: Resources, part: type[MethodSettings], pin: Pin, context: Any
) -> dict[str, Any]:
    """The settings that were given, at build time or by the request. Others keep their default."""
    values = resources.method_settings(part).given()
    values["model"] = [model.name for model in resources.agents]
    if isinstance(context, MethodSettings):  # Any other context is a parent graph's.
        values |= context.given()
    values = pinned(values, part, pin)

    models = [resources.models[name] for name in values["model"]]
    if values.get("vote") == "weighted" and not values.get("weights"):
        values["weights"] = resources.weights_of(models)
    if values.get("budget_cost"):
        escalation = [
            model for name, model in resources.models.items() if name == values.get("escalate")
        ]
        for model in (*models, *escalation):
            require_price(model)
    return values


def changed_by(context: Any) -> list[str]:
    """The settings that a request has other than those that the graph was built with."""
    if not isinstance(context, MethodSettings):
        return []
    fields = type(context).model_fields
    return [key for key, value in context.given().items() if value != fields[key].default]


def pinned(asked: Mapping[str, Any], part: type[MethodSettings], pin: Pin) -> dict[str, Any]:
    """The settings that were asked for, with the method's own, and checked against each other."""
    values = dict(asked)
    agents = values.get("agents", part.model_fields["agents"].default)
    for name, plural in (("model", "models"), ("strategy", "strategies")):
        count = len(values.get(name, ()))
        if count > agents and "agents" in asked:
            raise InputError(f"There are more {plural} than agents. Set agents to {count}.")
        values["agents"] = agents = max(agents, count)
    values |= part.model_construct(**values).paper_overrides(**PAPER)
    values |= pin(part.model_construct(**values))
    if values.get("labels") or values.get("vote") == "fields":  # They say how answers are read.
        values.pop("answer_type", None)
    if values.get("summarise"):  # All read the one summary.
        values["topology"] = "full"

    seats = {len(values["model"]), len(values.get("strategy", ())), values["agents"]}
    if values.get("weights") and len(values["weights"]) not in seats:
        raise InputError(f"Give `weights` one for each model: {len(values['model'])} in all.")
    if values.get("vote") == "all-rounds" and values.get("answer_type") == "open":
        raise InputError(
            "Open answers are grouped within a round, so all-rounds cannot count them."
        )
    if values.get("escalate") and (values.get("lead") or 0) > values["agents"]:
        raise InputError(
            f"{values['agents']} agents can never lead by {values['lead']}, so every question "
            "would be escalated. Lower `lead`."
        )
    return values
