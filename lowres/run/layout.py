"""Every path inside a run directory. These names are part of the stored format."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lowres.languages import Direction
from lowres.text.vocabulary import VOCABULARY_FILE

RUN_RECORD_FILE = "run.json"
SUMMARY_FILE = "summary.json"
LOCK_FILE = ".lock"
BEST_CHECKPOINT_FILE = "checkpoint_best.pt"
LAST_CHECKPOINT_FILE = "checkpoint_last.pt"
RESULT_FILE = "result.json"
LOG_FILE = "log.jsonl"
CT2_DIRECTORY = "ctranslate2"
PROBE_FILE = "probe.json"
SCORES_FILE = "scores.json"
JOINT_JOB = "finetune/joint"
CAUSAL_LM_JOB = "pretrain/causal_lm"
TRAINING_STAGES = ("pretrain", "backtranslate", "finetune")

# The user's word list, rare words, spelling variants and the transliteration model.
LexiconKind = Literal["words", "rare", "forms", "sounds"]


@dataclass(frozen=True)
class DataLayout:
    """The files that `prepare` writes. `directory` is a run's `data/`, or its staging directory."""

    directory: Path

    @property
    def summary(self) -> Path:
        return self.directory / SUMMARY_FILE

    @property
    def vocabulary(self) -> Path:
        return self.directory / VOCABULARY_FILE

    @property
    def held_out_keys(self) -> Path:
        return self.directory / "held_out.keys"

    @property
    def bilingual_lexicon(self) -> Path:
        return self.directory / "lexicon.json"

    @property
    def dropped_lines(self) -> Path:
        return self.directory / "dropped.tsv"

    @property
    def probe(self) -> Path:
        return self.directory / PROBE_FILE

    @property
    def corrections(self) -> Path:
        return self.directory / "corrections.jsonl"

    @property
    def ancestors(self) -> "DataLayout":
        """The training text and monolingual hashes of every run that this run continues."""
        return DataLayout(self.directory / "ancestors")

    def get_parent_checkpoint(self, direction: Direction | None) -> Path:
        """Return the parent's weights for `direction`, or with None for both directions."""
        return self.directory / "parent" / f"{direction or 'joint'}" / BEST_CHECKPOINT_FILE

    def get_text_path(self, split: str, code: str) -> Path:
        """Return the text file of `split` in language `code`. It is also the token files' stem."""
        return self.directory / f"{split}.{code}"

    def get_monolingual_hashes_path(self, code: str) -> Path:
        """Return the file with a hash of each monolingual sentence in language `code`."""
        return self.directory / f"mono.{code}.hashes"

    def get_known_words_path(self, code: str) -> Path:
        """Return the list of the words that the training pairs have in language `code`."""
        return self.directory / f"words.{code}"

    def get_lexicon_path(self, kind: LexiconKind, direction: Direction) -> Path:
        """Return the JSON table of `kind` for `direction`."""
        return self.directory / f"{kind}.{direction}.json"

    def get_tokenizer_directory(self, direction: Direction | None) -> Path:
        """Return a pretrained model's tokenizer directory; with None, that of both directions."""
        return self.directory / (f"model.{direction}" if direction else "model")

    def get_examples_stem(self, job_name: str) -> Path:
        """Return the stem of the tokenized examples of a pretrained model's job."""
        return self.directory / f"examples.{job_name.replace('/', '.')}"


@dataclass(frozen=True)
class JobLayout:
    """The files of one training job, such as `finetune/joint`."""

    directory: Path

    @property
    def result(self) -> Path:
        """Written last, so it exists only once the job is finished."""
        return self.directory / RESULT_FILE

    @property
    def best_checkpoint(self) -> Path:
        return self.directory / BEST_CHECKPOINT_FILE

    @property
    def last_checkpoint(self) -> Path:
        return self.directory / LAST_CHECKPOINT_FILE

    @property
    def log(self) -> Path:
        return self.directory / LOG_FILE

    @property
    def fairseq_log(self) -> Path:
        return self.directory / "train.log"

    @property
    def ct2_model(self) -> Path:
        return self.directory / CT2_DIRECTORY

    @property
    def adapter(self) -> Path:
        return self.directory / "adapter"

    @property
    def lock(self) -> Path:
        return self.directory / LOCK_FILE

    @property
    def has_model(self) -> bool:
        """Whether the job has saved a model in any form, or a result."""
        paths = (self.result, self.ct2_model, self.adapter)
        return any(path.exists() for path in paths) or any(self.directory.glob("checkpoint*.pt"))


@dataclass(frozen=True)
class BacktranslationLayout:
    """The files of one round of back-translation, such as `backtranslate/round-1`."""

    directory: Path

    @property
    def result(self) -> Path:
        return self.directory / RESULT_FILE

    def get_shard_path(self, file_name: str) -> Path:
        """Return the path of one shard of translated pairs."""
        return self.directory / "pairs" / file_name

    def get_token_stem(self, direction: Direction, code: str) -> Path:
        """Return the stem of the token files of side `code` of the pairs for `direction`."""
        return self.directory / f"{direction}.{code}"


@dataclass(frozen=True)
class EvaluationLayout:
    """The files of one evaluated test set."""

    directory: Path

    @property
    def scores(self) -> Path:
        return self.directory / SCORES_FILE

    def get_reference_path(self, code: str) -> Path:
        """Return the test set's side in language `code`."""
        return self.directory / f"reference.{code}"

    def get_output_path(self, code: str) -> Path:
        """Return the system's translations into language `code`."""
        return self.directory / f"output.{code}"


@dataclass(frozen=True)
class RunLayout:
    """The paths of the run in `directory`."""

    directory: Path

    @property
    def record(self) -> Path:
        return self.directory / RUN_RECORD_FILE

    @property
    def recipe(self) -> Path:
        return self.directory / "recipe.yaml"

    @property
    def data(self) -> DataLayout:
        return DataLayout(self.directory / "data")

    @property
    def evaluations(self) -> Path:
        return self.directory / "evaluate"

    @property
    def checklist_markdown(self) -> Path:
        return self.directory / "checklist.md"

    @property
    def checklist_json(self) -> Path:
        return self.directory / "checklist.json"

    def list_jobs(self) -> list[JobLayout]:
        """Return the paths of each job or back-translation round that has a directory."""
        paths = (path for stage in TRAINING_STAGES for path in self.directory.glob(f"{stage}/*/"))
        return [JobLayout(path) for path in paths]

    def get_job(self, job_name: str) -> JobLayout:
        """Return the paths of the job `job_name` (`TrainingJob.name`)."""
        return JobLayout(self.directory / job_name)

    def get_backtranslation(self, round_name: str) -> BacktranslationLayout:
        """Return the paths of the round `round_name` (`TrainingJob.synthetic`)."""
        return BacktranslationLayout(self.directory / round_name)

    def get_evaluation(self, set_name: str) -> EvaluationLayout:
        """Return the paths of the evaluation on the test set `set_name`."""
        return EvaluationLayout(self.evaluations / set_name)

    def get_sibling(self, code: str) -> "RunLayout":
        """Return the layout of language `code` of the multilingual run that this run is in."""
        return RunLayout(self.directory.resolve().parent / code)

    def get_ensemble_member(self, index: int) -> "RunLayout":
        """Return the layout of an ensemble's copy of its member `index`, counted from 0."""
        return RunLayout(self.directory / "members" / str(index + 1))

    def list_evaluation_names(self) -> list[str]:
        """Return the sorted names of the test sets that have stored scores."""
        return sorted(path.parent.name for path in self.evaluations.glob(f"[!.]*/{SCORES_FILE}"))

    def list_finished_jobs(self, pattern: str) -> list[str]:
        """Return the names that match the glob `pattern` and have a result, in numeric order."""
        results = self.directory.glob(f"{pattern}/{RESULT_FILE}")
        names = [path.parent.relative_to(self.directory).as_posix() for path in results]
        return sorted((name for name in names if "/." not in name), key=lambda n: (len(n), n))
