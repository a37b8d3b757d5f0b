"""Telling a model's thinking from its reply."""

import re

_NAMES = "think thinking thought thoughts thought_process reasoning scratchpad inner_monologue"
TAGS = {
    f"<{case(name)}>": f"</{case(name)}>"
    for name in _NAMES.split()
    for case in (str.lower, str.upper, str.title)
} | {
    "[THINK]": "[/THINK]",
    "<seed:think>": "</seed:think>",
    "◁think▷": "◁/think▷",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|channel>thought": "<channel|>",
}
"""Each mark that opens thinking, and the one that closes it."""

_TAG = re.compile("|".join(map(re.escape, [*TAGS, *TAGS.values()])))
_CHANNEL = re.compile(r"(?:<\|start\|>assistant[^<]*|^\s*|(?<=\|>))<\|channel\|>(\w+)")
_CHANNEL_TEXT = re.compile(r"<\|message\|>(.*?)(?:<\|(?:end|return|call)\|>|$)", re.DOTALL)
# A server that skips special tokens leaves the channels' names run into the text.
_BARE_ANALYSIS = re.compile(r"\s*(?:assistant)?analysis[A-Z]")
_BARE_FINAL = "assistantfinal"


def without_thinking(text: str) -> str:
    """Drop thinking, also where it is never closed or the chat template opened it."""
    return _said_and_thought(_final_channel(text))[0].strip()


def thinking_in(text: str) -> str:
    """What `without_thinking` drops, less its marks."""
    parts = [*_other_channels(text), *_said_and_thought(_final_channel(text))[1]]
    return "\n\n".join(filter(None, map(str.strip, parts)))


def closes_unopened(text: str) -> bool:
    """Whether the text began inside thinking, which its chat template must have opened."""
    return _unopened_end(text) is not None


def has_marks(text: str) -> bool:
    """Whether the text shows where any thinking begins or ends."""
    return without_thinking(text) != text.strip()


def _said_and_thought(text: str) -> tuple[str, list[str]]:
    """Thinking opens a reply. A tag that comes after the reply has begun is part of it."""
    thought = []
    if closing := _unopened_end(text):
        thought, text = [text[: closing.start()]], text[closing.end() :]
    while (opening := _TAG.match(text := text.lstrip())) and opening[0] in TAGS:
        thinking, _, text = text[opening.end() :].partition(TAGS[opening[0]])
        thought.append(thinking)
    return text, thought


def _unopened_end(text: str) -> re.Match[str] | None:
    """A first tag that closes, unless it is quoted or stands as a word in a sentence."""
    if not (tag := _TAG.search(text)) or tag[0] in TAGS or text.count("```", 0, tag.start()) % 2:
        return None
    before, after = text[: tag.start()][-1:], text[tag.end() :][:1]
    is_mentioned = before in (" ", "`", '"', "'", "(") and after in tuple(" `\"').,")
    return None if is_mentioned else tag


def _final_channel(text: str) -> str:
    """gpt-oss writes on named channels, of which only `final` is its reply."""
    _, *channels = _CHANNEL.split(text)
    if channels:
        named = dict(zip(channels[::2], channels[1::2], strict=True))
        final = _CHANNEL_TEXT.search(named.get("final", ""))
        return final[1] if final else ""
    if re.search(rf"(?<![ `\"']){_BARE_FINAL}", text):
        return text.rpartition(_BARE_FINAL)[2]
    return "" if _BARE_ANALYSIS.match(text) else text


def _other_channels(text: str) -> list[str]:
    opening, *channels = _CHANNEL.split(text)
    if channels:
        named = zip(channels[::2], channels[1::2], strict=True)
        bodies = [f"<|message|>{opening}", *(body for name, body in named if name != "final")]
        return [found[1] for found in map(_CHANNEL_TEXT.search, bodies) if found]
    before = text.removesuffix(_final_channel(text)).removesuffix(_BARE_FINAL)
    return [before.partition("analysis")[2] if _BARE_ANALYSIS.match(before) else before]
