"""What training leaves alone: a vision tower, a GPU's memory, the network and Nova's own words."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoConfig, AutoModelForCausalLM

from moot.files import read_lines
from moot.learned.cmad import diversity as index
from moot.learned.cmad.diversity import select_diverse
from moot.models import resolve
from moot.models.embedded import chat
from moot.settings import Settings, TrainingSettings
from moot.trainers import finetuning
from moot.trainers.cmad.examples import write_exports
from moot.trainers.finetuning import Example, check_adapters, fine_tune
from tests.support.models import DECODER, SMALL, byte_tokenizer

LESSONS = [Example([{"role": "user", "content": f"Plan for {n}."}], "Sing.") for n in range(4)]


def fit(name, folder, full=False, **settings):
    settings = TrainingSettings(out=folder, epochs=1, batch_size=2, progress=False, **settings)
    return fine_tune(resolve(name, Settings()), LESSONS, folder, settings, full=full)


@pytest.fixture(scope="module")
def seeing(tmp_path_factory):
    """A Gemma 3 with a vision tower."""
    folder, tokenizer = tmp_path_factory.mktemp("seeing"), byte_tokenizer()
    text = {**SMALL, **DECODER, "head_dim": 8, "vocab_size": len(tokenizer)}
    vision = {**SMALL, "image_size": 28, "patch_size": 14}
    parts = {"text_config": text, "vision_config": vision, "mm_tokens_per_image": 4}
    AutoModelForCausalLM.from_config(AutoConfig.for_model("gemma3", **parts)).save_pretrained(
        folder
    )
    tokenizer.save_pretrained(folder)
    return f"local:{folder}"


def test_only_the_language_model_is_adapted_and_the_adapter_is_served(seeing, tmp_path):
    model = resolve(seeing, Settings())
    check_adapters([model])
    fit(seeing, tmp_path)
    names = load_file(tmp_path / "adapter_model.safetensors")
    assert names and all("language_model" in name for name in names)
    adapted = model.with_adapter(tmp_path, "adapted").chat.model_copy(update={"max_tokens": 1})
    assert adapted.invoke("Plan.").usage_metadata["output_tokens"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("full", [False, True])
def test_two_processes_train_a_model_with_a_vision_tower(seeing, tmp_path, full):
    assert len(fit(seeing, tmp_path, full, processes=2).losses) == 2


def test_the_gpus_memory_is_released_before_other_processes_start(small, tmp_path, monkeypatch):
    resolve(small, Settings()).chat.model_copy(update={"max_tokens": 1}).invoke("Load.")
    order = []
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: order.append(len(chat._workers)))
    monkeypatch.setattr(finetuning, "_launch", lambda job: order.append("launched"))
    fit(small, tmp_path, processes=2)
    assert order == [0, "launched"]


def test_a_fit_sends_no_telemetry(small, tmp_path, monkeypatch):
    sent = []
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setattr("trl.trainer.base_trainer.send_telemetry", lambda *_, **__: sent.append(1))
    assert (fit(small, tmp_path).examples, sent) == (4, [])


@pytest.mark.skipif(not index.USE_FAISS, reason="Moot loads no FAISS here")
@pytest.mark.parametrize(("count", "built"), [(1024, 0), (1025, 1)])
def test_a_gpu_index_is_built_only_if_it_will_be_searched(monkeypatch, count, built):
    moved = []
    monkeypatch.setattr("faiss.get_num_gpus", lambda: 1)
    monkeypatch.setattr("faiss.index_cpu_to_all_gpus", lambda one, ngpu: moved.append(one) or one)
    vectors = np.eye(3, dtype=np.float32)[np.arange(count) % 3]
    assert (select_diverse(vectors, 1.2), len(moved)) == ([0, 1, 2], built)


def test_novas_file_holds_none_of_its_reserved_words(tmp_path):
    asked = [{"role": "user", "content": "User: see <image> and <video>."}]
    write_exports([Example(asked, "Thought: done. [EOS]")], tmp_path)
    (chat,) = read_lines(tmp_path / "nova.jsonl")
    texts = [turn["content"][0]["text"] for turn in chat["messages"]]
    assert texts == ["User - see (image) and (video).", "Thought - done. (EOS)"]
