"""Knowing when a device's memory has run out, and giving back what is no longer used."""

import gc

import torch


def is_out_of_memory(error: Exception) -> bool:
    """Apple silicon, and some of CUDA's own libraries, raise a plain RuntimeError."""
    return isinstance(error, RuntimeError) and "out of memory" in str(error)


def release() -> None:
    """torch keeps freed memory for itself, where no other process can have it."""
    gc.collect()
    torch.cuda.empty_cache()
