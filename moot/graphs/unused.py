"""Which settings and templates a run does not use. A user's own method may use any."""

import warnings
from collections.abc import Iterable
from typing import Any

from moot.graphs.method import METHODS, Method, built_in
from moot.settings import MlcSettings, Settings, Tag, is_own, tagged

ALWAYS_SENT = {"solve", "problem", "ending", "answer", "no_answer", "shortened"}


def unread_settings(method: Method) -> set[str]:
    """The settings that only other methods, or a trainer, read."""
    return set(tagged(Tag.OPTIONAL)) - method.settings


def hidden_in_studio(settings: Settings) -> set[str]:
    """The settings that a graph built with these has no use for."""
    hidden = set(tagged(Tag.INTERNAL))
    if not settings.tools:
        hidden.add("tool_steps")
    if settings.policy:
        hidden.update(tagged(Tag.TUNED | Tag.VOTING))
    if method := built_in("self-consistency" if settings.policy else settings.method):
        hidden |= unread_settings(method)
        if method.most_models == 1 and not settings.review_below:  # One agent never disagrees.
            hidden.add("review_below")
    return hidden


def ignored(settings: Settings, names: Iterable[str]) -> dict[str, str]:
    """Those of the named settings that will have no effect, each with the reason."""
    by_fields = settings.vote == "fields"
    reasons: dict[str, Any] = {
        "answer_type": (by_fields or settings.labels)
        and settings.answer_type != "auto"
        and f"the answer is {'an object' if by_fields else 'a label'}",
        "labels": by_fields and "the answer is an object: put them in output_schema",
        "topology": _without_topology(settings),
        "generator": (settings.strategy or settings.fixed_strategies)
        and "the strategies are fixed",
        "weights": settings.vote not in ("weighted", "fields") and "the vote is not weighted",
        "tool_steps": not settings.tools and "there are no `tools`",
    }
    if not (settings.team or settings.policy or isinstance(settings, MlcSettings)):
        reasons["embedder"] = settings.embedder_is_a_model and "there is no `team` or `policy`"
    if not getattr(settings, "ray", None):
        reasons |= dict.fromkeys(("ray_workers", "ray_gpus"), "`ray` is not set")
    if method := built_in(settings.method):
        reasons |= _ignored_by(method, settings)
    if settings.policy:
        reasons |= dict.fromkeys(tagged(Tag.TUNED), "the policy decides it")
        reasons["vote"] = not by_fields and "the policy decides it"
        del reasons["samples"]  # It is also how many `moot tune` records, from the same config.
    in_play = sorted(set(names) - set(tagged(Tag.INTERNAL)))
    return {
        name: reasons[name] for name in in_play if reasons.get(name) and getattr(settings, name)
    }


def _ignored_by(method: Method, settings: Settings) -> dict[str, str]:
    reasons = {"options": f"{method.name} has none"}
    if not _summarises(settings):
        reasons["summariser"] = "no round is summarised"
    if not _needs_a_judge(method, settings):
        reasons["judge"] = "nothing is judged"
    if "roles" not in method.templates and not settings.team:
        reasons["candidates"] = f"{method.name} has no `team`"
    reasons |= dict.fromkeys(unread_settings(method), f"{method.name} does not use it")
    if is_own(settings.vote) or settings.vote in ("fields", "synthesis"):
        reasons.pop("vote", None)  # These change even a lone agent's reply.
    if method.rule and settings.vote == "majority":
        reasons["vote"] = f"{method.rule_in_words}. For the majority, replay the run with that vote"
    seats = method.most_models
    if settings.samples and "samples" in method.settings:
        reasons |= dict.fromkeys(("agents", "rounds"), "`samples` is set")
        seats = settings.samples
    for name in ("model", "strategy"):
        if seats and len(getattr(settings, name)) > seats:
            first = "the first" if seats == 1 else f"the first {seats}"
            reasons[name] = f"{method.name} seats only {first}"
    return reasons


def most_models(method: object) -> int | None:
    """How many of a team's models a method seats, if there is a limit."""
    return record.most_models if (record := built_in(method)) else None


def warnings_for(reasons: dict[str, str]) -> list[str]:
    return [f"The setting `{name}` is ignored, since {why}." for name, why in reasons.items()]


def warn_of_ignored(settings: Settings, names: Iterable[str]) -> None:
    for warning in warnings_for(ignored(settings, names)):
        warnings.warn(warning, stacklevel=1)


def unsent_templates(settings: Settings) -> set[str]:
    """The templates that a run under these settings never sends, and so may be edited."""
    sent: dict[str, Any] = {"labels": settings.labels, "fields": settings.vote == "fields"}
    sent |= dict.fromkeys(("tool_description", "tool_result", "actions", "progress", "proposal"))
    sent |= dict.fromkeys(("chat", "chat_ending"))
    method, is_open = built_in(settings.method), _is_open(settings)
    if method and not (settings.plan or is_own(settings.vote)):
        sent |= {n: n in method.templates for one in METHODS.values() for n in one.templates}
        sent |= dict.fromkeys(("group", "grade", "standalone"), is_open)
        sent |= {
            "align": getattr(settings, "alignment", False),
            "consult": False,
            "fixed_strategies": sent["fixed_strategies"] or settings.fixed_strategies,
            "judge": settings.vote == "judge",
            "rejected": settings.check or settings.labels or settings.vote == "fields",
            "restate": not is_open and not settings.reader,
            "structure": settings.output_schema is not None and settings.vote != "fields",
            "synthesis": settings.vote == "synthesis",
            "summarise": _summarises(settings),
            "tools_spent": settings.tools,
        }
    return {name for name, is_sent in sent.items() if not is_sent} - ALWAYS_SENT


def _is_open(settings: Settings) -> bool:
    return settings.answer_type == "open" and not settings.labels and settings.vote != "fields"


def _needs_a_judge(method: Method, settings: Settings) -> bool:
    rules = "ruling" in method.templates
    aggregates = "aggregate" in method.templates and settings.vote == "majority"
    restates = settings.output_schema and settings.vote != "fields"
    decides = settings.vote in ("judge", "synthesis") or is_own(settings.vote)
    return bool(rules or aggregates or restates or decides or _is_open(settings))


def _summarises(settings: Settings) -> bool:
    method = built_in(settings.method)
    if not (method and "summariser" in method.settings):
        return False
    return bool(method.pin(settings).get("summarise", settings.summarise))


def _without_topology(settings: Settings) -> str | None:
    if settings.topology == "full":
        return None
    if settings.plan:
        return "your plan says whom each agent hears"
    if _summarises(settings):
        return "every agent reads the one summary"
    agents = max(settings.agents, len(settings.model), len(settings.strategy))
    if settings.topology == "ring" and agents < 4:
        return "in a ring of fewer than four, everyone is a neighbour"
    return None
