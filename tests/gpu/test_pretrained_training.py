"""Fine-tuning pretrained models on every GPU."""

import pytest
from support import build_set_arguments, read_log, run_cli

from lowres.run.run import Run


@pytest.mark.parametrize("precision", ["auto", "fp16"])
@pytest.mark.parametrize("recipe", ["seq2seq-lora", "llm-interface"])
def test_pretrained_model_trains_on_every_gpu(tiny_corpus, tmp_path, recipe, precision):
    pytest.importorskip("transformers", minversion="5.27")
    import tiny_models

    settings = ["language.script=Bengali", "finetune.updates=60", "finetune.learning_rate=0.01"]
    settings += [f"training.precision={precision}", "finetune.validations=1"]
    if recipe == "seq2seq-lora":
        model = tiny_models.write_translator("nllb", tmp_path / "model")
    else:
        model = tiny_models.write_language_model(tmp_path / "model")
        settings += ["pretrain.updates=30", "pretrain.learning_rate=0.01", "model.shard=true"]
    options = ["--lang", "demo", "--data", tiny_corpus, "--recipe", recipe, "--model", model]
    run_cli("train", tmp_path / "run", *options, "--gpus", "all", *build_set_arguments(*settings))
    for name, result in Run(tmp_path / "run").load_training_results().items():
        first_loss, *_, last_loss = (entry["loss"] for entry in read_log(tmp_path / "run", name))
        assert result.hardware.gpu
        assert last_loss < 0.9 * first_loss
