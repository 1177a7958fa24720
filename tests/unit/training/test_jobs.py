from lowres.config.loader import load_recipe
from lowres.languages import find_language
from lowres.training.jobs import get_teacher_directory, plan_jobs


def test_each_job_starts_from_the_last_shared_model():
    overrides = ["backtranslate.updates=5", "backtranslate.rounds=2", "backtranslate.teacher=big"]
    recipe = load_recipe("demo", overrides)
    jobs = plan_jobs(recipe, find_language("as"), companions=["mni"])
    assert [(job.name, job.start, job.synthetic) for job in jobs] == [
        ("pretrain/denoising", None, None),
        ("finetune/joint", "pretrain/denoising", None),
        ("finetune/round-1", "finetune/joint", "backtranslate/round-1"),
        ("finetune/round-2", "finetune/round-1", "backtranslate/round-2"),
        ("finetune/en-as", "finetune/round-2", None),
        ("finetune/as-en", "finetune/round-2", None),
    ]
    assert [job.name for job in jobs if job.companions] == ["pretrain/denoising", "finetune/joint"]
    assert [job.starts_as_translator for job in jobs] == [False, False, True, True, True, True]
    assert [job.name for job in jobs if get_teacher_directory(recipe, job)] == ["finetune/round-1"]
