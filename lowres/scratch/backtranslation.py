"""One round of back-translation: synthetic pairs from the previous job's model, or a teacher."""

import logging
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import joblib
import torch
from joblib.externals.loky import get_reusable_executor

from lowres.corpus.data_selection import rank_rows
from lowres.corpus.summary import format_synthetic
from lowres.corpus.token_file import TokenFile, write_tokens
from lowres.languages import Direction
from lowres.run.records import BacktranslationResult, SyntheticPairCounts
from lowres.run.run import Run
from lowres.scratch.backtranslation_shards import (
    EncodedShard,
    ShardModel,
    TranslationShard,
    process_shard,
)
from lowres.scratch.ct2_conversion import write_ctranslate2
from lowres.text.vocabulary import Vocabulary
from lowres.training.checkpoints import load_checkpoint
from lowres.training.jobs import METHODS, Teacher, TrainingJob, derive_seed
from lowres.utils.hardware import get_cpu_count
from lowres.utils.progress import track_progress

logger = logging.getLogger(__name__)

_SHARD_LINES = 1000
# A worker process takes seconds to start, which fewer shards would not repay.
_MIN_SHARDS_PER_WORKER = 4
_MAX_WORKERS = 12


class BacktranslationRound:
    """The synthetic data of `job`. A `teacher` translates the directions that it has."""

    def __init__(self, run: Run, job: TrainingJob, teacher: Teacher | None = None) -> None:
        assert job.synthetic and job.start
        self._run = run
        self._name = job.synthetic
        self._teacher = teacher
        self._layout = run.layout.get_backtranslation(job.synthetic)
        self._checkpoint = run.layout.get_job(job.start).best_checkpoint
        self._vocabulary = Vocabulary(run.layout.data.directory)

    def write(self) -> None:
        """Translate the shards that are missing, and store the pairs that pass the filters."""
        if self._layout.result.exists():
            return
        start_time = time.monotonic()
        shards = list(self._plan_shards())
        encoded = self._process_shards(shards)
        counts = {}
        for direction in self._run.directions:
            parts = [
                part
                for shard, part in zip(shards, encoded, strict=True)
                if shard.training_direction == direction
            ]
            counts[str(direction)] = self._write_token_files(direction, parts)
        for line in format_synthetic(self._name, counts):
            logger.info(line)
        wall_seconds = round(time.monotonic() - start_time, 1)
        BacktranslationResult(pairs=counts, wall_seconds=wall_seconds).save(self._layout.result)

    def _plan_shards(self) -> Iterator[TranslationShard]:
        run = self._run
        config = run.recipe.backtranslate
        inputs = dict.fromkeys(chain.from_iterable(METHODS[method] for method in config.methods))
        for direction in run.directions:
            code = direction.source.code
            for split, is_sampled in inputs:
                stem = run.layout.data.get_text_path(split, code)
                if not TokenFile.exists(stem):
                    continue
                text = TokenFile(stem)
                order_seed = derive_seed(run.recipe.seed, self._name, stem.name)
                rows = rank_rows(run.layout.data, split, code, len(self._vocabulary), order_seed)
                max_length = run.summary.languages[code].max_segment_length
                rows = rows[text.lengths[rows] <= max_length][: config.sentences]
                for start in range(0, len(rows), _SHARD_LINES):
                    name = f"{stem.name}.{'sampled' if is_sampled else 'beam'}.{start}.json"
                    seed = derive_seed(run.recipe.seed, self._name, name) if is_sampled else None
                    path = self._layout.get_shard_path(name)
                    shard_rows = rows[start : start + _SHARD_LINES]
                    yield TranslationShard(path, text, shard_rows, direction, seed)

    def _process_shards(self, shards: Sequence[TranslationShard]) -> list[EncodedShard]:
        """Each shard has a separate seed, so the result does not depend on the worker count."""
        recipe = self._run.recipe
        worker_count = min(get_cpu_count(), _MAX_WORKERS, len(shards) // _MIN_SHARDS_PER_WORKER)
        if self._teacher or not worker_count:
            worker_count = 1
        thread_count = torch.get_num_threads()
        encoded = []
        with (
            tempfile.TemporaryDirectory() as temporary_directory,
            track_progress(self._name, sum(len(shard.rows) for shard in shards)) as show_progress,
        ):
            model = ShardModel(self._run.directory, Path(temporary_directory), self._checkpoint)
            write_ctranslate2(
                load_checkpoint(self._checkpoint)["model"],
                recipe.network.heads,
                self._vocabulary.pieces,
                model.ct2_directory,
                quantize=True,
            )
            results = joblib.Parallel(worker_count, return_as="generator", batch_size=1)(
                joblib.delayed(process_shard)(model, shard, recipe.backtranslate, self._teacher)
                for shard in shards
            )
            line_count = 0
            for shard, result in zip(shards, results, strict=True):
                encoded.append(result)
                line_count += len(shard.rows)
                show_progress(line_count, "sentences translated")
        if worker_count > 1:
            get_reusable_executor().shutdown(wait=True)  # Idle workers would hold GPU memory.
        torch.set_num_threads(thread_count)  # CTranslate2 has set OpenMP to one thread.
        return encoded

    def _write_token_files(
        self, direction: Direction, parts: Sequence[EncodedShard]
    ) -> SyntheticPairCounts:
        sources = [line for part in parts for line in part.sources]
        targets = [line for part in parts for line in part.targets]
        if sources:
            write_tokens(self._layout.get_token_stem(direction, direction.source.code), sources)
            write_tokens(self._layout.get_token_stem(direction, direction.target.code), targets)
        drop_counts = sum((part.drop_counts for part in parts), Counter[str]())
        return SyntheticPairCounts(kept_count=len(sources), drop_counts=dict(drop_counts))
