"""The `ensemble` stage: combine finished runs into a self-contained run."""

import hashlib
import logging
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lowres.backends import get_backend
from lowres.run.ensembles import describe_combination
from lowres.run.environment import get_package_versions
from lowres.run.integrity import list_translation_files
from lowres.run.layout import RunLayout
from lowres.run.records import RUN_FORMAT, EnsembleMemberRecord, RunRecord
from lowres.run.run import Run, load_run_record, open_runs
from lowres.utils.errors import LowresError
from lowres.utils.files import atomic_write, link_file, require_empty
from lowres.utils.outputs import OutputDirectory, hash_file, list_files

logger = logging.getLogger(__name__)

# The files in `data/` that only training reads.
_TRAINING_PATTERNS = ("*.tokens", "*.ends", "examples.*", "parent/*/*")
_REMEDY = "Choose another directory for the ensemble."


class _Member(NamedTuple):
    run: Run
    record: EnsembleMemberRecord


def create_ensemble(output_directory: Path, run_directories: Sequence[Path]) -> None:
    """Write the ensemble of the runs in `run_directories` as `output_directory`.

    It has the directions that all the runs translate. If it already exists, nothing is done.
    """
    if len(run_directories) < 2:
        raise LowresError("An ensemble needs at least two runs: lowres ensemble OUT RUN RUN...")
    for directory in run_directories:
        if output_directory.resolve().is_relative_to(directory.resolve()):
            raise LowresError(f"{output_directory} is in the run {directory}. {_REMEDY}")
    members_by_code = _collect_members(run_directories)
    if _is_same_ensemble(output_directory, members_by_code):
        logger.info(f"{output_directory} is already this ensemble.")
        return
    require_empty([output_directory], _REMEDY)
    codes = list(members_by_code)
    copies: dict[str, Path] = {}
    with atomic_write(output_directory.resolve()) as directory:
        directory.mkdir()
        if len(codes) > 1:
            RunRecord(format=RUN_FORMAT, member_codes=codes).save(RunLayout(directory).record)
        for code, members in members_by_code.items():
            layout = RunLayout(directory / code if len(codes) > 1 else directory)
            for index, member in enumerate(members):
                _copy_member(member.run, layout.get_ensemble_member(index), copies)
            _copy_data_and_recipe(members[0].run, layout, copies)
            _build_record(members, codes).save(layout.record)
            run = Run(layout.directory)
            run.record_command()
            directions = ", ".join(map(str, run.directions))
            logger.info(f"{directions}: {describe_combination(run.ensemble_members)}.")
        require_empty([output_directory], _REMEDY)  # A file may have been added in the meantime.


def _collect_members(run_directories: Sequence[Path]) -> dict[str, list[_Member]]:
    """Return the members for each language of which all the runs translate some direction."""
    runs = [open_runs(directory) for directory in run_directories]
    directions = [[name for run in group for name in run.directions_by_name] for group in runs]
    common_directions = set(directions[0]).intersection(*directions)
    if not common_directions:
        descriptions = [
            f"{directory} translates {', '.join(items)}"
            for directory, items in zip(run_directories, directions, strict=True)
        ]
        raise LowresError(f"The runs have no direction in common: {'; '.join(descriptions)}.")
    if omitted := set().union(*directions) - common_directions:
        logger.warning(f"Omitted, since some run lacks it: {', '.join(sorted(omitted))}.")
    members_by_code: dict[str, list[_Member]] = {}
    for directory, group in zip(run_directories, runs, strict=True):
        for run in group:
            if common_directions.intersection(run.directions_by_name):
                run.verify_text_files()
                names = [item.name for item in run.record.ensemble_members]
                members_by_code.setdefault(run.language.code, []).extend(
                    _Member(member, EnsembleMemberRecord(name=name, sha256=_hash_system(member)))
                    for member, name in zip(
                        run.trained_runs, names or [directory.resolve().name], strict=True
                    )
                )
    return members_by_code


def _hash_system(run: Run) -> str:
    """Return a digest of the results, settings and tables of `run`, which must be finished."""
    paths = [run.get_trained_model(direction).result for direction in run.directions]
    paths += [run.layout.recipe, *list_translation_files(run.layout.data)]
    return hashlib.sha256("".join(map(hash_file, paths)).encode()).hexdigest()


def _is_same_ensemble(directory: Path, members_by_code: dict[str, list[_Member]]) -> bool:
    codes = load_run_record(directory).member_codes or ["."]
    records = [load_run_record(directory / code) for code in codes]
    actual = [[item.sha256 for item in record.ensemble_members] for record in records]
    return actual == [[item.record.sha256 for item in group] for group in members_by_code.values()]


def _build_record(members: Sequence[_Member], codes: list[str]) -> RunRecord:
    """Return the record of an ensemble, which inherits the provenance of all its `members`."""
    records = [member.run.record for member in members]
    input_files = {
        (file.role, file.sha256, file.is_external): file
        for record in records
        for file in record.input_files
    }
    reasons = [
        f"its member {member.record.name} is contrastive, as {reason}"
        for member in members
        for reason in member.run.record.contrastive_reasons
    ]
    return RunRecord(
        format=RUN_FORMAT,
        language=records[0].language,
        group_codes=codes if len(codes) > 1 else [],
        requested_recipe=records[0].requested_recipe,
        input_files=list(input_files.values()),
        package_versions=get_package_versions(),
        contrastive_reasons=list(dict.fromkeys(reasons)),
        is_trained_on_valid=any(record.is_trained_on_valid for record in records),
        ensemble_members=[member.record for member in members],
    )


def _copy_data_and_recipe(run: Run, layout: RunLayout, copies: dict[str, Path]) -> None:
    """Copy them to `layout`. `copies` has the ensemble's data files by digest, to link to."""
    new_copies = {}
    with OutputDirectory(layout.directory).write(layout.data.directory.name) as data_directory:
        for path in list_files(run.data.resolve()):
            name = path.relative_to(run.data.resolve())
            if not any(map(name.match, _TRAINING_PATTERNS)):
                digest = hash_file(path)
                (data_directory / name).parent.mkdir(parents=True, exist_ok=True)
                link_file(copies.get(digest, path.resolve()), data_directory / name)
                new_copies[digest] = layout.data.directory / name
    copies.update(new_copies)
    shutil.copyfile(run.layout.recipe, layout.recipe)


def _copy_member(run: Run, layout: RunLayout, copies: dict[str, Path]) -> None:
    """Copy what translation, export and reports read. Files that users may edit are not linked."""
    _copy_data_and_recipe(run, layout, copies)
    shutil.copyfile(run.layout.record, layout.record)
    for path in _list_job_files(run):
        destination = layout.directory / path.relative_to(run.directory)
        destination.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix in (".json", ".jsonl"):
            shutil.copyfile(path, destination)
        else:
            link_file(path.resolve(), destination)


def _list_job_files(run: Run) -> Iterator[Path]:
    """Yield the result and the log of each job of `run`, and the models that translation needs."""
    final_jobs = {run.get_final_job_name(direction) for direction in run.directions}
    # An adapted model is stored as its difference from the previous job's.
    needs_all_models = get_backend(run.recipe).has_base_model
    for name in (*run.load_training_results(), *run.load_backtranslation_results()):
        job = run.layout.get_job(name)
        paths = [job.result, job.log]
        if needs_all_models or name in final_jobs:
            paths += [job.best_checkpoint, job.ct2_model, job.adapter]
        yield from (file for path in paths for file in list_files(path))
