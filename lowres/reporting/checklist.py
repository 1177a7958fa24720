"""`lowres checklist`: a run's reproducibility checklist, as Markdown and JSON."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml

from lowres.reporting.checklist_items import ChecklistItem, fill_items
from lowres.reporting.outputs import open_output_directory
from lowres.reporting.predecessors import list_predecessors
from lowres.run.run import Run
from lowres.stages.evaluate import evaluate_run
from lowres.utils.files import escape_markdown

_TITLE = "# Reproducibility checklist:"
_RECORD_KEYS = ("commands", "environment", "files")
_SUMMARY_KEYS = ("pairs", "valid_pairs", "mono", "held_out", "pieces")


def write_checklist(run: Run) -> Path:
    """Write `checklist.md` and `checklist.json` in `run`, and return the path of the first."""
    markdown_name = run.layout.checklist_markdown.name
    json_name = run.layout.checklist_json.name
    outputs = open_output_directory(run.directory, [markdown_name, json_name], _TITLE)
    evaluations = evaluate_run(run)
    items = fill_items(run, evaluations)
    record = run.record.to_json()
    summary = run.summary.to_json()
    content = {
        "items": [item.to_json() for item in items],
        **{key: record.get(key) for key in _RECORD_KEYS},
        "ancestors": [ancestor.to_json() for ancestor in run.record.ancestors],
        "seed": run.recipe.seed,
        "runs": len(run.trained_runs),
        "ensemble": [
            {
                **record.to_json(),
                "record": member.record.to_json(),
                "recipe": member.recipe.model_dump(mode="json"),
            }
            for record, member in zip(
                run.record.ensemble_members, run.ensemble_members, strict=True
            )
        ],
        "recipe": run.recipe.model_dump(mode="json"),
        "data": {key: summary[key] for key in _SUMMARY_KEYS},
        "models": {name: item.to_json() for name, item in run.load_training_results().items()},
        "scores": {f"{item.name} {item.direction}": item.scores.to_dict() for item in evaluations},
    }
    outputs.write_json(json_name, content)
    return outputs.write_lines(markdown_name, _format_markdown(run, items))


def _format_markdown(run: Run, items: Sequence[ChecklistItem]) -> Iterator[str]:
    yield f"{_TITLE} {escape_markdown(run.directory.resolve().name)}\n"
    yield "A to E are the ACL Responsible NLP items; M1 to M4 are from Marie et al. (2021)."
    yield "Items marked **OPEN** need a person. Answer them in a copy of this file."
    for item in items:
        yield f"\n## {item.id}. {item.question}\n"
        yield from (f"- {escape_markdown(answer)}" for answer in item.recorded_answers)
        if item.open_task:
            yield f"- [ ] **OPEN:** {item.open_task}"
    yield "\n## Commands\n"
    predecessors = list_predecessors(run)
    records = [*(predecessor.record for predecessor in predecessors), run.record]
    commands = [entry.command for record in records for entry in record.commands]
    yield _format_code_block("sh", "\n".join(commands))
    if not run.ensemble_members:
        yield "\n## Resolved recipe\n"
        yield _format_code_block("yaml", run.recipe.to_yaml())
    for predecessor in predecessors:
        yield f"\n## Resolved recipe: {escape_markdown(predecessor.label)}\n"
        recipe = yaml.safe_dump(dict(predecessor.recipe), sort_keys=False, allow_unicode=True)
        yield _format_code_block("yaml", recipe)


def _format_code_block(syntax: str, text: str) -> str:
    fence = "```"
    while fence in text:
        fence += "`"
    return f"{fence}{syntax}\n{text.rstrip()}\n{fence}"
