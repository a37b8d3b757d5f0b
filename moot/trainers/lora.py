"""The adapter that Moot trains, and whether an architecture can take it."""

import warnings
from typing import Any

import torch
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict
from transformers import AutoConfig, AutoModelForCausalLM

from moot.errors import InputError


def lora_config(rank: int) -> Any:
    return LoraConfig(
        r=rank, lora_alpha=2 * rank, target_modules="all-linear", task_type="CAUSAL_LM"
    )


def rehearse(source: str) -> None:
    """Make an adapter, save it and load it again, on a model that has shapes and no weights."""
    try:
        config = AutoConfig.from_pretrained(source, trust_remote_code=False)
        with torch.device("meta"):
            model = AutoModelForCausalLM.from_config(config, trust_remote_code=False)
    except (OSError, ValueError):
        return  # The weights may be only where the fit runs, which reports it if they are not.
    try:
        with warnings.catch_warnings(action="ignore"):  # The fit gives those that matter.
            adapted = get_peft_model(model, lora_config(1))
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
