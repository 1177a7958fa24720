import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import ctranslate2
import pytest
from in_process import read_tree
from sacrebleu import corpus_bleu, corpus_chrf
from support import ROOT, run_cli, run_fairseq, write_text_lines

from lowres import LowresError, Translator
from lowres.run.methods import list_methods
from lowres.stages.export import export_runs
from lowres.text.vocabulary import Vocabulary
from lowres.utils.files import escape_markdown

SENTENCE = "The old farmer helps the king in the market."
DRIVER_CODE = """
import json, sys
sentence, sources = json.load(sys.stdin)
print(json.dumps([translate(sentence), translate_batch(sources)]))
assert "lowres" not in sys.modules
"""


@pytest.fixture(scope="module")
def get_export(demo_run, build_once):
    """Return a function from a format to the directory of the demo run's export in it."""

    def export_once(export_format):
        command = ["export", demo_run.directory, "--format", export_format, "--out"]
        return build_once(f"export-{export_format}", lambda path: run_cli(*command, path))

    return export_once


@pytest.fixture
def export_copy(get_export, tmp_path):
    return shutil.copytree(get_export("ctranslate2"), tmp_path / "out")


@pytest.mark.parametrize("export_format", ["ctranslate2", "fairseq"])
def test_model_card_code_reaches_its_score_without_lowres(demo_run, get_export, export_format):
    direction = demo_run.directions[0]
    directory = get_export(export_format) / str(direction)
    card = (directory / "README.md").read_text()
    code = re.search(r"```python\n(.*)```", card, re.DOTALL)[1]
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    output = subprocess.check_output(
        [sys.executable, "-c", code + DRIVER_CODE],
        input=json.dumps([SENTENCE, demo_run.read_text("valid", direction.source)]),
        cwd=directory,
        encoding="utf-8",
        env=os.environ | {"PATH": search_path},
    )
    translation, hypotheses = json.loads(output)
    assert [translation] == Translator(demo_run.directory).translate([SENTENCE], to="demo")
    references = [demo_run.read_text("valid", direction.target)]
    bleu = corpus_bleu(hypotheses, references).score
    chrf = corpus_chrf(hypotheses, references).score
    assert f"The code below scores BLEU {bleu:.1f} and chrF {chrf:.1f}" in card
    for method in list_methods(demo_run, direction):
        assert escape_markdown(method) in card


def test_exported_greedy_output_equals_fairseq_output(demo_run, get_export):
    sources = demo_run.read_text("test", demo_run.language)[:50]
    checkpoint = demo_run.layout.get_job("finetune/demo-en").best_checkpoint
    arguments = ["--user-dir", ROOT / "user_dir", "--task", "lowres_translation"]
    arguments += ["--directions", "demo-en", "--path", checkpoint]
    arguments += ["--beam", 1, "--buffer-size", 50, "--batch-size", 50]
    log = run_fairseq("interactive", demo_run.data, *arguments, text="\n".join(sources))
    expected = re.findall(r"^H-\d+\t.*\t(.*)", log, re.MULTILINE)

    vocabulary = Vocabulary(demo_run.data)
    pieces = [["<2en>", *vocabulary.encode_source(line)] for line in sources]
    model = ctranslate2.Translator(str(get_export("ctranslate2") / "demo-en"))
    results = model.translate_batch(pieces, beam_size=1)
    assert [" ".join(result.hypotheses[0]) for result in results] == expected


@pytest.mark.parametrize("export_format", ["ctranslate2", "fairseq"])
def test_complete_export_is_not_replaced(demo_run, export_copy, export_format):
    with pytest.raises(LowresError, match="already holds"):
        export_runs([demo_run], export_format, export_copy)


def test_interrupted_export_resumes(demo_run, export_copy):
    expected = read_tree(export_copy)
    (export_copy / "demo-en").rename(export_copy / ".demo-en.partial")
    export_runs([demo_run], "ctranslate2", export_copy)
    assert read_tree(export_copy) == expected


def test_partial_export_of_another_run_is_not_completed(tiny_run, export_copy):
    shutil.rmtree(export_copy / "demo-en")
    before = read_tree(export_copy)
    with pytest.raises(LowresError, match="en-demo already holds"):
        export_runs([tiny_run], "ctranslate2", export_copy)
    assert read_tree(export_copy) == before


def test_user_file_is_refused_before_any_export(demo_run, tmp_path):
    path = write_text_lines(tmp_path / "demo-en/notes.txt", ["mine"])
    with pytest.raises(LowresError, match="demo-en already holds"):
        export_runs([demo_run], "ctranslate2", tmp_path)
    assert list(read_tree(tmp_path)) == [path]
