"""Seeing into replies: whose hidden state stands for each, and what a probe makes of it."""

from collections.abc import Sequence

from moot.errors import InputError
from moot.learned.probe import Probe
from moot.learned.trust import is_hub_id
from moot.models import Model, Reply, resolve
from moot.records import Turn
from moot.settings import Settings


class Sight:
    """With a probe, it gives each turn its `chance`. With `keep_vectors`, its `vectors`."""

    def __init__(self, settings: Settings, models: Sequence[Model], probe: Probe | None) -> None:
        self._probe, self._keeps_vectors = probe, settings.keep_vectors
        self._reader: Model | None = None
        """The model that reads the replies of those that cannot read their own."""
        if probe or self._keeps_vectors:
            reader = named_embedder(settings) or (probe and _reader_of(probe, settings, models))
            if reader and probe and reader.space not in probe.heads:
                raise InputError(_needs(probe))
            if reader:  # An agent's copy of it is loaded anyway.
                self._reader = next((one for one in models if one.space == reader.space), reader)

    def embedder_for(self, model: Model) -> Model | None:
        """The model whose hidden state stands for this one's replies, if any does."""
        if self._probe:
            reads_itself = model.space in self._probe.heads
            is_same = self._reader and self._reader.weights == model.weights
            if not (reads_itself or is_same or self._probe.reads_all):
                return None  # The probe has never seen such a model's replies.
        elif self._reader:
            reads_itself = model.space == self._reader.space
        else:
            reads_itself = self._keeps_vectors and model.space is not None
        return model if reads_itself else self._reader

    def mark(self, turn: Turn, reply: Reply, embedder: Model | None) -> None:
        """Put in a turn what was seen of its reply."""
        if not embedder or embedder.space not in reply.vectors:
            return
        vectors = {str(embedder.space): reply.vectors[str(embedder.space)]}
        turn.chance = self._probe.chance(vectors) if self._probe else None
        turn.vectors = vectors if self._keeps_vectors else {}


def named_embedder(settings: Settings) -> Model | None:
    """The language model that `embedder` names, if it names one."""
    if not settings.embedder_is_a_model:
        return None
    model = resolve(settings.embedder, settings)
    if model.space is None:
        raise InputError(f"The embedder {model.name} shows no hidden state. Use a local: model.")
    return model


def _reader_of(probe: Probe, settings: Settings, models: Sequence[Model]) -> Model | None:
    """The model that reads every reply for this probe: one of the user's, or else the Hub's."""
    if not probe.reads_all:
        return None
    tables = [
        name for name, table in settings.models.items() if str(table.model).startswith("local:")
    ]
    own = [*models, *(resolve(name, settings) for name in tables)]
    if found := next((model for model in own if model.space in probe.heads), None):
        return found
    if not (on_the_hub := list(filter(is_hub_id, probe.heads))):
        raise InputError(_needs(probe))
    return resolve(f"local:{on_the_hub[0]}", settings)


def _needs(probe: Probe) -> str:
    return (
        f"This was trained to read replies with the model {' or '.join(probe.heads):.200}. Give "
        "that one as `embedder`, written local:NAME or local:FOLDER."
    )
