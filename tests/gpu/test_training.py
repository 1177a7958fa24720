"""Training and decoding on a GPU. These tests need no network and no data."""

import pytest
import torch
from fairseq.utils import move_to_cuda
from sacrebleu import corpus_chrf
from support import (
    build_set_arguments,
    load_weights,
    read_log,
    run_cli,
)

from lowres.decoding.ct2_search import CTranslate2Search, build_gpu_search
from lowres.decoding.search import select_best_hypothesis
from lowres.languages import ENGLISH
from lowres.run.layout import JOINT_JOB, RunLayout
from lowres.run.run import Run
from lowres.scratch.engine import FairseqEngine
from lowres.scratch.torch_search import TorchSearch
from lowres.text.special_tokens import get_language_tag
from lowres.text.vocabulary import Vocabulary
from lowres.training.distributed import DistributedContext
from lowres.training.jobs import TrainingJob
from lowres.utils.hardware import detect_precision, get_gpu_count

DEMO_JOB = "finetune/en-demo"


# Session fixtures are requested by name, so that nothing is trained where there is no GPU.
@pytest.fixture
def gpu_demo_run(request):
    return request.getfixturevalue("demo_run")


def get_reference_loss(request):
    return read_log(request.getfixturevalue("tiny_run").directory, JOINT_JOB)[-1]["loss"]


def test_demo_learns_on_the_gpu(gpu_demo_run):
    result = gpu_demo_run.load_training_results()[DEMO_JOB]
    assert result.hardware.gpu == torch.cuda.get_device_name()
    assert result.hardware.precision == detect_precision()
    assert result.valid_scores["chrf"] > 90


@pytest.mark.parametrize("precision", ["fp16", "fp32"])
@pytest.mark.parametrize("guidance", [0, 1])
def test_precision_reaches_the_native_loss(request, tiny_options, tmp_path, precision, guidance):
    settings = build_set_arguments(f"training.precision={precision}", f"joint.guidance={guidance}")
    run_cli("train", tmp_path / "run", *tiny_options, *settings)
    loss = read_log(tmp_path / "run", JOINT_JOB)[-1]["loss"]
    assert loss == pytest.approx(get_reference_loss(request), rel=0.1)


@pytest.mark.usefixtures("single_process_environment")
@pytest.mark.parametrize("task", ["translation", "causal_lm"])
def test_graph_replay_gives_the_gradients_of_eager_passes(request, tmp_path, task):
    run = request.getfixturevalue("tiny_run")
    recipe = run.recipe.model_copy(deep=True)
    recipe.training.precision = "fp32"
    recipe.joint.dropout = 0
    recipe.joint.guidance = 1 if task == "translation" else 0
    job = TrainingJob(JOINT_JOB, task, recipe.joint, run.directions, None)
    distributed = DistributedContext(JOINT_JOB, None)
    engine = FairseqEngine(job, recipe, tmp_path, distributed, run.layout.data.directory)
    criterion = engine.trainer.criterion
    examples = engine.task.examples("train")
    batches = [batch for size in (90, 700) for batch in examples.batches(size, [0])[::3]]
    samples = [move_to_cuda(examples.collate(batch, [0])) for batch in batches]

    def run_eager_pass(sample):
        loss = criterion(engine.model, sample)[0]
        loss.backward()
        return loss.detach()

    def replay_pass(sample):
        optimizer = engine.trainer.optimizer
        return criterion.accumulate_gradients(engine.model, sample, optimizer, False)[0]

    def compute_gradients(run_pass, pair):
        engine.model.zero_grad()
        losses = [float(run_pass(sample)) for sample in pair]
        return losses, [parameter.grad.clone() for parameter in engine.model.parameters()]

    for pair in zip(samples, reversed(samples), strict=True):
        actual = compute_gradients(replay_pass, pair)
        expected = compute_gradients(run_eager_pass, pair)
        torch.testing.assert_close(actual, expected, atol=2e-3, rtol=1e-3)


@pytest.mark.usefixtures("single_process_environment")
def test_resumed_training_gives_identical_weights(request, tmp_path):
    run = request.getfixturevalue("tiny_run")
    phase = run.recipe.joint.model_copy(update={"dropout": 0.1, "r_drop": 1, "guidance": 1})
    job = TrainingJob(JOINT_JOB, "translation", phase, run.directions, None)

    def resume_training(update_count):
        distributed = DistributedContext(JOINT_JOB, None)
        engine = FairseqEngine(job, run.recipe, tmp_path, distributed, run.layout.data.directory)
        engine.load_last_checkpoint()
        while engine.num_updates < update_count:
            engine.train_step()
        return engine

    expected = resume_training(12).get_weights()
    checkpoint_path = RunLayout(tmp_path).get_job(JOINT_JOB).last_checkpoint
    resume_training(5).save_checkpoint(checkpoint_path, {})
    torch.testing.assert_close(resume_training(12).get_weights(), expected, atol=0, rtol=0)


def test_non_finite_loss_is_reported(tiny_options, tmp_path):
    settings = build_set_arguments("joint.learning_rate=1e30")
    process = run_cli("train", tmp_path / "run", *tiny_options, *settings, fails=True)
    assert "no longer finite" in process.stderr


def test_every_gpu_gets_a_process(tiny_options, tmp_path):
    run_cli("train", tmp_path / "run", *tiny_options, "--gpus", "all")
    result = Run(tmp_path / "run").load_training_results()[JOINT_JOB]
    assert result.hardware.process_count == get_gpu_count()


def test_gpu_searches_agree_with_the_cpu_search(gpu_demo_run):
    vocabulary = Vocabulary(gpu_demo_run.layout.data.directory)
    model_directory = gpu_demo_run.layout.get_job(DEMO_JOB).ct2_model
    weights = load_weights(gpu_demo_run.directory, DEMO_JOB)
    sources = [
        [get_language_tag("demo"), *vocabulary.encode_source(line)]
        for line in gpu_demo_run.read_text("test", ENGLISH)
    ]

    def translate(search):
        nbest_lists = search.generate(sources, 5, False)
        return [vocabulary.decode(select_best_hypothesis(n, 1).pieces) for n in nbest_lists]

    expected = translate(CTranslate2Search(model_directory, vocabulary))
    torch_search = TorchSearch(weights, gpu_demo_run.recipe.network.heads, vocabulary, "cuda")
    default_search = build_gpu_search(model_directory, vocabulary, lambda: torch_search)
    assert corpus_chrf(translate(torch_search), [expected]).score > 99
    assert corpus_chrf(translate(default_search), [expected]).score > 99
