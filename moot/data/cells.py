"""Read cells that hold more than plain text: choices, passages, conversations and images."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from os import PathLike
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from moot.data.rows import as_list, as_python, as_text, is_blank
from moot.errors import InputError
from moot.images import image_urls
from moot.records import IllustratedProblem, Problem


def flatten(fields: dict[str, Any]) -> dict[str, Any]:
    """Unpack a nested question, a chat and labelled choices into plain fields."""
    if (reply := _assistant_reply(fields.get("gold"))) is not None:
        fields = fields | {"gold": reply}
    question = as_python(fields.get("question"))
    if isinstance(question, Mapping) and "stem" in question:  # ARC and CommonsenseQA
        fields = {"choices": question.get("choices")} | fields | {"question": question["stem"]}
    elif isinstance(question, list) and question and all(map(_is_message, question)):
        fields = fields | _conversation(question, fields)
    if options := _labelled(_parsed(fields.get("choices"))):
        letters = dict(zip(options, ascii_uppercase, strict=False))
        golds = [letters.get(as_text(one), one) for one in as_list(fields.get("gold"))]
        fields = fields | {"choices": list(options.values()), "gold": golds}
    return fields


def choices_of(cell: Any) -> list[str]:
    """The choices in a list, or in text split at | or line breaks. Their letters are dropped."""
    cell = _parsed(cell)
    if is_blank(cell):
        return []
    items = re.split(r"[|\n]", cell.strip()) if isinstance(cell, str) else cell
    choices = [as_text(item) for item in as_list(items)]
    if not 2 <= len(choices) <= len(ascii_uppercase) or not all(choices):
        raise ValueError(
            f"expected 2 to 26 choices, none empty, but found {choices!r:.100}. "
            'Write them as ["red", "blue"] or as red | blue'
        )
    bare = [
        re.sub(rf"^(?:\(?{letter}(?:\)|[.:] )\s*)+(?=\S)", "", choice)
        for letter, choice in zip(ascii_uppercase, choices, strict=False)
    ]
    return bare if all(map(str.__ne__, bare, choices)) else choices


def documents_of(cells: list[Any] | None) -> list[str]:
    """The passages in each cell. One may be a title with its sentences, as HotpotQA's are."""
    passages: list[Any] = []
    for cell in cells or ():
        is_json_text = isinstance(cell, str) and cell.lstrip().startswith("{")
        value = cell if is_json_text else _parsed(cell)
        passages += _records(value) or as_list(value)
    return [text for passage in passages if (text := _passage_text(passage))]


def images_of(cell: Any) -> list[str]:
    """The image paths or URLs in a list, or in text split at | or line breaks."""
    texts = (str(one) if isinstance(one, PathLike) else as_text(one) for one in as_list(cell))
    return [name.strip() for text in texts for name in re.split(r"[|\n]", text) if name.strip()]


def with_images(problem: Problem, images: Sequence[str]) -> Problem:
    if not images:
        return problem
    plain = {field.name: getattr(problem, field.name) for field in fields(Problem)}
    return IllustratedProblem(**plain, shown_images=tuple(images))


def read_images(problem: Problem, folder: Path) -> Problem:
    if not isinstance(problem, IllustratedProblem):
        return problem
    try:
        return with_images(problem, image_urls(problem.shown_images, folder))
    except InputError as error:
        raise InputError(f"Question {problem.id}: {error}") from None


def _passage_text(passage: Any) -> str:
    passage = as_python(passage)
    if isinstance(passage, Mapping):  # Its flags and scores could give the answer away.
        passage = [part for part in passage.values() if not isinstance(part, int | float)]
    if isinstance(passage, list):
        return "\n".join(filter(None, map(_passage_text, passage)))
    return as_text(passage)


def _parsed(cell: Any) -> Any:
    """Parse a cell that holds a list or mapping as JSON or Python text. Others pass through."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError):
                if isinstance(value := parse(cell.strip()), list | dict):
                    return value
    return as_python(cell)


def _records(value: Any) -> list[dict[str, Any]]:
    """Turn a mapping of equally long lists, as the Hugging Face Hub writes, into records."""
    parts = list(map(as_python, value.values())) if isinstance(value, Mapping) else []
    if not all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return []
    return [dict(zip(value, record, strict=True)) for record in zip(*parts, strict=True)]


def _labelled(choices: Any) -> dict[str, Any]:
    """Map each choice's label to its text. Empty if the choices have no labels."""
    choices = _records(choices) or choices
    if isinstance(choices, Mapping):
        return {as_text(label): text for label, text in choices.items() if text is not None}
    if isinstance(choices, list) and all(isinstance(c, Mapping) and "text" in c for c in choices):
        labels = [as_text(choice.get("label")) for choice in choices]
        labels = labels if len({*labels} - {""}) == len(labels) else list(ascii_uppercase)
        return {label: choice["text"] for label, choice in zip(labels, choices, strict=False)}
    return {}


def _is_message(item: Any) -> bool:
    return isinstance(item, Mapping) and {"role", "content"} <= item.keys()


def _assistant_reply(cell: Any) -> str | None:
    """The text of an assistant's message, alone or at the end of a conversation."""
    messages = as_list(cell)
    if messages and all(map(_is_message, messages)) and messages[-1]["role"] == "assistant":
        return _content(messages[-1]["content"])
    return None


def _conversation(messages: list[Any], fields: Mapping[str, Any]) -> dict[str, Any]:
    """Split a chat: the last user message asks, earlier ones instruct, and a reply is the gold."""
    roles = [str(message["role"]) for message in messages]
    texts = [_content(message["content"]) for message in messages]
    asking = ("user",) if "user" in roles else set(roles) - {"assistant"} or roles
    last = max(n for n, role in enumerate(roles) if role in asking)
    earlier = [
        text if role in ("system", "developer") else f"{role.capitalize()}: {text}"
        for n, (role, text) in enumerate(zip(roles, texts, strict=True))
        if n < last or (n > last and role == "system")
    ]
    reply = texts[-1] if last < len(texts) - 1 and roles[-1] == "assistant" else None
    return {
        "question": texts[last],
        "instructions": "\n\n".join(filter(None, [as_text(fields.get("instructions")), *earlier])),
        "gold": fields.get("gold", reply),
    }


def _content(content: Any) -> str:
    parts = as_list(content)
    if any(isinstance(part, Mapping) and part.get("text") is None for part in parts):
        raise ValueError("a message holds something other than text, such as an image")
    return "\n".join(as_text(part["text"] if isinstance(part, Mapping) else part) for part in parts)
