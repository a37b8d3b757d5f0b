"""The examples in the fine-tuning formats of OpenAI and of Bedrock's Nova."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from moot.files import write_lines
from moot.runs.chats import as_chat
from moot.trainers.finetuning import Example

NOVA_RESERVED = re.compile(
    r"(User|Bot|Assistant|System|Thought):|\[EOS\]|<(image|video)>", re.IGNORECASE
)
"""A Nova job fails if a text holds one of these, so its colon or its brackets are replaced."""
UNRESERVED = str.maketrans({":": " -", "[": "(", "]": ")", "<": "(", ">": ")"})


def export(examples: Sequence[Example], folder: Path) -> None:
    chats = [as_chat(each.prompt, each.completion) for each in examples]
    write_lines(folder / "openai.jsonl", chats)
    write_lines(folder / "nova.jsonl", (_nova(chat["messages"]) for chat in chats))


def _nova(chat: list[dict[str, Any]]) -> dict[str, Any]:
    def blocks(turn: dict[str, Any]) -> list[dict[str, str]]:
        return [
            {"text": NOVA_RESERVED.sub(lambda word: word[0].translate(UNRESERVED), turn["content"])}
        ]

    system = [block for turn in chat if turn["role"] == "system" for block in blocks(turn)]
    return {
        "schemaVersion": "bedrock-conversation-2024",
        **({"system": system} if system else {}),
        "messages": [
            {"role": turn["role"], "content": blocks(turn)}
            for turn in chat
            if turn["role"] != "system"
        ],
    }
