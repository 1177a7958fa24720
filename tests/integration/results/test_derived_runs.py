import json
import shutil

from lowres.reporting.checklist import write_checklist
from lowres.reporting.html_report import write_report
from lowres.reporting.status import format_status, read_status
from lowres.run.records import AncestorRecord, EnsembleMemberRecord
from lowres.run.run import Run


def test_the_checklist_of_an_ensemble_covers_members_and_their_ancestors(tiny_run, tmp_path):
    directory = tmp_path / "ensemble"
    shutil.copytree(tiny_run.directory, directory, ignore=shutil.ignore_patterns("finetune"))
    for number in (1, 2):
        member = Run(shutil.copytree(tiny_run.directory, directory / "members" / str(number)))
        member.record.ancestors = [
            AncestorRecord(
                directory="/deleted/parent",
                sha256="0" * 64,
                record=tiny_run.record,
                recipe=tiny_run.recipe.model_dump(mode="json"),
                summary=tiny_run.summary,
                results=tiny_run.load_training_results(),
            )
        ]
        member.record.save(member.layout.record)
    record = Run(directory).record
    record.ensemble_members = [EnsembleMemberRecord(name=name, sha256=name) for name in "ab"]
    record.save(directory / "run.json")
    run = Run(directory)

    checklist = write_checklist(run).read_text(encoding="utf-8")
    assert "One ensemble of 2 runs" in checklist
    assert "Member 2 (b): Pairs: 400 kept" in checklist
    assert checklist.count("Ancestor parent: finetune/joint:") == 1
    assert checklist.count("## Resolved recipe") == 3
    assert json.loads(run.layout.checklist_json.read_text(encoding="utf-8"))["runs"] == 2
    assert "  Ensemble of: a, b" in format_status(read_status(directory))

    page = write_report([run, tiny_run], tmp_path / "report").read_text(encoding="utf-8")
    assert "An ensemble of 2 runs" in page
    assert (tmp_path / "report/figures/ensemble-curves.pdf").is_file()
