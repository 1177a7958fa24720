"""`lowres probe`: select a language model's interface layers, and write the measurements."""

from collections.abc import Iterator
from pathlib import Path

from lowres.config.schema import Recipe
from lowres.config.sections import Probe
from lowres.pretrained.backend import require_pretrained_extra
from lowres.pretrained.llm.layer_selection import format_layer_selection
from lowres.pretrained.records import ProbeResult
from lowres.readers import Corpus
from lowres.run.layout import PROBE_FILE
from lowres.utils.errors import LowresError
from lowres.utils.outputs import OutputDirectory

_PLOT_FILE = "probe.png"
OUTPUT_FILES = (PROBE_FILE, _PLOT_FILE)


def probe_model(
    model_name: str,
    corpus: Corpus,
    recipe: Recipe,
    probe: Probe,
    pair_count: int,
    output_directory: Path,
) -> ProbeResult:
    """Probe the model `model_name` on `pair_count` pairs of `corpus`, and return the result.

    `probe` selects the blocks, and `recipe` the precision. The result is also written to
    `output_directory`, as JSON and as a plot.
    """
    outputs = OutputDirectory(output_directory)
    outputs.require_writable(OUTPUT_FILES)
    parallel_texts = corpus.get_split("valid") or corpus.get_split("train")
    if not parallel_texts:
        raise LowresError(f"Found no English-{corpus.language.name} pairs to probe with.")
    pairs = [pair for text in parallel_texts for pair in text.get_complete_pairs()]

    # These import torch and matplotlib, so the checks above come first.
    require_pretrained_extra()
    from lowres.pretrained.base_model import load_released_model
    from lowres.pretrained.hub import check_model_type, locate_model, resolve_model
    from lowres.pretrained.llm.probe import run_probe
    from lowres.pretrained.precision import prepare_for_inference
    from lowres.pretrained.tokenizer_io import load_tokenizer
    from lowres.reporting.charts import plot_probe_figure

    check_model_type(model_name, is_language_model=True)
    directory = locate_model(resolve_model(model_name))
    model = prepare_for_inference(load_released_model(directory, is_language_model=True), recipe)
    result = run_probe(model, load_tokenizer(directory), pairs, probe, pair_count)
    result.model = model_name
    outputs.write_json(PROBE_FILE, result.to_json())
    with outputs.write(_PLOT_FILE) as path:
        plot_probe_figure(result.to_json()).savefig(path, format="png", dpi=150)
    return result


def format_probe(result: ProbeResult) -> Iterator[str]:
    """Yield the lines of a table of `result`, with one row for each layer."""
    yield "layer  after      centred    paper  trained"
    rows = zip(result.accuracy["centred"], result.accuracy["paper"], strict=True)
    for layer, (centered_accuracy, paper_accuracy) in enumerate(rows):
        module = f"block {layer - 1}" if layer else "embedding"
        trained = "yes" if not layer or layer - 1 in result.blocks else ""
        accuracies = f"{centered_accuracy:8.1%}{paper_accuracy:9.1%}"
        yield f"{layer:5}  {module:10}{accuracies}  {trained}".rstrip()
    yield format_layer_selection(result)
