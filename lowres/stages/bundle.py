"""Exporting a bundle: the part of a run that translation reads, and the code that reads it."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import jinja2

from lowres.backends import get_backend
from lowres.run.integrity import list_translation_files
from lowres.run.layout import RunLayout
from lowres.run.methods import list_methods
from lowres.run.records import RUN_FORMAT, RunRecord
from lowres.run.run import Run
from lowres.stages.runtime_wheel import list_runtime_requirements, write_runtime_wheel
from lowres.utils.errors import LowresError
from lowres.utils.files import atomic_write, escape_markdown, require_empty, write_lines, write_text
from lowres.utils.outputs import OutputDirectory
from lowres.version import __version__


def write_bundle(runs: Sequence[Run], output_directory: Path) -> Path:
    """Write a bundle of `runs`, the languages of one run, as `output_directory`."""
    for run in (member for item in runs for member in item.trained_runs):
        if get_backend(run.recipe).has_base_model:
            raise LowresError(
                f"{run.directory} adapts a pretrained model, which needs torch, so "
                "it cannot be bundled. Export it with --format ctranslate2 or huggingface."
            )
    require_empty([output_directory])
    with atomic_write(output_directory.resolve()) as directory:
        directory.mkdir()
        if len(runs) == 1:
            _copy_run(runs[0], RunLayout(directory))
        else:
            codes = [run.language.code for run in runs]
            RunRecord(format=RUN_FORMAT, member_codes=codes).save(RunLayout(directory).record)
            for run in runs:
                _copy_run(run, RunLayout(directory / run.language.code))
        wheel = write_runtime_wheel(directory)
        write_lines(
            directory / "requirements.txt", [f"./{wheel.name}", *list_runtime_requirements()]
        )
        readme = render_readme("bundle_readme.md", runs, list_methods=list_methods)
        write_text(directory / "README.md", readme)
        require_empty([output_directory])  # A file may have been added in the meantime.
    return output_directory


def _copy_run(run: Run, layout: RunLayout) -> None:
    """Copy what translation reads, without the paths and commands of the training machine."""
    for index, member in enumerate(run.ensemble_members):
        _copy_run(member, layout.get_ensemble_member(index))
    if not run.ensemble_members:
        _copy_models(run, layout)
    with OutputDirectory(layout.directory).write(layout.data.directory.name) as data_directory:
        data_directory.mkdir()
        for path in list_translation_files(run.layout.data):
            shutil.copyfile(path, data_directory / path.name)
    recipe = run.recipe.model_copy(deep=True)
    recipe.backtranslate.teacher = None
    write_text(layout.recipe, recipe.to_yaml())
    record = RunRecord(
        format=RUN_FORMAT,
        language=run.language,
        requested_recipe=recipe.model_dump(mode="json"),
        package_versions=run.record.package_versions,
        is_bundle=True,
        ensemble_members=run.record.ensemble_members,
    )
    record.save(layout.record)


def _copy_models(run: Run, layout: RunLayout) -> None:
    for direction in run.directions:
        source = run.get_trained_model(direction)
        job = layout.get_job(run.get_final_job_name(direction))
        shutil.copytree(source.ct2_model, job.ct2_model)
        result = run.load_training_result(direction)
        result.fairseq_arguments = []
        result.save(job.result)


def render_readme(name: str, runs: Sequence[Run], **variables: object) -> str:
    """Render the template `name` of this package with `runs`, `version` and `variables`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lowres.stages"), keep_trailing_newline=True, trim_blocks=True
    )
    environment.filters["text"] = escape_markdown
    return environment.get_template(name).render(runs=runs, version=__version__, **variables)
