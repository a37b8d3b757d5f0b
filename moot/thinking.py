"""Telling a model's thinking from its reply."""

import re


def without_thinking(text: str) -> str:
    """Drop `<think>` blocks, also one never closed or one that the chat template opened."""
    kept: list[str] = []
    thinking = False
    for part in re.split(r"(</?think(?:ing)?>)", text):
        if part in ("<think>", "<thinking>"):
            thinking = True
        elif part in ("</think>", "</thinking>"):
            kept, thinking = kept if thinking else [], False
        elif not thinking:
            kept.append(part)
    return "".join(kept).strip()
