"""The scores of one system, their JSON form and their text form."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field
from tabulate import tabulate

from lowres.metrics.lexical import LABELS


class Baseline(NamedTuple):
    """A trivial system whose scores are shown beside a real one's."""

    description: str
    warns_if_better: bool


# By their keys under `floors` in JSON.
BASELINES = {
    "source": Baseline("copying the source", True),
    "word_for_word": Baseline("word-for-word translation", True),
    "shuffled": Baseline("the shuffled output", False),
}
_WARNING_METRICS = ("bleu", "chrf")


class ScoreResult(BaseModel):
    """One system's scores on one test set. `result[name]` is the score of the metric `name`.

    The aliases are the documented JSON keys.
    """

    model_config = ConfigDict(validate_by_name=True)

    values: dict[str, float]
    line_count: Annotated[int, Field(alias="lines")]
    skipped_line_count: Annotated[int, Field(alias="skipped_lines")] = 0
    intervals: dict[str, list[float]]
    baselines: Annotated[dict[str, dict[str, float]], Field(alias="floors")]
    signatures: dict[str, str]
    notes: list[str]
    p_values: dict[str, float] | None = None

    def __getitem__(self, metric_name: str) -> float:
        return self.values[metric_name]

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        """Return the result whose `to_dict` gave `fields`."""
        values = {name: fields[name] for name in fields["signatures"]}
        return cls.model_validate({**fields, "values": values})

    def to_dict(self) -> dict[str, Any]:
        """Return the documented JSON form, in which each metric is a top-level key."""
        fields = self.model_dump(by_alias=True, exclude={"values"}, exclude_none=True)
        return {**self.values, **fields, "warnings": self.list_warnings()}

    def merge(self, addition: Self) -> None:
        """Add the metrics of `addition`, which scored the same output."""
        self.values |= addition.values
        self.intervals |= addition.intervals
        self.signatures |= addition.signatures
        self.notes = list(dict.fromkeys(self.notes + addition.notes))
        for key, scores in addition.baselines.items():
            self.baselines[key] = self.baselines.get(key, {}) | scores

    def list_baselines(self) -> list[str]:
        """Return the keys of the baselines that were scored, in the order of BASELINES."""
        return [key for key in BASELINES if key in self.baselines]

    def list_warnings(self) -> list[str]:
        """Return a sentence for each baseline that beats the system in BLEU or chrF."""
        warnings = []
        for key in self.list_baselines():
            baseline_scores = self.baselines[key]
            comparisons = [
                f"{LABELS[name]} {baseline_scores[name]:.2f} against {self[name]:.2f}"
                for name in _WARNING_METRICS
                if round(baseline_scores[name], 2) > round(self[name], 2)
            ]
            if comparisons and BASELINES[key].warns_if_better:
                warnings.append(
                    f"{BASELINES[key].description.capitalize()} scores higher than this system: "
                    f"{', '.join(comparisons)}."
                )
        return warnings


def format_scores(title: str, result: ScoreResult) -> Iterator[str]:
    """Yield the lines of a table of `result` under `title`, then its notes and warnings."""
    baselines = result.list_baselines()
    headers = ["", "score", "95% interval", *(key.replace("_", " ") for key in baselines)]
    if result.p_values:
        headers.append("p vs first")
    rows = []
    for name, (low, high) in result.intervals.items():
        row = [LABELS[name], f"{result[name]:.2f}", f"{low:.1f} to {high:.1f}"]
        for key in baselines:
            baseline_score = result.baselines[key].get(name)
            row.append("" if baseline_score is None else f"{baseline_score:.2f}")
        if result.p_values:
            row.append(f"{result.p_values[name]:.3f}")
        rows.append(row)
    alignments = ["left", *["right"] * (len(headers) - 1)]
    table = tabulate(rows, headers, "plain", colalign=alignments, disable_numparse=True)
    yield f"{title} ({result.line_count:,} lines)"
    yield from (f"  {line}" for line in table.splitlines())
    yield from (f"  Note: {note}" for note in result.notes)
    yield from (f"  WARNING: {warning}" for warning in result.list_warnings())


def describe_baselines(results: Sequence[ScoreResult]) -> str:
    """Return the descriptions of the baselines in `results`, in the order of their columns."""
    return ", ".join(
        baseline.description
        for key, baseline in BASELINES.items()
        if any(key in result.baselines for result in results)
    )


def collect_signatures(results: Sequence[ScoreResult]) -> dict[str, str]:
    """Return the signature of each metric in `results`, by metric name."""
    return {name: text for result in results for name, text in result.signatures.items()}


def format_signatures(results: Sequence[ScoreResult]) -> Iterator[str]:
    """Yield the legend and the metric signatures that follow the tables of `results`."""
    yield f"Baselines: {describe_baselines(results) or 'none'}. Lower TER is better."
    yield from (f"{LABELS[name]}|{text}" for name, text in collect_signatures(results).items())
