"""The runs that a run derives from: the ancestors that it continues, and an ensemble's members."""

from collections.abc import Mapping
from typing import NamedTuple

from lowres.run.records import DataSummary, RunRecord, TrainingResult
from lowres.run.run import Run


class Predecessor(NamedTuple):
    """The records of one such run. `sha256` identifies its models."""

    label: str
    sha256: str
    record: RunRecord
    recipe: Mapping[str, object]
    summary: DataSummary
    results: Mapping[str, TrainingResult]
    is_ensemble_member: bool = False


def list_predecessors(run: Run) -> list[Predecessor]:
    """Return the distinct predecessors of `run`, each after those that it derives from."""
    predecessors = {
        (ancestor.directory, ancestor.sha256): Predecessor(
            f"Ancestor {ancestor.name}",
            ancestor.sha256,
            ancestor.record,
            ancestor.recipe,
            ancestor.summary,
            ancestor.results,
        )
        for trained_run in run.trained_runs
        for ancestor in trained_run.record.ancestors
    }
    members = zip(run.record.ensemble_members, run.ensemble_members, strict=True)
    return [
        *predecessors.values(),
        *(
            Predecessor(
                f"Member {number} ({record.name})",
                record.sha256,
                member.record,
                member.recipe.model_dump(mode="json"),
                member.summary,
                member.load_training_results(),
                is_ensemble_member=True,
            )
            for number, (record, member) in enumerate(members, 1)
        ),
    ]
