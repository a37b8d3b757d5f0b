"""Which settings and templates each built-in method reads. A user's own may read any."""

import warnings
from collections.abc import Collection, Iterable

from moot.artifacts.policy import PLANNING
from moot.settings import Settings, is_own

DEBATES = ("cmad", "mlc", "debate", "dmad", "agora")
OWN_RULES = {
    "judged-debate": "the judge decides",
    "reconcile": "votes are weighted by confidence",
    "mixture": "the aggregator decides",
}
"""The debates that do not end in a majority, each with what it does instead."""
TEAMS = (*DEBATES, *OWN_RULES, "self-consistency", "self-contrast")
METHODS = (
    *(*DEBATES, *OWN_RULES),
    *("cot", "self-consistency", "step-back", "self-reflection", "self-contrast"),
)
STRATEGISTS = ("cmad", "self-contrast")
WHOLE_REPLIES = ("cmad", "mlc", "debate", "dmad")

SETTINGS: dict[str, Collection[str]] = {
    "agents": (*DEBATES, "reconcile", "mixture", "self-consistency"),
    "rounds": (*DEBATES, *OWN_RULES, "self-consistency"),
    **dict.fromkeys(("shuffle_peers", "topology"), (*WHOLE_REPLIES, "reconcile", "mixture")),
    "summarise": WHOLE_REPLIES,
    **dict.fromkeys(("lead", "adaptive", "quorum", "weights"), TEAMS),
    **dict.fromkeys(("generator", "fixed_strategies"), STRATEGISTS),
    **dict.fromkeys(("team", "candidates"), ("cmad", "mlc")),
    "vote": (*TEAMS, "self-reflection"),
    "history": (*DEBATES, "judged-debate"),
    "summariser": DEBATES,
    "samples": ("self-consistency",),
    "reflections": ("self-reflection",),
    "perspectives": ("self-contrast",),
    "aligner": (),
}
"""The settings that only some methods read."""

TEMPLATES: dict[str, Collection[str]] = {
    **dict.fromkeys(("strategies", "stock_strategies"), STRATEGISTS),
    "revise": DEBATES,
    **dict.fromkeys(("rebut", "ruling"), ("judged-debate",)),
    **dict.fromkeys(("reconcile", "confidence"), ("reconcile",)),
    "aggregate": ("mixture",),
    "roles": ("mlc",),
    "principles": ("step-back",),
    "feedback": ("self-reflection",),
    "contrast": ("self-contrast",),
    "refine": ("self-reflection", "self-contrast"),
}
"""The templates that only some methods send, whatever their settings."""


def ignored(settings: Settings, names: Iterable[str]) -> dict[str, str]:
    """Those of the named settings that will have no effect, each with why."""
    method, lead = settings.method, settings.lead
    is_built_in = method in METHODS
    counts_samples = (settings.samples or 0) if method == "self-consistency" else 0
    by_fields = settings.vote == "fields"
    restates = settings.output_schema and not by_fields
    judges = _is_open(settings) or settings.vote in ("judge", "synthesis") or restates
    aggregates = method == "mixture" and settings.vote == "majority"
    judges = judges or aggregates or method == "judged-debate"
    reasons = {
        "agents": counts_samples and "`samples` is set",
        "rounds": counts_samples and "`samples` is set",
        "answer_type": (by_fields or settings.labels)
        and settings.answer_type != "auto"
        and f"the answer is {'an object' if by_fields else 'a label'}",
        "labels": by_fields and "the answer is an object: put them in output_schema",
        "adaptive": lead and "`lead` is set",
        "quorum": (lead or not settings.adaptive) and "it goes with `adaptive`",
        "topology": _without_topology(settings),
        "summariser": is_built_in and not _summarises(settings) and "no round is summarised",
        "generator": (settings.strategy or settings.fixed_strategies)
        and "the strategies are fixed",
        "candidates": method == "cmad" and not settings.team and "cmad has no `team`",
        "weights": settings.vote not in ("weighted", "fields") and "the vote is not weighted",
        "tool_steps": not settings.tools and "there are no `tools`",
        "judge": is_built_in and not (judges or is_own(settings.vote)) and "nothing is judged",
        **dict.fromkeys(
            ("ray_workers", "ray_gpus"), not getattr(settings, "ray", None) and "`ray` is not set"
        ),
        "options": is_built_in and f"{method} has none",
    }
    for name, readers in SETTINGS.items() if is_built_in else ():
        if method not in readers and not is_own(settings.vote if name == "vote" else None):
            reasons[name] = f"{method} does not use it"
    if settings.vote in ("fields", "synthesis"):  # These change even a lone agent's reply.
        reasons.pop("vote", None)
    if is_built_in and method in OWN_RULES and settings.vote == "majority":
        reasons["vote"] = f"{OWN_RULES[method]}. For the majority, replay the run with that vote"
    if method == "judged-debate":
        reasons["history"] = settings.history == "summary" and "no round is summarised"
        for name in ("model", "strategy"):
            reasons[name] = getattr(settings, name)[2:] and "only the first two get a side"
    if is_built_in and method not in TEAMS:
        reasons["model"] = settings.model[1:] and f"{method} asks only the first"
        reasons["strategy"] = settings.strategy[1:] and f"{method} takes only the first"
    if settings.policy:
        reasons |= dict.fromkeys(PLANNING, "the policy decides it")
        reasons["vote"] = not by_fields and "the policy decides it"
        del reasons["samples"]  # It is also how many `moot tune` records, from the same config.
    for name in ("model", "strategy") if counts_samples else ():
        if len(getattr(settings, name)) > counts_samples:
            reasons[name] = f"only the first {counts_samples} get a sample"
    in_play = (name for name in sorted(names) if getattr(settings, name, None))
    return {name: str(reasons[name]) for name in in_play if reasons.get(name)}


def most_models(method: object) -> int | None:
    """How many of a team's models a method seats, if there is a limit."""
    if method == "judged-debate":
        return 2
    return 1 if method in METHODS and method not in TEAMS else None


def warnings_for(reasons: dict[str, str]) -> list[str]:
    return [f"The setting `{name}` is ignored, since {why}." for name, why in reasons.items()]


def warn_of_ignored(settings: Settings, names: Iterable[str]) -> None:
    for warning in warnings_for(ignored(settings, names)):
        warnings.warn(warning, stacklevel=1)


def unsent_templates(settings: Settings) -> set[str]:
    """The templates that a run under these settings never sends, and so may be edited."""
    unsent = {"tool_description", "tool_result", "actions", "progress", "proposal"}
    unsent |= {"chat", "chat_ending"}
    unsent |= {"labels"} if not settings.labels else set()
    unsent |= {"fields"} if settings.vote != "fields" else set()
    if settings.method not in METHODS or settings.plan or is_own(settings.vote):
        return unsent
    is_open = _is_open(settings)
    sent = {name: settings.method in methods for name, methods in TEMPLATES.items()} | {
        **dict.fromkeys(("group", "grade", "standalone"), is_open),
        "align": getattr(settings, "alignment", False),
        "consult": False,
        "fixed_strategies": settings.method == "dmad" or settings.fixed_strategies,
        "judge": settings.vote == "judge",
        "rejected": bool(settings.check or settings.labels or settings.vote == "fields"),
        "restate": not is_open and not settings.reader,
        "structure": settings.output_schema is not None and settings.vote != "fields",
        "synthesis": settings.vote == "synthesis",
        "summarise": _summarises(settings),
        "tools_spent": bool(settings.tools),
    }
    return unsent | {name for name, is_sent in sent.items() if not is_sent}


def _is_open(settings: Settings) -> bool:
    return settings.answer_type == "open" and not settings.labels and settings.vote != "fields"


def _summarises(settings: Settings) -> bool:
    by_preset = settings.method == "cmad" and settings.summary_by_preset()
    asked = settings.summarises and settings.method in DEBATES
    return bool(asked or by_preset or settings.method == "agora")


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
