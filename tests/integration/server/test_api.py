import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import requests
from libretranslatepy import LibreTranslateAPI
from support import read_pair_tuples, run_cli, start_server

from lowres import Translator
from lowres.server import limits

SENTENCE = "The farmer helps the king."
INTO_DEMO = {"source": "en", "target": "demo"}


@pytest.fixture(scope="module")
def translate(demo_run):
    translator = Translator(demo_run.directory)
    return lambda *lines: translator.translate(lines, "demo", spelling="natural")


def post_json(url, route, headers=None, **fields):
    return requests.post(f"{url}/{route}", json=INTO_DEMO | fields, headers=headers, timeout=60)


def test_libretranslate_client(server_url, translate):
    client = LibreTranslateAPI(server_url, api_key="ignored")
    (expected,) = translate(SENTENCE)
    assert client.translate(SENTENCE, "en", "demo") == expected
    assert client.translate(SENTENCE, "auto", "demo") == expected
    assert client.detect(SENTENCE)[0]["language"] == "en"
    assert client.detect(expected)[0]["language"] == "demo"
    assert {item["code"]: item["targets"] for item in client.languages()} == {
        "en": ["demo"],
        "demo": ["en"],
    }


def test_list_gives_a_list_for_each_field(server_url, translate):
    texts = [SENTENCE, "", f"The king.\n\n{SENTENCE}"]
    body = post_json(server_url, "translate", q=texts, source="auto", alternatives=2).json()
    assert body["translatedText"] == ["\n".join(translate(*text.split("\n"))) for text in texts]
    assert [item["language"] for item in body["detectedLanguage"]] == ["en"] * 3
    assert [len(alternatives) for alternatives in body["alternatives"]] == [2, 0, 2]
    assert body["translatedText"][0] not in body["alternatives"][0]


def test_html_and_glossary_in_form_fields(server_url):
    fields = {
        "q": "<p>The <b>farmer</b> helps the king.</p>",
        "format": "html",
        "glossary": json.dumps({"king": "<Rex>"}),
    }
    response = requests.post(f"{server_url}/translate", data=INTO_DEMO | fields, timeout=60)
    page = response.json()["translatedText"]
    assert page.count("<b>") == page.count("</b>") == 1
    assert "&lt;Rex&gt;" in page
    assert "farmer" not in page


def test_concurrent_requests_get_their_own_translations(server_url, demo_run, translate):
    lines = demo_run.read_text("valid", demo_run.directions[0].source)[:48]
    with ThreadPoolExecutor(16) as pool:
        responses = pool.map(lambda line: post_json(server_url, "translate", q=line), lines)
    assert [response.json()["translatedText"] for response in responses] == translate(*lines)


def test_uploaded_file_is_downloaded_as_an_attachment(server_url, translate):
    files = {"file": ("../../a b.html", f"<p>{SENTENCE}</p>")}
    body = requests.post(f"{server_url}/translate_file", INTO_DEMO, files=files, timeout=60).json()
    assert body["translatedFileUrl"].startswith(f"{server_url}/download_file/")
    download = requests.get(body["translatedFileUrl"], timeout=60)
    assert download.content.decode() == f"<p>{translate(SENTENCE)[0]}</p>"
    assert download.headers["content-disposition"].startswith("attachment")


@pytest.mark.parametrize(
    ("route", "options", "message"),
    [
        ("translate", {"json": INTO_DEMO}, "q: Field required"),
        ("translate", {"json": ["a"]}, "Invalid request"),
        ("translate", {"data": "{", "headers": {"content-type": "application/json"}}, "JSON"),
        ("translate", {"json": {"q": "a", "source": "en", "target": "lus"}}, "not en-lus"),
        ("translate", {"json": INTO_DEMO | {"q": "a" * 50_001}}, "50,000 characters"),
        ("translate", {"json": INTO_DEMO | {"q": ["a"] * 1001}}, "1,000 lines"),
        ("translate", {"json": INTO_DEMO | {"q": "a", "alternatives": 11}}, "alternatives"),
        ("translate", {"data": INTO_DEMO | {"q": "a", "glossary": "["}}, "glossary"),
        ("translate", {"data": "a" * (limits.MAX_BODY_BYTES + 1)}, "larger than 1 MB"),
        ("suggest", {"json": INTO_DEMO | {"q": "a", "s": " "}}, "s: "),
        ("translate_file", {"data": INTO_DEMO}, "multipart"),
        ("translate_file", {"data": INTO_DEMO, "files": {"file": ("a.pdf", "x")}}, ".docx"),
        ("translate_file", {"data": INTO_DEMO, "files": {"file": ("a.docx", "x")}}, "Word"),
    ],
)
def test_invalid_request_gets_status_400(server_url, route, options, message):
    response = requests.post(f"{server_url}/{route}", timeout=60, **options)
    assert response.status_code == 400
    assert message in response.json()["error"]


@pytest.mark.parametrize(
    "headers", [{"Origin": "http://site.test"}, {"Origin": "null"}, {"Host": "site.test:5000"}]
)
def test_cross_site_write_is_refused(server_url, corrections_directory, headers):
    response = post_json(server_url, "suggest", headers, q="cross-site", s="b")
    assert response.status_code == 403
    assert not any("cross-site" in p.read_text() for p in corrections_directory.rglob("*.jsonl"))


def test_full_queue_gets_status_429(server_url):
    port = int(server_url.rpartition(":")[2])
    head = (
        b"POST /detect HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        b"Content-Length: 9\r\nExpect: 100-continue\r\n\r\n"
    )
    with ExitStack() as stack:
        for _ in range(limits.MAX_PENDING_REQUESTS):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", port), 60))
            connection.sendall(head)
            assert b"100" in connection.recv(100)
        assert post_json(server_url, "translate", q="a").status_code == 429
    deadline = time.monotonic() + 30
    while post_json(server_url, "translate", q="a").status_code != 200:
        assert time.monotonic() < deadline


def test_other_host_needs_an_api_key(demo_run):
    process = run_cli("serve", demo_run.directory, "--host", "0.0.0.0", fails=True)
    assert "LOWRES_API_KEY" in process.stderr


def test_api_key_is_enforced(demo_run):
    environment = os.environ | {"LOWRES_API_KEY": "secret"}
    with start_server(demo_run.directory, env=environment) as (_, url):
        assert post_json(url, "translate", q="a", api_key="wrong").status_code == 403
        assert post_json(url, "suggest", q="a", s="b").status_code == 403
        assert post_json(url, "translate", q="a", api_key="secret").status_code == 200


def test_sigkill_loses_no_acknowledged_correction(demo_run, tmp_path):
    acknowledged = []
    with start_server(demo_run.directory, "--corrections", tmp_path) as (process, url):

        def send_correction(index):
            pair = (f'The king has "{index}" cows, and the farmer.', f"=রাজা {index} গরু।")
            try:
                post_json(url, "suggest", q=pair[0], s=pair[1]).raise_for_status()
            except requests.RequestException:
                return
            acknowledged.append(pair)
            if len(acknowledged) >= 40:
                process.kill()

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(send_correction, range(200)))
    assert 40 <= len(acknowledged) < 200
    assert set(acknowledged) <= set(read_pair_tuples(tmp_path, language=demo_run.language))


def test_server_imports_neither_torch_nor_fairseq(demo_run):
    program = (
        "import sys, pathlib, lowres.server.app as app;"
        "app.TranslationService([pathlib.Path(sys.argv[1])]);"
        "print(sorted({'torch', 'fairseq'} & set(sys.modules)))"
    )
    output = subprocess.check_output([sys.executable, "-c", program, demo_run.directory], text=True)
    assert output.strip() == "[]"
