"""Exporting a pretrained run's merged model, for transformers or CTranslate2."""

import tempfile
from pathlib import Path

from ctranslate2.converters import TransformersConverter

from lowres.languages import Direction
from lowres.pretrained.base_model import add_embedding_rows
from lowres.pretrained.hub import INDICTRANS
from lowres.pretrained.indictrans_network import save_network
from lowres.pretrained.llm.prompts import PromptTemplate
from lowres.pretrained.model_card import write_pretrained_model_card
from lowres.pretrained.model_loader import ModelLoader
from lowres.pretrained.records import SequenceTemplate
from lowres.pretrained.seq2seq.ct2_conversion import can_convert, write_ctranslate2
from lowres.pretrained.seq2seq.hf_tokenizer import HFTokenizer
from lowres.pretrained.seq2seq.loading import load_seq2seq_tokenizer
from lowres.pretrained.seq2seq.sentencepiece_export import export_tokenizer
from lowres.pretrained.sides import TARGET
from lowres.pretrained.tokenizer_io import load_tokenizer
from lowres.run.run import Run
from lowres.training.jobs import TrainingJob, get_last_job
from lowres.utils.errors import LowresError


def write_export(run: Run, direction: Direction, export_format: str, directory: Path) -> None:
    """Write the model of `direction` in `export_format`, and its card, to the empty `directory`."""
    loader = ModelLoader(run.layout.data.directory, run.recipe, direction)
    write_model = _write_language_model if run.recipe.adapts_language_model else _write_translator
    template = write_model(
        loader, get_last_job(run, direction), direction, export_format, directory
    )
    write_pretrained_model_card(run, direction, export_format, directory, template)


def _write_translator(
    loader: ModelLoader, job: TrainingJob, direction: Direction, export_format: str, directory: Path
) -> SequenceTemplate:
    model = loader.load_merged_model(job)
    tokenizer = load_seq2seq_tokenizer(loader.tokenizer_directory, direction)
    if isinstance(tokenizer, HFTokenizer):
        run_ids = tokenizer.vocabularies[TARGET]
        tokenizer = export_tokenizer(tokenizer, directory)
        moved_rows = {
            token_id: [run_ids[token]]
            for token, token_id in tokenizer.vocabularies[TARGET].items()
            if token_id != run_ids[token]
        }
        add_embedding_rows(model, [moved_rows, moved_rows])
    else:
        tokenizer.save_files(directory)
    if export_format == "ctranslate2":
        if not can_convert(tokenizer.template.model_type):
            raise _make_unsupported_model_error(model.config.model_type)
        write_ctranslate2(model, tokenizer, directory, quantize=False)
    elif tokenizer.template.model_type == INDICTRANS:
        save_network(model, loader.base_directory, directory)
    else:
        start_id, *forced_ids = tokenizer.convert_to_ids(tokenizer.template.target_prefix, TARGET)
        model.generation_config.decoder_start_token_id = start_id
        model.generation_config.forced_bos_token_id = forced_ids[0] if forced_ids else None
        model.save_pretrained(directory)
    return tokenizer.template


def _write_language_model(
    loader: ModelLoader, job: TrainingJob, direction: Direction, export_format: str, directory: Path
) -> PromptTemplate:
    model = loader.load_merged_model(job)
    tokenizer = load_tokenizer(loader.tokenizer_directory)
    if export_format == "huggingface":
        model.save_pretrained(directory)
    else:
        # Inside `directory`, so that it is on the same file system and is removed after a kill.
        with tempfile.TemporaryDirectory(dir=directory) as temporary_directory:
            hf_directory = Path(temporary_directory, "huggingface")
            ct2_directory = Path(temporary_directory, "ctranslate2")
            model.save_pretrained(hf_directory)
            tokenizer.save_pretrained(hf_directory)
            try:
                TransformersConverter(str(hf_directory)).convert(str(ct2_directory))
            except ValueError:
                raise _make_unsupported_model_error(model.config.model_type) from None
            for path in list(ct2_directory.iterdir()):
                path.rename(directory / path.name)
    tokenizer.save_pretrained(directory)
    return PromptTemplate(tokenizer, direction)


def _make_unsupported_model_error(model_type: str) -> LowresError:
    return LowresError(f"CTranslate2 cannot run {model_type} models. Use --format huggingface.")
