import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from tests.support import TINY


def small_model(folder, family="llama", **options):
    """Saves a model of two random layers, with a real tokenizer."""
    tokenizer = AutoTokenizer.from_pretrained(TINY.removeprefix("local:"))
    config = AutoConfig.for_model(
        family,
        vocab_size=len(tokenizer),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=0.5,
        bos_token_id=1,
        eos_token_id=2,
        **options,
    )
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(config).eval()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model
