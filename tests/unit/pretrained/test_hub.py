"""Downloading and loading released models."""

import hashlib
import json

import httpx2
import huggingface_hub
import pytest
import safetensors.torch
import tiny_models
from huggingface_hub.utils._http import default_client_factory
from sentencepiece import SentencePieceProcessor

from lowres import LowresError
from lowres.corpus.data_paths import DataPaths
from lowres.pretrained.base_model import load_released_model
from lowres.pretrained.hub import locate_model
from lowres.pretrained.tokenizer_io import load_tokenizer
from lowres.run.records import BaseModelRecord
from lowres.stages.prepare import PrepareRequest, prepare_run


@pytest.fixture
def serve_hub(monkeypatch, tmp_path):
    """Return a function that makes `handler` answer every Hub request, in this process."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # The client's retry delays.

    def install_handler(handler):
        transport = httpx2.MockTransport(handler)
        huggingface_hub.set_client_factory(lambda: httpx2.Client(transport=transport))

    yield install_handler
    huggingface_hub.set_client_factory(default_client_factory)


def test_gated_model_is_reported_with_the_remedy(serve_hub, tiny_corpus, tmp_path):
    serve_hub(lambda request: httpx2.Response(403, headers={"X-Error-Code": "GatedRepo"}))
    request = PrepareRequest("mz", DataPaths([tiny_corpus]), "indictrans2-lora")
    with pytest.raises(LowresError, match=r"accept its terms.*HF_TOKEN"):
        prepare_run(tmp_path / "run", request)
    assert not (tmp_path / "run").exists()


def test_interrupted_download_is_reported_and_then_completed(serve_hub):
    commit = "a" * 40
    files = {"config.json": b"{}", "model-1.safetensors": b"1", "model-2.safetensors": b"22"}
    failing_names = {"model-2.safetensors"}

    def stream_file(name):
        if name in failing_names:
            raise httpx2.RemoteProtocolError("peer closed connection")
        yield files[name]

    def handle_request(request):
        digests = {name: hashlib.sha1(content).hexdigest() for name, content in files.items()}
        if "/tree/" in request.url.path:
            entries = [
                {"type": "file", "path": name, "size": len(content), "oid": digests[name]}
                for name, content in files.items()
            ]
            return httpx2.Response(200, json=entries)
        name = request.url.path.rpartition("/")[2]
        headers = {
            "X-Repo-Commit": commit,
            "ETag": digests[name],
            "Content-Length": str(len(files[name])),
        }
        content = stream_file(name) if request.method == "GET" else b""
        return httpx2.Response(200, headers=headers, content=content)

    serve_hub(handle_request)
    record = BaseModelRecord(name="acme/model", revision=commit, sha256=None)
    with pytest.raises(LowresError, match="was interrupted"):
        locate_model(record)
    failing_names.clear()
    directory = locate_model(record)
    assert {path.name: path.read_bytes() for path in directory.iterdir()} == files

    serve_hub(lambda request: pytest.fail("a complete snapshot needs no request"))
    assert locate_model(record) == directory


@pytest.mark.parametrize("defect", ["missing", "resized", "truncated"])
def test_incomplete_weights_are_refused(tmp_path, defect):
    path = tiny_models.write_language_model(tmp_path) / "model.safetensors"
    weights = safetensors.torch.load(path.read_bytes())
    key = "model.layers.1.mlp.up_proj.weight"
    if defect == "missing":
        del weights[key]
    elif defect == "resized":
        weights[key] = weights[key][:3]
    content = safetensors.torch.save(weights, {"format": "pt"})
    path.write_bytes(content[:-100] if defect == "truncated" else content)
    with pytest.raises(LowresError, match="Cannot load" if defect == "truncated" else key):
        load_released_model(tmp_path, is_language_model=True)


@pytest.mark.parametrize(
    ("tokenizer_class", "file_name"),
    [("MBart50Tokenizer", "sentencepiece.bpe.model"), ("T5Tokenizer", "spiece.model")],
)
def test_tokenizer_with_only_a_sentencepiece_file_loads(tmp_path, tokenizer_class, file_name):
    model, _ = tiny_models.train_sentencepiece(tuple(tiny_models.ENGLISH_LINES))
    (tmp_path / file_name).write_bytes(model)
    config = {"tokenizer_class": tokenizer_class}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    expected = SentencePieceProcessor(model_proto=model).encode("the king", out_type=str)
    assert load_tokenizer(tmp_path).tokenize("the king") == expected


def test_truncated_tokenizer_is_reported(tmp_path):
    path = tiny_models.write_language_model(tmp_path) / "tokenizer.json"
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(LowresError, match="Cannot load the tokenizer"):
        load_tokenizer(tmp_path)
