"""Frozen sentence embeddings."""

import os
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from moot.errors import ModelSetupError, require

Vectors = NDArray[np.float32]

_lock = threading.Lock()  # A fast tokenizer cannot be used by two threads at once.


def embed(texts: Sequence[str], embedder: str) -> Vectors:
    """A unit vector for each text. The model is loaded once, on first use."""
    with _lock:
        model = _load(embedder)
        if not texts:
            return np.zeros((0, model.get_embedding_dimension()), np.float32)
        vectors = model.encode(list(texts), normalize_embeddings=True, show_progress_bar=False)
    return np.asarray(vectors, np.float32)


@cache
def _load(embedder: str) -> Any:
    require("train", "sentence_transformers")
    from sentence_transformers import SentenceTransformer

    try:
        return SentenceTransformer(embedder, model_kwargs={"use_safetensors": True})
    except (OSError, ValueError) as error:
        raise ModelSetupError(
            f"Cannot load the embedder {embedder}. Give a Hugging Face id or a folder that holds "
            f"safetensors weights. {str(error).strip().splitlines()[0]}"
        ) from None


def _forget_models() -> None:
    """Reset after a fork, which may have caught another thread holding the lock."""
    global _lock
    _lock = threading.Lock()
    _load.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_models)
