"""Commands that study a language model."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from lowres.api.keywords import build_overrides
from lowres.cli.options import (
    AsJson,
    Data,
    External,
    Lang,
    ModelName,
    Overrides,
    RecipeName,
    make_example,
    print_json,
    print_lines,
)

app = typer.Typer()


@app.command(
    "probe",
    epilog=make_example("lowres probe --model HuggingFaceTB/SmolLM2-135M --lang ga --data data/ga"),
)
def probe_layers(
    model: Annotated[str, Option(help="A Hugging Face name or a directory.")],
    lang: Lang,
    data: Data = None,
    probe: Annotated[
        Literal["centred", "paper"], Option(help="The probe that selects the blocks.")
    ] = "centred",
    pair_count: Annotated[
        int,
        Option("--pairs", min=20, max=5000, help="Validation pairs, or else training pairs."),
    ] = 200,
    output_directory: Annotated[
        Path, Option("--out", help="The directory for probe.json and probe.png.")
    ] = Path("runs/probe"),
    as_json: AsJson = False,
    overrides: Overrides = None,
) -> None:
    """Select a language model's interface layers, by cross-lingual sentence retrieval."""
    from lowres.config.loader import load_recipe
    from lowres.corpus.download import ensure_data
    from lowres.experiments.probe import OUTPUT_FILES, format_probe, probe_model
    from lowres.readers import read_corpus

    recipe = load_recipe("llm-interface", overrides or [])
    language = recipe.find_language(lang)
    paths = data or [ensure_data(language)]
    corpus = read_corpus(paths, language, recipe.data.columns, header_rows=recipe.data.header_rows)
    result = probe_model(model, corpus, recipe, probe, pair_count, output_directory)
    if as_json:
        print_json(result.to_json())
    else:
        written = ", ".join(str(output_directory / name) for name in OUTPUT_FILES)
        print_lines([*format_probe(result), f"Written: {written}"])


@app.command(
    "compare",
    epilog=make_example("lowres compare runs/compare --model HuggingFaceTB/SmolLM2-135M --lang ga"),
)
def compare_methods(
    output_directory: Annotated[
        Path, Argument(metavar="DIRECTORY", help="The directory for the runs and the tables.")
    ],
    lang: Lang,
    model: ModelName = None,
    data: Data = None,
    external: External = None,
    token_count: Annotated[
        int, Option("--tokens", min=1, help="Tokens of continued pretraining for each method.")
    ] = 250_000,
    update_count: Annotated[int, Option("--updates", min=1, help="Fine-tuning updates.")] = 1000,
    pair_count: Annotated[
        int, Option("--sentences", min=1, help="Validation pairs to score.")
    ] = 100,
    recipe: RecipeName = None,
    overrides: Overrides = None,
) -> None:
    """Compare five methods of adapting a language model, and then fine-tuning."""
    from lowres.corpus.data_paths import DataPaths
    from lowres.experiments.adaptation_comparison import compare_adaptation_methods
    from lowres.stages.prepare import PrepareRequest

    settings = build_overrides(overrides, model__name=model)
    request = PrepareRequest(lang, DataPaths(data or [], external or []), recipe, settings)
    print_lines(
        compare_adaptation_methods(output_directory, request, token_count, update_count, pair_count)
    )
