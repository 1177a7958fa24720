"""Downloading the public corpora into `data/<code>`, as `train.en`, `mono.lus` and so on."""

import http.client
import logging
import os
import urllib.error
import urllib.request
import zlib
from pathlib import Path

from lowres.languages import ENGLISH, Language
from lowres.readers import Corpus, read_corpus
from lowres.utils.errors import LowresError
from lowres.utils.files import atomic_write, read_json, write_json, write_lines
from lowres.utils.outputs import OutputDirectory, hash_file
from lowres.utils.progress import track_progress

logger = logging.getLogger(__name__)

DATA_DIRECTORY = Path("data")
MIRROR_VARIABLE = "LOWRES_MIRROR"
# Maps the digest of each fetched file in its directory to the URLs that it came from.
_SOURCES_FILE = ".lowres-sources.json"

_WMT23_URLS = ["https://data.statmt.org/wmt23/indic-mt/IndicNECorp1.0-20240218T213903Z-001.zip"]
_LORESMT_URLS = [
    "https://raw.githubusercontent.com/loresmt/loresmt-2021/"
    f"c22949f578d6f628ef667690d34395a10cf80a37/data/en_ga/{split}.{side}"
    for split in ("train", "dev", "test.en2ga", "test.ga2en")
    for side in ("en", "ga")
]
_URLS_BY_CODE = dict.fromkeys(("as", "lus", "kha", "mni"), _WMT23_URLS) | {"ga": _LORESMT_URLS}
_NEWS_URL = "https://data.statmt.org/news-crawl/en/news.2023.en.shuffled.deduped.gz"
_NEWS_COMPRESSED_BYTES = 16 << 20
_NEWS_UNCOMPRESSED_BYTES = 64 << 20
_MAX_DOWNLOAD_BYTES = 8 << 30
_BLOCK_BYTES = 1 << 20
_TIMEOUT_SECONDS = 30


class _DownloadError(Exception):
    pass


def ensure_data(language: Language) -> Path:
    """Return the directory `data/<code>` of `language`, downloading into it if it is empty."""
    directory = DATA_DIRECTORY / language.code
    if not _contains_data(directory):
        fetch_language(language, directory)
    return directory


def get_download_urls(path: Path, digest: str) -> list[str]:
    """Return the URLs that `fetch` built the file `path` from, if its SHA-256 is still `digest`."""
    sources_path = path.parent / _SOURCES_FILE
    return list(read_json(sources_path).get(digest, [])) if sources_path.is_file() else []


def fetch_language(language: Language, directory: Path) -> None:
    """Download the public data of `language` into `directory`, unless that holds data already."""
    if _contains_data(directory):
        logger.info(f"{directory} already holds data; nothing is fetched.")
        return
    remedy = (
        f"Put the organisers' files in {directory}, or train.en and train.{language.code} with, if "
        "you have them, valid.* and mono.*."
    )
    if language.code not in _URLS_BY_CODE:
        raise LowresError(f"{language.name} data goes only to registered teams. {remedy}")
    output_directory = directory.resolve()
    OutputDirectory(output_directory.parent).require_writable([output_directory.name])
    urls = _URLS_BY_CODE[language.code]
    cache_directory = output_directory.parent / ".downloads"
    try:
        paths = [download_file(url, cache_directory) for url in urls]
    except _DownloadError as error:
        raise LowresError(f"{error} Run this again to resume. Or, by hand: {remedy}") from None
    try:
        corpus = read_corpus(paths, language)
    except LowresError as error:
        raise LowresError(f"{error} Delete {cache_directory} to download it again.") from None
    for note in corpus.notes:
        logger.info(note)
    if not corpus.get_split("train"):
        raise LowresError(
            f"The download in {cache_directory} has no {language.name} pairs. {remedy}"
        )

    with atomic_write(output_directory) as temporary_directory:
        _write_corpus(corpus, temporary_directory)
        sources = {hash_file(path): urls for path in temporary_directory.iterdir()}
        english_path = temporary_directory / "mono.en"
        if not english_path.exists():
            try:
                write_lines(english_path, _download_english_news(cache_directory))
                sources[hash_file(english_path)] = [_NEWS_URL]
            except (_DownloadError, zlib.error) as error:
                logger.warning(f"{error} Any English text can be put in {directory}/mono.en.")
        write_json(temporary_directory / _SOURCES_FILE, sources)
    if not any(text.language == language for text in corpus.mono):
        logger.warning(
            f"No monolingual {language.name} text was recognized in {cache_directory}. "
            f"Any such text can be put in {directory}/mono.{language.code}."
        )
    logger.info(f"{language.name} data is in {directory}.")


def _contains_data(directory: Path) -> bool:
    return any(directory.glob("[!.]*"))


def _write_corpus(corpus: Corpus, directory: Path) -> None:
    """Write fixed file names, so that no name inside an archive can lead outside `directory`."""
    for language in (ENGLISH, corpus.language):
        for split in {str(text.split) for text in corpus.pairs}:
            write_lines(directory / f"{split}.{language.code}", corpus.get_lines(split, language))
        if texts := [text for text in corpus.mono if text.language == language]:
            lines = (line for text in texts for line in text.lines())
            write_lines(directory / f"mono.{language.code}", lines)


def _download_english_news(cache_directory: Path) -> list[str]:
    """Return the first lines of a shuffled file, which are a random sample of it."""
    compressed = download_file(_NEWS_URL, cache_directory, _NEWS_COMPRESSED_BYTES).read_bytes()
    content = zlib.decompressobj(wbits=31).decompress(compressed, _NEWS_UNCOMPRESSED_BYTES)
    return [line.decode(errors="replace") for line in content.split(b"\n")[:-1]]


def download_file(url: str, directory: Path, prefix_bytes: int | None = None) -> Path:
    """Save `url`, or its first `prefix_bytes`, in `directory`, and return the file's path.

    A partial download there is resumed.
    """
    path = directory / url.rpartition("/")[2]
    if mirror := os.environ.get(MIRROR_VARIABLE):
        url = f"{mirror.rstrip('/')}/{path.name}"
    if path.exists():
        return path
    directory.mkdir(parents=True, exist_ok=True)
    partial_path = path.with_name(f"{path.name}.part")
    # The last byte is requested again, so that the range is valid even for a complete file.
    offset = max(partial_path.stat().st_size - 1, 0) if partial_path.exists() else 0
    request = urllib.request.Request(url, headers={"Range": f"bytes={offset}-"} if offset else {})
    try:
        with (
            urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response,
            partial_path.open("ab") as file,
        ):
            offset = file.truncate(offset if response.status == http.client.PARTIAL_CONTENT else 0)
            size = offset + response.length if response.length is not None else None
            limit = min(size or _MAX_DOWNLOAD_BYTES, prefix_bytes or size or _MAX_DOWNLOAD_BYTES)
            if limit > _MAX_DOWNLOAD_BYTES:
                raise _DownloadError(f"{url} is larger than {_MAX_DOWNLOAD_BYTES >> 30} GiB.")
            with track_progress(path.name, limit, offset) as update_progress:
                while block := response.read1(min(_BLOCK_BYTES, max(limit - offset, 0))):
                    offset += file.write(block)
                    update_progress(offset, "bytes")
            if size and offset < limit:
                raise _DownloadError(f"The connection to {url} was closed early.")
    except (
        urllib.error.URLError,
        http.client.HTTPException,
        ConnectionError,
        TimeoutError,
    ) as error:
        raise _DownloadError(f"Could not download {url} ({error}).") from None
    return partial_path.replace(path)
