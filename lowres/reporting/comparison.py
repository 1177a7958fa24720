"""The comparison of systems that were scored in one direction on one set."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from lowres.languages import Direction
from lowres.metrics.published import PublishedScore, find_published_scores, hash_test_set
from lowres.metrics.scoring import compute_pairwise_p_values
from lowres.reporting.run_report import RunReport
from lowres.stages.evaluate import BASE_SUFFIX
from lowres.stages.evaluation_files import EvaluationResult

SIGNIFICANCE_LEVEL = 0.05
_LOWER_IS_BETTER = ("ter",)


@dataclass
class SystemRow:
    """One system's `evaluation`, and its rank among the systems of a comparison."""

    label: str
    report: RunReport
    evaluation: EvaluationResult
    best_metrics: set[str] = field(default_factory=set)
    # By metric, against the best system in that metric. The best system has none.
    p_values: dict[str, float] = field(default_factory=dict)

    @property
    def is_contaminated(self) -> bool:
        """Whether the system was trained on lines of the set, which only a stored note records."""
        return any("lines were trained on" in note for note in self.evaluation.scores.notes)


@dataclass(frozen=True)
class Comparison:
    """The `rows` that share a `direction` and the content of a set, whatever its name."""

    direction: Direction
    set_name: str
    rows: list[SystemRow]
    published_scores: list[PublishedScore]

    @property
    def line_count(self) -> int:
        """The number of scored lines."""
        return self.rows[0].evaluation.scores.line_count


def compare_systems(reports: Sequence[RunReport]) -> list[Comparison]:
    """Return a comparison for each direction and set of `reports`, grouped by direction."""
    groups: dict[Direction, dict[str, list[SystemRow]]] = defaultdict(lambda: defaultdict(list))
    for report in reports:
        for evaluation in report.evaluations:
            digest = hash_test_set(evaluation.direction, evaluation.sources, evaluation.references)
            groups[evaluation.direction][digest].append(SystemRow(report.name, report, evaluation))
    comparisons = []
    for direction, rows_by_digest in groups.items():
        names = [
            rows[0].evaluation.name.removesuffix(BASE_SUFFIX) for rows in rows_by_digest.values()
        ]
        name_counts = Counter(names)
        for name, (digest, rows) in zip(names, rows_by_digest.items(), strict=True):
            for row in rows:
                if row.evaluation.name != name:
                    row.label += f" ({row.evaluation.name})"
            _rank_rows(rows)
            set_name = f"{name} {digest[:6]}" if name_counts[name] > 1 else name
            published_scores = find_published_scores(digest, direction)
            comparisons.append(Comparison(direction, set_name, rows, published_scores))
    return comparisons


def _rank_rows(rows: Sequence[SystemRow]) -> None:
    """Set `best_metrics` and `p_values` in `rows`. A metric needs two systems to have a best."""
    if len(rows) < 2:
        return
    triples = [_list_scored_lines(row.evaluation) for row in rows]
    p_values = compute_pairwise_p_values(
        [[[output for _, _, output in lines]] for lines in triples],
        [reference for _, reference, _ in triples[0]],
    )
    for metric in {metric for row in rows for metric in row.evaluation.scores.values}:
        values = {
            index: row.evaluation.scores[metric]
            for index, row in enumerate(rows)
            if metric in row.evaluation.scores.values
        }
        if len(values) < 2:
            continue
        select_best = min if metric in _LOWER_IS_BETTER else max
        best_index = select_best(values, key=values.__getitem__)
        for index, value in values.items():
            if value == values[best_index]:
                rows[index].best_metrics.add(metric)
            elif metric in p_values:
                rows[index].p_values[metric] = p_values[metric][index][best_index]


def _list_scored_lines(evaluation: EvaluationResult) -> list[tuple[str, str, str]]:
    """Return the source, reference and output of each scored line."""
    lines = zip(evaluation.sources, evaluation.references, evaluation.outputs, strict=True)
    return [line for line in lines if line[0].strip() and line[1].strip()]
