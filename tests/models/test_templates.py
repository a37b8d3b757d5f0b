"""Chat templates that have no system role, in serving and in fine-tuning."""

import pytest

import moot
from moot.models import resolve
from moot.models.embedded.loading import for_template
from moot.settings import Settings, TrainingSettings
from moot.trainers.finetuning import Example, fine_tune
from tests.support.models import CHAT, byte_tokenizer

REFUSES = "{{ raise_exception('No system role') if messages[0].role == 'system' }}" + CHAT
IGNORES = CHAT.replace("in messages", "in messages if m.role != 'system'")
lacking = pytest.mark.parametrize("template", [REFUSES, IGNORES], ids=["refuses", "ignores"])


def chat(**said):
    return [{"role": role, "content": text} for role, text in said.items()]


def with_template(small, template):
    return {"model": "own", "models": {"own": {"model": small, "chat_template": template}}}


def test_a_system_message_stays_where_a_template_takes_it():
    messages = chat(system="Be brief.", user="Why?")
    assert for_template(messages, byte_tokenizer()) == messages


@lacking
def test_otherwise_it_opens_the_first_message(template):
    tokenizer = byte_tokenizer(template)
    folded = for_template(chat(system="Be brief.", user="Why?", assistant="So."), tokenizer)
    assert folded == chat(user="Be brief.\n\nWhy?", assistant="So.")
    greeting = for_template(chat(system="Be brief.", assistant="Hello."), tokenizer)
    assert greeting == chat(user="Be brief.", assistant="Hello.")


@lacking
def test_every_call_of_a_debate_reads_its_instructions(small, template):
    def tokens_read(instructions):
        messages = chat(system=instructions, user="What is 2 plus 2?")
        graph = moot.build("debate", rounds=1, max_tokens=1, **with_template(small, template))
        return graph.invoke({"messages": messages})["usage"]["input_tokens"]

    assert tokens_read("Be very brief.") - tokens_read("Be brief.") == 3 * len("very ")


@lacking
def test_fine_tuning_learns_from_the_prompt_that_is_served(small, template, tmp_path):
    def losses(prompt):
        model = resolve("own", Settings.parse(with_template(small, template)))
        settings = TrainingSettings(out=tmp_path, epochs=1, progress=False)
        return fine_tune(model, [Example(prompt, "So.")], tmp_path, settings).losses

    assert losses(chat(system="Be brief.", user="Why?")) == losses(chat(user="Be brief.\n\nWhy?"))
