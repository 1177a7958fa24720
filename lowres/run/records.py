"""The schemas of a run's JSON files.

An `alias` is the stored key, which never changes. A key that older runs lack has a default, and
keys that this release does not know are preserved.
"""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from lowres.languages import Direction, Language
from lowres.text.orthography import Orthography
from lowres.utils.errors import LowresError, make_corrupted_file_error
from lowres.utils.files import read_json, write_json

RUN_FORMAT = 1

# Values by metric name: `bleu` and `chrf`, or `valid_loss`.
Scores = dict[str, float]
# Line counts by the reason for which the lines were dropped.
DropCounts = dict[str, int]


class Record(BaseModel):
    """A stored JSON object. Construct it with Python names; only assigned fields are stored."""

    model_config = ConfigDict(
        extra="allow", validate_by_name=True, serialize_by_alias=True, defer_build=True
    )

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read the record in `path`. Raises LowresError if the file is missing or corrupted."""
        try:
            return cls.model_validate(read_json(path))
        except ValidationError as error:
            detail = error.errors()[0]
            key = ".".join(map(str, detail["loc"])) or "top level"
            raise make_corrupted_file_error(path, f"{key}: {detail['msg']}") from None

    def save(self, path: Path) -> None:
        """Write the record to `path` atomically."""
        write_json(path, self.to_json())

    def to_json(self) -> dict[str, Any]:
        """Return the JSON object that `save` writes."""
        return self.model_dump(exclude_unset=True)


class InputFileRecord(Record):
    """A file that `prepare` read. `role` is a split, `mono.<code>`, `domain` and so on."""

    path: str
    role: str
    sha256: str
    is_external: Annotated[bool, Field(alias="external")]
    # For a file that `fetch` wrote: where it was downloaded from.
    download_urls: Annotated[list[str], Field(alias="urls")] = []


class CommandRecord(Record):
    """A command line that changed the run, and its start time in UTC."""

    command: str
    time: str


class InitialDecoding(Record):
    """The decoding settings and word lists that a run was trained with, if they changed later."""

    # The resolved recipe's `decoding` section.
    settings: dict[str, Any]
    word_paths: list[str]
    word_files: list[InputFileRecord]


class EnsembleMemberRecord(Record):
    """A run in an ensemble: its directory's name then, and a digest of its models and settings."""

    name: str
    sha256: str


class RunRecord(Record):
    """`run.json`. Only a prepared run has a `language`."""

    format: int
    language: Language | None = None
    # In the parent directory of a multilingual run: the subdirectories, one for each language.
    member_codes: Annotated[list[str], Field(alias="languages")] = []
    # In each of those subdirectories: the same list.
    group_codes: Annotated[list[str], Field(alias="group")] = []
    recipe_source: str = "auto"
    # The recipe as requested, before `prepare` resolved its automatic values.
    requested_recipe: Annotated[dict[str, Any], Field(alias="requested")] = {}
    # The paths given to each data option.
    data_paths: Annotated[dict[str, list[str]], Field(alias="paths")] = {}
    input_files: Annotated[list[InputFileRecord], Field(alias="files")] = []
    package_versions: Annotated[dict[str, str], Field(alias="environment")] = {}
    contrastive_reasons: Annotated[list[str], Field(alias="contrastive")] = []
    commands: list[CommandRecord] = []
    # The jobs that had a result when a stage last ran. Older runs lack it.
    finished_jobs: list[str] | None = None
    # A bundle has only the files that translation reads.
    is_bundle: Annotated[bool, Field(alias="bundle")] = False
    # The runs whose weights this run continues (`--init-from`), oldest first.
    ancestors: "list[AncestorRecord]" = []
    # Whether the validation pairs were trained on, by this run or by an ancestor.
    is_trained_on_valid: Annotated[bool, Field(alias="train_on_valid")] = False
    initial_decoding: InitialDecoding | None = None
    # The sets whose stored evaluation predates a change of decoding settings.
    stale_evaluations: list[str] = []
    # In an ensemble: the runs that `members/` has copies of, in order.
    ensemble_members: Annotated[list[EnsembleMemberRecord], Field(alias="ensemble")] = []

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read `path`, checking the run format first: another format may have another schema."""
        stored = read_json(path)
        if isinstance(stored, dict) and stored.get("format", RUN_FORMAT) != RUN_FORMAT:
            raise LowresError(
                f"{path.parent} is in run format {stored['format']}, and this release reads "
                f"format {RUN_FORMAT}. Upgrade lowres."
            )
        return super().load(path)

    @property
    def model_settings(self) -> dict[str, Any]:
        """The requested recipe's `model` section; empty for a system trained from scratch."""
        return self.requested_recipe.get("model") or {}

    @property
    def kind(self) -> str:
        """`Recipe.kind`, without parsing the recipe."""
        return str(self.model_settings.get("kind", "scratch"))


class PairCounts(Record):
    """The training pairs before and after cleaning."""

    read_count: Annotated[int, Field(alias="read")]
    kept_count: Annotated[int, Field(alias="kept")]
    drop_counts: Annotated[DropCounts, Field(alias="dropped")]


class MonolingualCounts(Record):
    """One language's monolingual text before and after cleaning."""

    line_count: Annotated[int, Field(alias="lines_read")]
    sentence_count: Annotated[int, Field(alias="sentences")]
    drop_counts: Annotated[DropCounts, Field(alias="dropped")]


class HeldOutStatistics(Record):
    """A validation or test set: its size, its overlap with the raw pairs, its suspect lines."""

    line_count: Annotated[int, Field(alias="lines")]
    overlap_count: Annotated[int, Field(alias="also_in_train")]
    suspect_counts: Annotated[DropCounts, Field(alias="suspect")]


class LanguageSummary(Record):
    """What decoding needs to know of one language."""

    orthography: Annotated[Orthography, Field(alias="conventions")]
    max_segment_length: Annotated[int, Field(alias="longest_segment")]


class DataSummary(Record):
    """`data/summary.json`: what `prepare` read, kept and dropped."""

    pairs: PairCounts
    valid_pair_count: Annotated[int, Field(alias="valid_pairs")]
    # By set: `valid`, `test` or `test sources (<code>)`.
    held_out: dict[str, HeldOutStatistics]
    # By language code.
    monolingual: Annotated[dict[str, MonolingualCounts], Field(alias="mono")]
    # None for a pretrained model, which has its own tokenizer.
    vocabulary_size: Annotated[int | None, Field(alias="pieces")]
    # By token file stem, such as `train.en`.
    token_counts: Annotated[dict[str, int], Field(alias="tokens")]
    # By the key of the recipe's `extra` section.
    augmented_pair_counts: Annotated[dict[str, int], Field(alias="extra")] = {}
    transliteration_pair_count: Annotated[int, Field(alias="sound_alikes")] = 0
    # The corrections among the kept pairs, and how many of them the parent run did not have.
    correction_count: Annotated[int, Field(alias="corrections")] = 0
    new_correction_count: Annotated[int, Field(alias="new_corrections")] = 0
    # The lines that an ancestor trained on, by `<set>.<code>`, such as `valid.en`.
    ancestor_overlap_counts: Annotated[dict[str, int], Field(alias="seen_by_ancestors")] = {}
    # By language code, English first.
    languages: dict[str, LanguageSummary]


class HardwareRecord(Record):
    """The machine that trained a model."""

    cpu: str
    thread_count: Annotated[int, Field(alias="threads")]
    gpu: str | None
    precision: str
    process_count: Annotated[int, Field(alias="processes")] = 1


class BaseModelRecord(Record):
    """A pretrained model: a Hub name and commit, or a directory and the hash of its weights."""

    name: str
    revision: str | None
    sha256: str | None


class BitsPerByte(Record):
    """A language model's loss by language code, as released and after training."""

    before: dict[str, float]
    after: dict[str, float]


class DecodingResult(Record):
    """The decoding parameters tuned on the validation set, and the scores with them."""

    valid_scores: Annotated[Scores, Field(alias="valid")] = {}
    # None for a job that is only a starting point for later jobs.
    beam_size: Annotated[int | None, Field(alias="beam")] = None
    length_penalty: float = 1.0
    # The length of the output, relative to the references.
    length_ratio: float | None = None
    rare_word_threshold: Annotated[int, Field(alias="rare_words")] = 0
    min_length_ratio: Annotated[float, Field(alias="length_floor")] = 0


class ModelResult(DecodingResult):
    """The part of a job's result that its backend provides."""

    parameter_count: Annotated[int, Field(alias="parameters")]
    # The size of the validation sample. None means the whole validation set.
    valid_pair_count: Annotated[int | None, Field(alias="valid_pairs")] = None
    fairseq_arguments: list[str] = []
    trained_parameter_count: Annotated[int | None, Field(alias="trained_parameters")] = None
    peak_gigabytes: float | None = None
    # The recipe's `weights`: `all`, `lora` and so on.
    adaptation_method: Annotated[str | None, Field(alias="weights")] = None
    base_model: Annotated[BaseModelRecord | None, Field(alias="base")] = None
    bits_per_byte: Annotated[BitsPerByte | None, Field(alias="bits_a_byte")] = None
    shot_count: Annotated[int | None, Field(alias="shots")] = None
    # Whether the parent run's model was kept, since continuing did not improve on it.
    is_parent_model: Annotated[bool, Field(alias="parent_model")] = False
    # For a model that translates both directions: the decoding result of each.
    directions: dict[str, DecodingResult] = {}


class TrainingResult(ModelResult):
    """A job's `result.json`."""

    task: str
    # The best checkpoint's `update`, and its scores.
    best_validation: Annotated[dict[str, int | float] | None, Field(alias="best")] = None
    # The scores before the first update, if the initial model was validated.
    initial_validation: Annotated[Scores | None, Field(alias="first")] = None
    update_count: Annotated[int, Field(alias="updates")]
    target_token_count: Annotated[int, Field(alias="target_tokens")]
    step_seconds: float | None = None
    wall_seconds: float
    hardware: HardwareRecord
    torch_version: Annotated[str, Field(alias="torch")]

    def select_direction(self, direction: Direction) -> Self:
        """Return this result with the scores and decoding parameters of `direction`."""
        decoding = self.directions.get(str(direction))
        return self.model_validate(self.to_json() | decoding.to_json()) if decoding else self


class AncestorRecord(Record):
    """A copy of the records of a run that was continued, so that it may be moved or deleted."""

    # Its absolute path when it was continued.
    directory: str
    # A digest of its final models.
    sha256: str
    # Its `run.json`, without its ancestors.
    record: RunRecord
    # Its resolved recipe.
    recipe: dict[str, Any]
    summary: DataSummary
    # By job name, in training order.
    results: dict[str, TrainingResult]

    @property
    def name(self) -> str:
        """The last component of `directory`, for documents that must not show local paths."""
        return Path(self.directory).name


class SyntheticPairCounts(Record):
    """One direction's synthetic pairs after filtering."""

    kept_count: Annotated[int, Field(alias="kept")]
    drop_counts: Annotated[DropCounts, Field(alias="dropped")]


class BacktranslationResult(Record):
    """A back-translation round's `result.json`."""

    # By the direction that trains on the pairs.
    pairs: dict[str, SyntheticPairCounts]
    wall_seconds: float
