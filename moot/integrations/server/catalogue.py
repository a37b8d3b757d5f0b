"""What is served: a built graph for each method or policy, all under one limit on calls."""

from moot.graphs import find_method, method_name
from moot.integrations.chat import Chat, warn_of_unused
from moot.integrations.server.private_calls import PrivateCaller, PrivateChat
from moot.runs.labels import arms_of, settings_of
from moot.settings import CompareSettings, ServeSettings, Settings


def chats_of(settings: ServeSettings) -> dict[str, Chat]:
    """By the name that a request gives as its `model`."""
    served = _served(settings)
    warn_of_unused(list(served.values()))
    caller = PrivateCaller(settings)
    chats: dict[str, Chat] = {
        name: PrivateChat(each, caller, is_capped=True) for name, each in served.items()
    }
    if list(chats) == ["policy"]:  # Beside other methods, `model` is theirs.
        chats["policy"].resources.refuse_other_models()
    return chats


def _served(settings: ServeSettings) -> dict[str, Settings]:
    alone = Settings.parse(settings.given(Settings))
    if not (settings.methods or settings.arms):
        find_method(alone.method)
        return {method_name(alone.method): alone}
    shared = settings.given(CompareSettings)
    if settings.policy:  # It is served beside the methods, which do not follow it.
        del shared["policy"], shared["method"]
    compared = CompareSettings.parse(shared)
    arms = {label: settings_of(changes, compared) for label, changes in arms_of(compared).items()}
    return {**arms, "policy": alone} if settings.policy else dict(arms)
