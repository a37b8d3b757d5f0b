"""One supervised fit with TRL and PEFT, in this process or as one of several under Accelerate."""

import math
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import datasets
import torch
from rich.console import Console
from transformers import PrinterCallback, TrainerCallback, set_seed
from trl import SFTConfig, SFTTrainer

from moot.errors import MootError, TrainingError
from moot.models.embedded.jobs import Weights
from moot.models.embedded.loading import best_device, fastest_dtype, for_template, load, release
from moot.trainers.fit_records import Example, Fit, FitJob
from moot.trainers.lora import lora_config, unused_by_text


def run(job: FitJob) -> Fit:
    try:
        return _fit(job)
    finally:
        release()


def _fit(job: FitJob) -> Fit:
    settings, device = job.settings, best_device()
    bf16 = fastest_dtype(device) == torch.bfloat16
    # Small updates to all weights vanish in 16 bits, and float16 gradients underflow.
    dtype = "bfloat16" if bf16 and not job.full else "float32"
    in_4bit = settings.load_in_4bit and not job.full
    model, tokenizer = load(Weights(job.source, dtype, in_4bit, job.chat_template))
    if in_4bit:  # On a CPU, evaluating would repack the weights for a kernel with no gradient.
        for layer in model.modules():
            layer.support_avx512bf16_for_cpu = False
    for name in unused_by_text(model):
        model.get_submodule(name).requires_grad_(False)
    training = _dataset(job.examples, tokenizer, settings.max_length)
    held_out = _dataset(job.held_out, tokenizer, settings.max_length)
    if not training:
        raise TrainingError(
            f"All {len(job.examples)} examples are longer than {settings.max_length} tokens. "
            "Raise --max-length."
        )
    seed = settings.seed % 2**32
    set_seed(seed)  # The adapter is drawn before the trainer seeds itself.
    with TemporaryDirectory() as scratch:
        config = SFTConfig(
            output_dir=scratch,
            num_train_epochs=settings.epochs,
            learning_rate=settings.learning_rate or (2e-5 if job.full else 2e-4),
            per_device_train_batch_size=1,
            per_device_eval_batch_size=1,
            gradient_accumulation_steps=math.ceil(settings.batch_size / settings.processes),
            max_length=None,  # TRL would cut long examples, or drop them, without a word.
            completion_only_loss=True,
            bf16=bf16 and device == "cuda",
            activation_checkpointing=device == "cuda",
            use_cpu=device == "cpu",
            ddp_find_unused_parameters=False,
            dataloader_pin_memory=False,
            seed=seed,
            logging_steps=1,
            logging_nan_inf_filter=False,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        if settings.processes == 1:
            config._n_gpu = min(config.n_gpu, 1)  # Or several GPUs would mean DataParallel.
        trainer = _Trainer(
            model,
            config,
            train_dataset=training,
            eval_dataset=held_out or None,
            processing_class=tokenizer,
            peft_config=None if job.full else lora_config(settings.lora_rank, model),
            callbacks=[_Watcher(settings.progress)],
        )
        trainer.remove_callback(PrinterCallback)
        before = trainer.evaluate()["eval_loss"] if held_out else 0
        trainer.train()
        losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
        after = trainer.evaluate()["eval_loss"] if held_out else 0
    if trainer.is_world_process_zero():
        trainer.model.save_pretrained(settings.out)  # `save_model` would pickle its arguments.
        if job.full:
            tokenizer.save_pretrained(settings.out)
        (settings.out / "README.md").unlink(missing_ok=True)
    return Fit(
        examples=len(training),
        too_long=len(job.examples) - len(training),
        losses=losses,
        held_out_loss=(before, after) if held_out else None,
    )


def _dataset(examples: Sequence[Example], tokenizer: Any, max_length: int) -> Any:
    datasets.disable_progress_bars()
    rows = (_tokenised(example, tokenizer) for example in examples)
    return datasets.Dataset.from_list([row for row in rows if len(row["input_ids"]) <= max_length])


def _tokenised(example: Example, tokenizer: Any) -> dict[str, list[int]]:
    """Tokenise an example here, since TRL would end even an unfinished completion."""
    prompt = for_template(example.prompt, tokenizer)
    asked = tokenizer.apply_chat_template(prompt, add_generation_prompt=True, return_dict=False)
    whole = tokenizer.apply_chat_template(
        [*prompt, {"role": "assistant", "content": example.completion}],
        continue_final_message=example.unfinished,
        return_dict=False,
    )
    # A template may open a reply that is to be written otherwise than one that is there.
    pairs = enumerate(zip(asked, whole, strict=False))
    start = next((n for n, (ours, theirs) in pairs if ours != theirs), min(len(asked), len(whole)))
    return {"input_ids": whole, "completion_mask": [0] * start + [1] * (len(whole) - start)}


class _Trainer(SFTTrainer):  # type: ignore[misc]
    def _send_telemetry(self) -> None:
        """Do nothing. TRL would report each fit, and its switch is for the whole process."""


class _Watcher(TrainerCallback):  # type: ignore[misc]
    def __init__(self, progress: bool) -> None:
        self._console = Console(stderr=True, quiet=not progress, highlight=False)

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
            self._console.print(f"Fine-tuning: step {step}, loss {logs['loss']:.3f}")


def _as_one_of_several(scratch: Path) -> None:
    try:
        fit = run(FitJob.model_validate_json((scratch / "job").read_bytes()))
    except MootError as error:
        (scratch / "fault").write_text(str(error), encoding="utf-8")
        raise
    if os.environ["RANK"] == "0":
        (scratch / "fit").write_text(fit.model_dump_json(), encoding="utf-8")
    torch.distributed.destroy_process_group()  # Raises if the processes never joined up.


if __name__ == "__main__":
    _as_one_of_several(Path(sys.argv[1]))
