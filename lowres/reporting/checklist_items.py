"""The ACL Responsible NLP items (A to E) and those of Marie et al. 2021 (M), with their answers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from lowres.corpus.summary import format_summary, format_synthetic
from lowres.metrics.bootstrap import RESAMPLES
from lowres.metrics.lexical import LABELS
from lowres.metrics.result import collect_signatures
from lowres.reporting.predecessors import list_predecessors
from lowres.run.ensembles import describe_combination
from lowres.run.records import RunRecord, TrainingResult
from lowres.run.run import Run
from lowres.stages.evaluation_files import EvaluationResult
from lowres.utils.progress import format_duration

# Each item's subject, and what a person must still supply.
_QUESTIONS = {
    "A1": ("Limitations", "Describe them, the training domain above all."),
    "A2": ("Risks", "Describe the harm that a wrong translation could do."),
    "B1": ("Artefacts used", "Cite the creators of each."),
    "B2": ("Licences", "State the licence of each corpus, and of what you release."),
    "B3": ("Intended use", "State whether your use fits what the data was released for."),
    "B4": ("Personal or offensive content", "lowres does not check. State how you did."),
    "B5": ("Documentation of the data", "Describe its domains and speakers."),
    "B6": ("Split statistics and overlap", None),
    "C1": ("Parameters, compute and hardware", None),
    "C2": ("Hyperparameters", "List any other runs that you chose among."),
    "C3": ("Error bars and number of runs", None),
    "C4": ("Packages and settings", None),
    "D": ("Annotators and participants", "Answer D1 to D5 if people rated or wrote any text."),
    "E": ("AI assistants", "State whether you used any, and for what."),
    "M1": ("A metric better than BLEU", None),
    "M2": ("Significance", "Test each comparison, with lowres report RUN RUN or lowres score."),
    "M3": ("Scores computed, not copied", "Confirm the same of any system you compare with."),
    "M4": ("Systems compared on the same data", "Confirm that the others used these files."),
}


class ChecklistItem(NamedTuple):
    """A question, what the run's records answer, and what a person must still do."""

    id: str
    question: str
    recorded_answers: list[str]
    open_task: str | None

    def to_json(self) -> dict[str, object]:
        """Return the item with the keys of `checklist.json`."""
        return dict(zip(("id", "question", "recorded", "open"), self, strict=True))


def fill_items(run: Run, evaluations: Sequence[EvaluationResult]) -> list[ChecklistItem]:
    """Return every item, answered from the records and the `evaluations` of `run`."""
    signatures = collect_signatures([evaluation.scores for evaluation in evaluations])
    versions = run.record.package_versions
    packages = ", ".join(f"{name} {version}" for name, version in versions.items())
    system = f"run, with seed {run.recipe.seed}"
    if run.ensemble_members:
        seeds = ", ".join(str(member.recipe.seed) for member in run.ensemble_members)
        system = f"{describe_combination(run.ensemble_members)} (seeds {seeds})"
    run_count = f"One {system}. Intervals are 95%, from {RESAMPLES:,} resamples of the test lines."
    synthetic = [
        line
        for name, result in run.load_backtranslation_results().items()
        for line in format_synthetic(name, result.pairs)
    ]
    results = run.load_training_results()
    answers = {
        "B1": [*_describe_artifacts(run.record, results), packages],
        "B5": [f"English and {run.language.name}, in the {run.language.script} script."],
        "B6": synthetic if run.ensemble_members else [*format_summary(run.summary), *synthetic],
        "C1": [
            *_describe_compute(results),
            f"Total: {format_duration(run.get_training_seconds())}",
        ],
        "C2": list(_describe_selection(run)),
        "C3": [run_count, *map(_describe_scores, evaluations)],
        "C4": [packages, *(f"{LABELS[name]}|{text}" for name, text in signatures.items())],
        "M1": [f"Reported: {', '.join(LABELS[name] for name in signatures) or 'none'}."],
        "M2": [run_count],
        "M3": ["Every score here was computed from this run's output."],
        "M4": ["B1 gives each file's hash."],
    }
    if run.record.is_trained_on_valid:
        answers["C3"].append("The validation set was trained on, so it gives no score.")
    for item_id, lines in _describe_predecessors(run):
        answers[item_id] += lines
    return [
        ChecklistItem(item_id, question, answers.get(item_id, []), open_task)
        for item_id, (question, open_task) in _QUESTIONS.items()
    ]


def _describe_predecessors(run: Run) -> Iterator[tuple[str, list[str]]]:
    """Yield an item's id and its further answers, for each run that `run` derives from."""
    for predecessor in list_predecessors(run):
        results = predecessor.results
        answers: dict[str, Iterable[str]] = {
            "B1": [
                f"SHA-256 {predecessor.sha256}",
                *_describe_artifacts(predecessor.record, results),
            ],
            "B6": format_summary(predecessor.summary),
            "C2": [f"recipe {predecessor.recipe['name']}, given in full below."],
        }
        if not predecessor.is_ensemble_member:  # A member's jobs are among those of `run`.
            seconds = sum(result.wall_seconds for result in results.values())
            answers["C1"] = [*_describe_compute(results), f"its jobs: {format_duration(seconds)}"]
        language = predecessor.record.language
        if language and language != run.language:
            answers["B5"] = [f"English and {language.name}, in the {language.script} script."]
        for item_id, lines in answers.items():
            yield item_id, [f"{predecessor.label}: {line}" for line in lines]


def _describe_artifacts(record: RunRecord, results: Mapping[str, TrainingResult]) -> list[str]:
    """Return a line for each input file of `record` and each pretrained model of `results`."""
    files = [
        f"{file.role}{' (external)' if file.is_external else ''}: {file.path}, "
        f"SHA-256 {file.sha256}"
        for file in record.input_files
    ]
    models = [
        f"pretrained model: {model.name}, {model.revision or f'SHA-256 {model.sha256}'}"
        for result in results.values()
        if (model := result.base_model)
    ]
    return [*files, *dict.fromkeys(models)]


def _describe_compute(results: Mapping[str, TrainingResult]) -> Iterator[str]:
    for name, result in results.items():
        hardware = result.hardware
        trained = f" ({result.trained_parameter_count:,} trained)" if result.base_model else ""
        yield (
            f"{name}: {result.parameter_count:,} parameters{trained}, "
            f"{result.update_count:,} updates, {format_duration(result.wall_seconds)} on "
            f"{hardware.gpu or hardware.cpu} with {hardware.process_count} process(es) of "
            f"{hardware.thread_count} threads, {hardware.precision}"
        )


def _describe_selection(run: Run) -> Iterator[str]:
    """Yield the recipe, then what validation selected for each job."""
    if not run.ensemble_members:
        yield f"Recipe {run.recipe.name}, given in full below."
    tuned_keys = [key for key, value in run.recipe.decoding if value is None and key != "shots"]
    for name, result in run.load_training_results().items():
        if result.is_parent_model:
            yield f"{name}: the parent's model was kept, since training did not improve on it"
        elif result.best_validation:
            stored = result.to_json()
            parameters = "".join(
                f", {key.replace('_', ' ')} {stored[key]}" for key in tuned_keys if key in stored
            )
            update = result.best_validation["update"]
            yield f"{name}: validation selected the checkpoint of update {update:,}{parameters}"


def _describe_scores(evaluation: EvaluationResult) -> str:
    scores = evaluation.scores
    summary = ", ".join(
        f"{LABELS[name]} {scores[name]:.2f} ({low:.1f} to {high:.1f})"
        for name, (low, high) in scores.intervals.items()
    )
    return " ".join([f"{evaluation.title}: {summary}.", *scores.notes, *scores.list_warnings()])
