"""Fine-tuning a language model on prompts and completions, with TRL and PEFT."""

import gc
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel

from moot.errors import TrainingError, require
from moot.models import Model
from moot.models.embedded.chat import unload
from moot.models.embedded.jobs import Weights
from moot.settings.training import TrainingSettings


@dataclass(frozen=True)
class Example:
    """Messages in OpenAI's form, and the reply to learn. The loss is on the reply alone."""

    prompt: list[dict[str, Any]]
    completion: str


class Fit(BaseModel):
    examples: int
    too_long: int
    losses: list[float]
    """The training loss at each step."""
    held_out_loss: tuple[float, float] | None = None
    """Before and after."""


def fine_tune(
    base: Model,
    examples: Sequence[Example],
    folder: Path,
    settings: TrainingSettings,
    *,
    full: bool = False,
    held_out: Sequence[Example] = (),
) -> Fit:
    """Train a fresh copy of a model, and save its adapter (or all its weights) in `folder`.

    This blocks. Embedded models are unloaded first, to make room.
    """
    require("train", "trl", "peft", "datasets")
    import torch
    from peft import LoraConfig
    from transformers import PrinterCallback, set_seed
    from trl import SFTConfig, SFTTrainer

    from moot.models.embedded.loading import best_device, fastest_dtype, load

    unload()
    device = best_device()
    bf16 = fastest_dtype(device) == torch.bfloat16
    weights = Weights(
        base.weights or base.name,
        # Small updates to all weights vanish in 16 bits, and float16 gradients underflow.
        "bfloat16" if bf16 and not full else "float32",
        settings.load_in_4bit and not full,
        base.settings.chat_template,
    )
    model, tokenizer = load(weights)
    training, checking = (_dataset(part, tokenizer, settings) for part in (examples, held_out))
    if not len(training):
        raise TrainingError(
            f"All {len(examples)} examples are longer than {settings.max_length} tokens. "
            "Raise --max-length."
        )
    rank = settings.lora_rank
    lora = LoraConfig(
        r=rank, lora_alpha=2 * rank, target_modules="all-linear", task_type="CAUSAL_LM"
    )
    set_seed(settings.seed % 2**32)  # The adapter is drawn before the trainer seeds itself.
    with TemporaryDirectory() as scratch:
        config = SFTConfig(
            output_dir=scratch,
            num_train_epochs=settings.epochs,
            learning_rate=settings.learning_rate or (2e-5 if full else 2e-4),
            per_device_train_batch_size=1,
            per_device_eval_batch_size=1,
            gradient_accumulation_steps=settings.batch_size,
            max_length=None,  # TRL would cut long examples, or drop them, without a word.
            bf16=bf16 and device == "cuda",
            gradient_checkpointing=device == "cuda",
            use_cpu=device == "cpu",
            dataloader_pin_memory=False,
            seed=settings.seed % 2**32,
            logging_steps=1,
            logging_nan_inf_filter=False,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        trainer = SFTTrainer(
            model,
            config,
            train_dataset=training,
            eval_dataset=checking if len(checking) else None,
            processing_class=tokenizer,
            peft_config=None if full else lora,
            callbacks=[_watcher(settings.progress)],
        )
        trainer.remove_callback(PrinterCallback)
        before = trainer.evaluate()["eval_loss"] if len(checking) else None
        trainer.train()
        losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
        after = trainer.evaluate()["eval_loss"] if len(checking) else None
    # Not `trainer.save_model`, which also pickles its arguments.
    trainer.model.save_pretrained(folder)
    if full:
        tokenizer.save_pretrained(folder)
    (folder / "README.md").unlink(missing_ok=True)
    del trainer, model
    gc.collect()
    torch.cuda.empty_cache()
    return Fit(
        examples=len(training),
        too_long=len(examples) - len(training),
        losses=losses,
        held_out_loss=None if before is None or after is None else (before, after),
    )


def _dataset(examples: Sequence[Example], tokenizer: Any, settings: TrainingSettings) -> Any:
    import datasets

    datasets.disable_progress_bars()
    rows = []
    for example in examples:
        completion = [{"role": "assistant", "content": example.completion}]
        tokens = tokenizer.apply_chat_template(example.prompt + completion, return_dict=False)
        if len(tokens) <= settings.max_length:
            rows.append({"prompt": example.prompt, "completion": completion})
    return datasets.Dataset.from_list(rows)


def _watcher(progress: bool) -> Any:
    from rich.console import Console
    from transformers import TrainerCallback

    console = Console(stderr=True, quiet=not progress, highlight=False)

    class Watcher(TrainerCallback):  # type: ignore[misc]
        def on_log(self, args: Any, state: Any, control: Any, logs: Any, **_: Any) -> None:
            if "loss" not in logs:
                return
            if not math.isfinite(logs["loss"] + logs.get("grad_norm", 0)):
                raise TrainingError(
                    f"The fine-tuning loss is not finite at step {state.global_step}. What was "
                    "learned before is kept. Lower --learning-rate."
                )
            if state.global_step % max(1, state.max_steps // 10) == 0:
                step = f"{state.global_step}/{state.max_steps}"
                console.print(f"Fine-tuning: step {step}, loss {logs['loss']:.3f}")

    return Watcher()
