"""The training baseline: Seq2SeqTrainer and peft, with the recipe's settings, in bf16."""

import json
import sys
import tempfile
import time
from itertools import pairwise
from typing import Any

import peft
import transformers
from torch import Tensor, nn

from lowres.pretrained.model_loader import ModelLoader
from lowres.run.run import Run
from lowres.utils import hardware


def main(run_directory: str, update_count: str) -> None:
    """Train for `update_count` updates, and print the target tokens and seconds of each."""
    run = Run(run_directory)
    direction = run.directions[0]
    settings = run.recipe.adapted
    base_directory = ModelLoader(run.layout.data.directory, run.recipe, direction).base_directory
    tokenizer = transformers.AutoTokenizer.from_pretrained(base_directory)
    lora_config = peft.LoraConfig(
        task_type="SEQ_2_SEQ_LM",
        r=settings.lora.rank,
        lora_alpha=settings.lora.alpha,
        lora_dropout=settings.lora.dropout,
        target_modules="all-linear",
    )
    base_model = transformers.AutoModelForSeq2SeqLM.from_pretrained(base_directory)
    model = peft.get_peft_model(base_model, lora_config)
    prompt = f"translate {direction.source.name} to {direction.target.name}: "
    sources = run.read_text("train", direction.source)
    targets = run.read_text("train", direction.target)
    examples = [
        tokenizer(prompt + source, text_target=target)
        for source, target in zip(sources, targets, strict=True)
    ]
    batch_token_counts: list[int] = []
    # After each update: the cumulative token count and the time.
    measurements: list[tuple[int, float]] = []

    class TokenCountingTrainer(transformers.Seq2SeqTrainer):
        def training_step(
            self, model: nn.Module, inputs: dict[str, Tensor], *args: Any, **kwargs: Any
        ) -> Tensor:
            batch_token_counts.append(int((inputs["labels"] >= 0).sum()))
            return super().training_step(model, inputs, *args, **kwargs)

    class TimingCallback(transformers.TrainerCallback):
        def on_step_end(self, *_args: object, **_kwargs: object) -> None:
            measurements.append((sum(batch_token_counts), time.perf_counter()))

    with tempfile.TemporaryDirectory() as temporary_directory:
        arguments = transformers.Seq2SeqTrainingArguments(
            temporary_directory,
            per_device_train_batch_size=settings.batch_size,
            gradient_accumulation_steps=settings.accumulation,
            max_steps=int(update_count) + 1,
            bf16=hardware.detect_precision() == "bf16",
            use_cpu=not hardware.has_gpu(),
            save_strategy="no",
            report_to="none",
        )
        collator = transformers.DataCollatorForSeq2Seq(tokenizer, model)
        callbacks: list[transformers.TrainerCallback] = [TimingCallback()]
        TokenCountingTrainer(model, arguments, collator, examples, callbacks=callbacks).train()
    steps = [
        (end_tokens - start_tokens, end_time - start_time)
        for (start_tokens, start_time), (end_tokens, end_time) in pairwise(measurements)
    ]
    print(f"steps: {json.dumps(steps)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
