"""A message of several parts, in each provider's format."""

import pytest
from langchain_core.messages import HumanMessage

import moot
from moot.errors import InputError
from moot.models.attachments import attachments_in
from moot.nodes.intake import read_task
from moot.testing import ScriptedModel

IMAGE = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}


@pytest.mark.parametrize(
    ("kind", "image"),
    [
        ("text", IMAGE),
        ("input_text", {"type": "input_image", "image_url": "data:image/png;base64,AAAA"}),
        ("text", {"type": "media", "mime_type": "image/png", "data": b"\0\0\0"}),
    ],
)
def test_texts_stay_apart_and_each_image_keeps_its_place(kind, image):
    before, after = ({"type": kind, "text": text} for text in ("Before:", "After:"))
    message = HumanMessage([before, image, after, image])
    task = read_task({"messages": [message, message]}, "auto")
    assert task["conversation"] == r'User: "Before:\n[attachment 1]\nAfter:\n[attachment 2]"'
    assert task["question"] == "Before:\n[attachment 3]\nAfter:\n[attachment 4]"
    assert attachments_in([message]) == [IMAGE, IMAGE]
    plain = HumanMessage([before, after])
    assert read_task({"messages": [plain]}, "auto")["question"] == "Before:\nAfter:"


def test_base64_needs_its_type():
    model = moot.as_model("cot", model=ScriptedModel("Hi."))
    with pytest.raises(InputError, match="mime_type"):
        model.invoke([HumanMessage([{"type": "image", "base64": "AAAA"}])])
