"""The trainer's interface to a pretrained model: the engine, validation and final scoring.

Validation uses the model as it is deployed: the base model with the trained weights merged in.
"""

import tempfile
from pathlib import Path

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from lowres.languages import ENGLISH, Direction
from lowres.pretrained.dataset import Example
from lowres.pretrained.engine import HFEngine
from lowres.pretrained.llm.likelihood import compute_bits_per_byte, compute_total_nll
from lowres.pretrained.llm.pipeline import LLMPipeline, get_default_shot_count
from lowres.pretrained.llm.prompts import PromptTemplate
from lowres.pretrained.precision import prepare_for_inference
from lowres.pretrained.seq2seq.ct2_conversion import can_convert, write_ctranslate2
from lowres.pretrained.seq2seq.loading import load_seq2seq_tokenizer
from lowres.pretrained.seq2seq.pipeline import Seq2SeqPipeline
from lowres.pretrained.tokenizer_io import load_tokenizer
from lowres.pretrained.validation_sample import sample_validation_pairs
from lowres.run.layout import JobLayout
from lowres.run.records import BitsPerByte, DecodingResult, ModelResult
from lowres.run.run import Run
from lowres.training.distributed import DistributedContext
from lowres.training.jobs import TrainingJob
from lowres.training.validation import Scores, Validator, average_scores
from lowres.utils.files import atomic_write


class PretrainedTrainingModule(HFEngine):
    """Implements `lowres.training.trainer.TrainingModule` for `job` of `run`."""

    def __init__(self, run: Run, job: TrainingJob, distributed: DistributedContext) -> None:
        super().__init__(job, run.recipe, run.layout.data.directory, distributed)
        self._run = run
        self._layout = run.layout.get_job(job.name)
        self._valid_lines = sample_validation_pairs(
            run.layout.data, run.language, run.recipe.adapted.valid_pairs
        )

    def validate(self) -> Scores:
        """Return a translator's greedy BLEU and chrF, or a language model's validation loss."""
        model = self.loader.load_merged_model(self.job, self.get_trained_weights())
        if self.recipe.adapts_language_model:
            return self._compute_validation_loss(model)
        validator = self._build_validator(self.job.directions[0])
        with tempfile.TemporaryDirectory() as temporary_directory:
            ct2_model_directory = JobLayout(Path(temporary_directory)).ct2_model
            return validator.evaluate_greedy(self._build_pipeline(model, ct2_model_directory))

    def finalize_model(self) -> ModelResult:
        """Write the best checkpoint's adapter and CTranslate2 model, and return its scores."""
        model = self._merge_best_checkpoint()
        trained_count = sum(weight.numel() for weight in self.trainable_parameters.values())
        result = ModelResult(
            parameter_count=self.parameter_count,
            trained_parameter_count=trained_count if self.num_updates else 0,
            peak_gigabytes=round(self.peak_bytes / 1e9, 2),
            adaptation_method=self.job.phase.weights,
            base_model=self.loader.metadata.base_model,
            valid_pair_count=len(self._valid_lines[ENGLISH]),
        )
        if not self.recipe.adapts_language_model:
            validator = self._build_validator(self.job.directions[0])
            pipeline = self._build_pipeline(model, self._layout.ct2_model)
            decoding_result = DecodingResult.model_validate(
                validator.tune_length_penalty(pipeline, self.recipe.decoding)
            )
            return ModelResult.model_validate(result.to_json() | decoding_result.to_json())
        tokenizer = load_tokenizer(self.loader.tokenizer_directory)
        result.bits_per_byte = self._compare_bits_per_byte(model, tokenizer)
        if self.job.translates:
            self._add_translation_scores(result, model, tokenizer)
        return result

    def _merge_best_checkpoint(self) -> PreTrainedModel:
        """Also writes the job's adapter directory, if the job trains an adapter."""
        if self.job.phase.weights not in ("lora", "ia3"):
            return self.loader.load_merged_model(self.job)
        with atomic_write(self._layout.adapter) as directory:
            model = self.loader.load_merged_model(self.job, adapter_directory=directory)
            (directory / "README.md").unlink(missing_ok=True)  # peft's blank model card.
        return model

    def _build_validator(self, direction: Direction) -> Validator:
        return Validator(self._valid_lines[direction.source], self._valid_lines[direction.target])

    def _build_pipeline(self, model: PreTrainedModel, ct2_model_directory: Path) -> Seq2SeqPipeline:
        """Converts the translator `model` to `ct2_model_directory`, if CTranslate2 supports it."""
        direction = self.job.directions[0]
        tokenizer = load_seq2seq_tokenizer(self.loader.tokenizer_directory, direction)
        if can_convert(tokenizer.template.model_type):
            with atomic_write(ct2_model_directory) as directory:
                write_ctranslate2(model, tokenizer, directory, quantize=True)
        return Seq2SeqPipeline(self._run, direction, tokenizer, ct2_model_directory, lambda: model)

    def _measure_bits_per_byte(
        self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase
    ) -> dict[str, float]:
        """Return the bits per byte of each side of the validation sample, by language code."""
        model = prepare_for_inference(model, self.recipe)
        return {
            language.code: compute_bits_per_byte(model, tokenizer, lines)
            for language, lines in self._valid_lines.items()
        }

    def _compare_bits_per_byte(
        self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase
    ) -> BitsPerByte:
        """Compare `model` with the released model, which measures catastrophic forgetting."""
        previous_result = self._run.load_training_results().get(self.job.start or "")
        initial = previous_result.bits_per_byte if previous_result else None
        if not initial:
            base_model = self.loader.load_base_model(with_new_rows=False)
            bits = self._measure_bits_per_byte(
                base_model, load_tokenizer(self.loader.base_directory)
            )
            del base_model
            initial = BitsPerByte(before=bits, after=bits)
        if not self.num_updates:
            return initial
        return BitsPerByte(
            before=initial.before, after=self._measure_bits_per_byte(model, tokenizer)
        )

    def _compute_validation_loss(self, model: PreTrainedModel) -> Scores:
        """Bits per byte in continued pretraining; NLL per target token in fine-tuning."""
        tokenizer = load_tokenizer(self.loader.tokenizer_directory)
        if not self.job.translates:
            bits = self._measure_bits_per_byte(model, tokenizer)
            return {"valid_loss": bits[self._run.language.code], "english_loss": bits[ENGLISH.code]}
        examples: list[Example] = []
        for direction in self.job.directions:
            examples += map(
                PromptTemplate(tokenizer, direction).build_example,
                self._valid_lines[direction.source],
                self._valid_lines[direction.target],
            )
        nll, token_count = compute_total_nll(prepare_for_inference(model, self.recipe), examples)
        return {"valid_loss": round(nll / token_count, 4)}

    def _add_translation_scores(
        self, result: ModelResult, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase
    ) -> None:
        """Store the language model's scores in each direction, and their mean, in `result`."""
        decoding = self.recipe.decoding.model_copy(update={"length_penalty": 1.0})
        shot_count = get_default_shot_count(self.recipe)
        direction_results = {}
        for direction in self.job.directions:
            pipeline = LLMPipeline(self._run, direction, model, tokenizer, shot_count)
            validator = self._build_validator(direction)
            direction_results[str(direction)] = DecodingResult.model_validate(
                validator.tune_length_penalty(pipeline, decoding)
            )
        result.valid_scores = average_scores(
            [decoding_result.valid_scores for decoding_result in direction_results.values()]
        )
        result.beam_size = decoding.beam
        result.shot_count = shot_count
        result.directions = direction_results
