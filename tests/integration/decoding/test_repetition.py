"""The repetition penalty."""

import shutil

import yaml

from lowres import Translator
from lowres.languages import ENGLISH


def test_repetition_penalty_applies_only_to_beam_search(demo_run, tmp_path):
    directory = shutil.copytree(demo_run.directory, tmp_path / "run")
    recipe = yaml.safe_load((directory / "recipe.yaml").read_text())
    recipe["decoding"]["repetition_penalty"] = 50
    (directory / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    sources = demo_run.read_text("train", demo_run.language)[:200]

    def count_repeated_words(run_directory, beam):
        lines = Translator(run_directory).translate(sources, ENGLISH.code, beam=beam)
        return sum(len(words) - len(set(words)) for words in map(str.split, lines))

    assert count_repeated_words(directory, 5) < count_repeated_words(demo_run.directory, 5) / 2
    assert count_repeated_words(directory, 1) == count_repeated_words(demo_run.directory, 1)
