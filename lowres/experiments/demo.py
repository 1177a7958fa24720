"""`lowres demo`: every stage, on a generated language."""

import logging
import shlex
from itertools import islice
from pathlib import Path

from lowres.corpus.data_paths import DataPaths
from lowres.experiments.demo_corpus import CODE, write_demo_corpus
from lowres.reporting.checklist import write_checklist
from lowres.reporting.html_report import write_report
from lowres.run.run import initialize_run_directory, lock_directory
from lowres.stages.evaluate import evaluate_run, format_evaluations
from lowres.stages.prepare import PrepareRequest, prepare_run
from lowres.stages.train import train_stage
from lowres.submission.build import build_submission
from lowres.utils.errors import LowresError
from lowres.utils.outputs import OutputDirectory

logger = logging.getLogger(__name__)

_EXAMPLE_COUNT = 3
_CORPUS_DIRECTORY = "corpus"


def run_demo(directory: Path) -> None:
    """Run every stage in `directory` on a generated corpus, and print scores and examples."""
    logger.info("The demo uses a made-up language: Bengali script, verb last, case suffixes.")
    record = initialize_run_directory(directory)
    if record.member_codes or (record.language and record.language.code != CODE):
        raise LowresError(f"{directory} holds a real run. Give the demo a separate directory.")
    with lock_directory(directory), OutputDirectory(directory).write(_CORPUS_DIRECTORY) as path:
        write_demo_corpus(path)
    corpus_directory = directory / _CORPUS_DIRECTORY
    run = prepare_run(directory, PrepareRequest(CODE, DataPaths([corpus_directory]), "demo"))
    train_stage(run, "finetune")
    evaluations = evaluate_run(run)
    archive = build_submission(
        "Demo", corpus_directory / "tests", [str(directory)], [], directory / "submission"
    )
    output_paths = [archive, write_report([run], directory / "report"), write_checklist(run)]

    print("\n".join(format_evaluations(evaluations)))
    print("\nUnseen sentences of the made-up language:")
    for evaluation in evaluations:
        if evaluation.name == "test":
            examples = zip(evaluation.sources, evaluation.outputs, strict=True)
            for source, hypothesis in islice(examples, _EXAMPLE_COUNT):
                print(f"  {source}\n    -> {hypothesis}")
    print("\nWritten:", *output_paths, sep="\n  ")
    print(
        "\nTry it:  echo 'The farmer helps the king.' | lowres translate "
        f"{shlex.quote(str(directory))} --to {CODE}"
    )
    print("Next, real data:  make LANG=mz pretrain finetune evaluate")
    print("  or, without make:  lowres train runs/lus --lang mz --data YOUR_FILES")
