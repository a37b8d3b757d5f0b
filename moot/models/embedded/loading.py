"""Loading a model on the best device, freeing its memory, and fitting messages to its template."""

import gc
import os
from contextlib import suppress
from typing import Any

import torch
import transformers
from jinja2 import TemplateError

from moot.errors import ModelSetupError, require
from moot.models.embedded.jobs import Weights

Message = dict[str, Any]


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def fastest_dtype(device: str) -> torch.dtype:
    if device == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    if device == "mps":
        return torch.float16
    # Without these instructions bfloat16 is emulated, and slower than float32.
    features = torch.cpu.get_capabilities()
    native = any(features.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
    return torch.bfloat16 if native else torch.float32


def dtype_of(weights: Weights) -> torch.dtype:
    """Return the dtype that a model computes in. int8 applies later, to linear layers alone."""
    if weights.dtype in (None, "int8"):
        return fastest_dtype(best_device())
    dtype: torch.dtype = getattr(torch, str(weights.dtype))
    return dtype


def load(weights: Weights, to_pack: bool = False) -> tuple[Any, Any]:
    """A model and its tokenizer, read from safetensors only.

    With `to_pack`, weights on a CPU keep the dtype they were saved in, until `linears.speed_up`.
    """
    device, dtype = best_device(), dtype_of(weights)
    # When several processes train, each has a GPU of its own.
    place = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if device == "cuda" else device
    options: dict[str, Any] = {"dtype": dtype, "device_map": place, "use_safetensors": True}
    if weights.load_in_4bit:
        require("gpu", "bitsandbytes")
        options["quantization_config"] = transformers.BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
        )
    elif to_pack and device == "cpu":
        options["dtype"] = "auto"
    if not os.environ.get("TRANSFORMERS_VERBOSITY"):
        # Only the bar that counts tensors, which would tear a live display. Downloads keep theirs.
        transformers.utils.logging.set_tqdm_hook(
            lambda bar, args, kwargs: bar(*args, **{**kwargs, "disable": True})
        )
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            weights.source, trust_remote_code=False
        )
        model = transformers.AutoModelForCausalLM.from_pretrained(
            weights.source, trust_remote_code=False, **options
        )
    except (OSError, ValueError) as error:
        raise ModelSetupError(
            f"Cannot load local:{weights.source}. Give a Hugging Face id or a folder that holds "
            f"safetensors weights. {str(error).strip().splitlines()[0]}"
        ) from None
    tokenizer.chat_template = weights.chat_template or tokenizer.chat_template
    if not tokenizer.chat_template:
        raise ModelSetupError(
            f"{weights.source} has no chat template. Use an instruction-tuned model, or give "
            "this one a chat_template in a [models.NAME] table."
        )
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    tokenizer.clean_up_tokenization_spaces = False  # It would change a reply's spacing.
    return model, tokenizer


def is_out_of_memory(error: Exception) -> bool:
    """Whether a device ran out of memory. Some backends raise only a plain RuntimeError."""
    return isinstance(error, RuntimeError) and "out of memory" in str(error)


def release() -> None:
    """Free the GPU memory that torch has cached, so that other processes can use it."""
    gc.collect()
    torch.cuda.empty_cache()


def for_template(messages: list[Message], tokenizer: Any) -> list[Message]:
    """Merge the system message into the first user message, if the template has no system role."""
    first, *rest = messages
    if first["role"] != "system" or _has_system_role(tokenizer):
        return messages
    if not rest or rest[0]["role"] != "user":
        return [{**first, "role": "user"}, *rest]
    return [{**rest[0], "content": f"{first['content']}\n\n{rest[0]['content']}"}, *rest[1:]]


def _has_system_role(tokenizer: Any) -> bool:
    """Whether the chat template renders a system message. Some raise, and others drop it."""
    chat = [{"role": role, "content": f"<{role} text>"} for role in ("system", "user", "assistant")]
    with suppress(TemplateError):
        return chat[0]["content"] in tokenizer.apply_chat_template(chat, tokenize=False)
    return False
