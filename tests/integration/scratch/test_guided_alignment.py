import torch
from in_process import prepare_demo_run, train_in_process
from support import load_weights

from lowres.corpus.token_file import TokenFile
from lowres.run.layout import JOINT_JOB
from lowres.scratch.data.dataset import MixedDataset
from lowres.scratch.data.mixing import DataSource
from lowres.scratch.model.guided_alignment import AlignmentPrior, compute_alignment_loss
from lowres.scratch.model.transformer import FunctionalTransformer
from lowres.text.vocabulary import Vocabulary


def test_guidance_lowers_the_alignment_loss(tiny_run, tiny_corpus, tiny_recipe, tmp_path):
    guided_run = prepare_demo_run(tmp_path / "run", tiny_corpus, tiny_recipe, "joint.guidance=1")
    train_in_process(guided_run.directory)
    data = tiny_run.layout.data
    files = [TokenFile(data.get_text_path("train", code)) for code in ("en", "demo")]
    vocabulary = Vocabulary(data.directory)
    sample = MixedDataset([DataSource(*files, "demo")], vocabulary).collate(range(100), [0])
    source = sample["net_input"]["src_tokens"]
    prior = AlignmentPrior([files], vocabulary.pieces)
    alignments = prior.compute_alignments(source, sample["target"])

    def measure_alignment_loss(run):
        weights = load_weights(run.directory, JOINT_JOB)
        model = FunctionalTransformer(weights, run.recipe.network.heads, 0, torch.float32)
        model.compute_decoder_states(source, sample["net_input"]["prev_output_tokens"])
        return compute_alignment_loss(model.compute_alignment_scores(), alignments)

    assert measure_alignment_loss(guided_run) < 0.95 * measure_alignment_loss(tiny_run)
