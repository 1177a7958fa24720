import gzip
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from support import read_pair_tuples, run_cli

from lowres import LowresError
from lowres.corpus.download import fetch_language
from lowres.corpus.input_records import record_input_files
from lowres.languages import find_language
from lowres.readers import read_corpus


def build_archive():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        directory = "IndicNECorp1.0/English-Mizo"
        archive.writestr(f"{directory}/parallel/en-lus-train-en.txt", "The sun is up.\n")
        archive.writestr(f"{directory}/parallel/en-lus-train-lus.txt", "Ni a chhuak.\n")
        archive.writestr(f"{directory}/monolingual/lus.txt", "A tha e.\n")
        archive.writestr(f"{directory}/crawl.txt", "Hriat loh.\n")
        archive.writestr("../../escape/mono.lus", "Pawn.\n")
    return content.getvalue()


class MirrorHandler(BaseHTTPRequestHandler):
    """Serves by file extension, supports ranges, and truncates its first response."""

    def do_GET(self):
        body = {
            "zip": build_archive(),
            "gz": gzip.compress(b"News.\nMore news.\n"),
            "en": b"The day.\n",
            "ga": "An lá.\n".encode(),
        }
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        content = body[self.path.rpartition(".")[2]][start:]
        self.server.range_starts.append(start)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:200] if len(self.server.range_starts) == 1 else content)

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), MirrorHandler)
    server.range_starts = []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("LOWRES_MIRROR", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    server.shutdown()
    server.server_close()


def test_truncated_download_resumes_and_writes_only_fixed_names(mirror, tmp_path):
    directory = tmp_path / "data/lus"
    with pytest.raises(LowresError, match="resume"):
        fetch_language(find_language("lus"), directory)
    assert not directory.exists()
    result = run_cli("fetch", "--lang", "mz", cwd=tmp_path)
    assert "crawl.txt" in result.stdout + result.stderr
    assert mirror.range_starts[:2] == [0, 199]
    assert read_pair_tuples(directory, lang="lus") == [("The sun is up.", "Ni a chhuak.")]
    assert (directory / "mono.en").read_text() == "News.\nMore news.\n"
    assert (directory / "mono.lus").read_text() == "A tha e.\n"
    assert not list(tmp_path.parent.rglob("escape"))

    (directory / "mono.lus").write_text("Edited by the user.\n")
    records = record_input_files(read_corpus([directory], find_language("lus")))
    urls = {Path(record.path).name: " ".join(record.download_urls) for record in records}
    assert "IndicNECorp" in urls["train.lus"]
    assert "news-crawl" in urls["mono.en"]
    assert not urls["mono.lus"]


def test_fetch_refuses_to_replace_hidden_files(mirror, tmp_path):
    (tmp_path / ".notes").write_text("The user's.")
    with pytest.raises(LowresError, match=r"\.notes"):
        fetch_language(find_language("ga"), tmp_path)
    assert not mirror.range_starts


def test_irish_download_keeps_its_splits(mirror, tmp_path):
    fetch_language(find_language("ga"), tmp_path / "ga")
    assert (tmp_path / "ga/test.ga").read_text(encoding="utf-8") == "An lá.\n" * 2
    assert (tmp_path / "ga/valid.en").read_text() == "The day.\n"


@pytest.mark.parametrize("lang", ["lus", "tgj"])
def test_prepare_without_a_download_names_the_files_to_provide(mirror, tmp_path, lang):
    message = run_cli("prepare", "run", "--lang", lang, cwd=tmp_path, fails=True).stderr
    assert f"data/{lang}" in message
    assert f"train.{lang}" in message
