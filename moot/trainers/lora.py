"""The adapter that Moot trains, and whether an architecture can take it."""

import re
import warnings
from typing import Any

import torch
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict
from transformers import AutoConfig, AutoModelForCausalLM

from moot.errors import InputError


def lora_config(rank: int, model: Any) -> Any:
    return LoraConfig(
        r=rank,
        lora_alpha=2 * rank,
        target_modules="all-linear",
        exclude_modules="|".join(rf"{re.escape(name)}(\..*)?" for name in unused_by_text(model))
        or None,
        task_type="CAUSAL_LM",
    )


def unused_by_text(model: Any) -> list[str]:
    """The parts outside a multimodal model's language model, such as a vision tower's.

    Text gives them no gradient, and processes that train together would wait for one.
    """
    if model.config.get_text_config() is model.config:
        return []
    parts = (model.get_decoder(), model.get_input_embeddings(), model.get_output_embeddings())
    used = {layer for part in parts for layer in part.modules()}
    unused = [name for name, layer in model.named_modules() if used.isdisjoint(layer.modules())]
    return [name for name in unused if name.rpartition(".")[0] not in unused]


def check_adapter(source: str) -> None:
    """Make an adapter, save it and load it again, on a model that has shapes and no weights."""
    try:
        config = AutoConfig.from_pretrained(source, trust_remote_code=False)
        with torch.device("meta"):
            model = AutoModelForCausalLM.from_config(config, trust_remote_code=False)
    except (OSError, ValueError):
        return  # The weights may be only where the fit runs, which reports it if they are not.
    try:
        with warnings.catch_warnings(action="ignore"):  # The fit gives those that matter.
            adapted = get_peft_model(model, lora_config(1, model))
            saved = get_peft_model_state_dict(adapted, save_embedding_layers=False)
            lost = set_peft_model_state_dict(adapted, saved).unexpected_keys
    except ValueError as error:
        raise _refusal(source, str(error)) from None
    if lost:
        raise _refusal(source, f"PEFT would save {lost[0]}, and then find no place for it.")


def _refusal(source: str, reason: str) -> InputError:
    return InputError(
        f"An adapter for {source} cannot be trained and served. Use another model, or CMAD's "
        f"--learner full or library, or MLC's --no-adapters. {reason}"
    )
