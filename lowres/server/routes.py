"""The routes of the LibreTranslate API."""

import asyncio
import secrets
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from urllib.parse import quote

from fastapi import APIRouter, Request
from pydantic import BaseModel, JsonValue, TypeAdapter
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, JSONResponse

from lowres.documents import DOCUMENT_SUFFIXES, TEXT_SUFFIXES, translate_document
from lowres.documents.html import translate_html
from lowres.server import limits
from lowres.server.batching import BatchKey
from lowres.server.corrections import append_correction
from lowres.server.detection import Detection
from lowres.server.schemas import DirectionRequest, SuggestRequest, TextRequest, TranslateRequest
from lowres.server.service import TranslationService
from lowres.server.uploads import DocumentStore
from lowres.translator import LOW_CONFIDENCE, TranslationResult
from lowres.utils.errors import LowresError

_JSON_OBJECT = TypeAdapter(dict[str, JsonValue])


def _format_detection(detection: Detection) -> dict[str, object]:
    return {"confidence": detection.confidence, "language": detection.language.code}


def _format_text_results(results: Sequence[TranslationResult], nbest: int) -> dict[str, object]:
    """Join the results of one text's lines. Its confidence is that of its least confident line."""
    fields: dict[str, object] = {
        "translatedText": "\n".join(result.text for result in results),
        "confidence": round(min(result.confidence for result in results), 3),
    }
    if nbest > 1:
        fields["alternatives"] = [
            "\n".join(
                result.hypotheses[rank].text if rank < len(result.hypotheses) else result.text
                for result in results
            )
            for rank in range(1, max(len(result.hypotheses) for result in results))
        ]
    return fields


class Routes:
    """The handlers. Every POST must carry `api_key` if there is one."""

    def __init__(
        self,
        service: TranslationService,
        documents: DocumentStore,
        corrections_directory: Path,
        api_key: str | None,
    ) -> None:
        self._service = service
        self._documents = documents
        self._corrections_directory = corrections_directory
        self._api_key = api_key
        self._document_semaphore = asyncio.Semaphore(limits.MAX_PENDING_DOCUMENTS)
        self.router = APIRouter()
        self.router.post("/translate")(self.translate_text)
        self.router.post("/translate_file")(self.translate_file)
        self.router.post("/detect")(self.detect_language)
        self.router.post("/suggest")(self.store_correction)
        self.router.get("/languages")(self.list_languages)
        self.router.get("/download_file/{token}/{name}")(self.download_file)
        self.router.get("/frontend/settings")(self.get_frontend_settings)
        self.router.get("/health")(self.get_health)

    def _parse_fields[Body: BaseModel](
        self, fields: Mapping[str, object], schema: type[Body]
    ) -> Body:
        api_key = str(fields.get("api_key", ""))
        if self._api_key and not secrets.compare_digest(api_key.encode(), self._api_key.encode()):
            raise HTTPException(403, "api_key is missing or wrong.")
        # Clients send null or an empty string for an option that they do not use.
        return schema.model_validate(
            {
                name: value
                for name, value in fields.items()
                if name == "q" or value not in (None, "")
            }
        )

    async def _parse_request[Body: BaseModel](self, request: Request, schema: type[Body]) -> Body:
        if "json" in request.headers.get("content-type", "").lower():
            return self._parse_fields(_JSON_OBJECT.validate_json(await request.body()), schema)
        async with request.form(max_files=0) as form:
            return self._parse_fields({**request.query_params, **form}, schema)

    async def translate_text(self, request: Request) -> JSONResponse:
        """`POST /translate`. With a list as `q`, each field of the response is a list."""
        body = await self._parse_request(request, TranslateRequest)
        items: list[dict[str, object]] = [{} for _ in body.texts]
        indices_by_source: dict[str, list[int]] = {}
        for index, text in enumerate(body.texts):
            source = body.source
            if source == "auto":
                detection = self._service.detect_source(text, body.target)
                items[index]["detectedLanguage"] = _format_detection(detection)
                source = detection.language.code
            indices_by_source.setdefault(source, []).append(index)
        for source, indices in indices_by_source.items():
            translations = await self._translate_texts(
                body, source, [body.texts[i] for i in indices]
            )
            for index, fields in zip(indices, translations, strict=True):
                items[index] |= fields
        if isinstance(body.q, str):
            return JSONResponse(items[0])
        names = items[0] if items else ["translatedText"]
        return JSONResponse({name: [item[name] for item in items] for name in names})

    async def _translate_texts(
        self, body: TranslateRequest, source: str, texts: list[str]
    ) -> list[dict[str, object]]:
        direction = self._service.find_direction(source, body.target)
        key = BatchKey(
            self._service.translators[direction], direction, glossary=tuple(body.glossary.items())
        )
        if body.format == "html":
            translate = partial(self._service.translate_blocking, key)
            extra: dict[str, object] = {"alternatives": []} if body.alternatives else {}
            pages = await asyncio.to_thread(
                lambda: [translate_html(text, direction.target, translate) for text in texts]
            )
            return [{"translatedText": page, **extra} for page in pages]
        key = key._replace(nbest=body.alternatives + 1)
        lines = [text.split("\n") for text in texts]
        results = iter(
            await self._service.translate(key, [line for text in lines for line in text])
        )
        return [_format_text_results(list(islice(results, len(text))), key.nbest) for text in lines]

    async def translate_file(self, request: Request) -> JSONResponse:
        """`POST /translate_file`."""
        async with request.form(max_files=1) as form:
            body = self._parse_fields(form, DirectionRequest)
            upload = form.get("file")
            if not isinstance(upload, UploadFile):
                raise LowresError("Send the document as the multipart field `file`.")
            if self._document_semaphore.locked():
                raise HTTPException(429, "Other documents are being translated. Retry later.")
            source = body.source
            if source == "auto":
                source = self._service.get_only_source(body.target).code
            direction = self._service.find_direction(source, body.target)
            key = BatchKey(self._service.translators[direction], direction)
            translate = partial(self._service.translate_blocking, key)
            async with self._document_semaphore:
                token = await asyncio.to_thread(
                    self._documents.add_document,
                    upload.filename or "",
                    upload.file,
                    direction.target.code,
                    partial(translate_document, direction=direction, translate=translate),
                )
        name = quote(self._documents.get_path(token).name)
        return JSONResponse(
            {"translatedFileUrl": f"{request.base_url}download_file/{token}/{name}"}
        )

    async def download_file(self, token: str) -> FileResponse:
        """`GET /download_file`. It is an attachment, so that an uploaded page never runs here."""
        path = self._documents.get_path(token)
        return FileResponse(path, filename=path.name, media_type="application/octet-stream")

    async def detect_language(self, request: Request) -> JSONResponse:
        """`POST /detect`."""
        body = await self._parse_request(request, TextRequest)
        best, *runners_up = self._service.detect_language(" ".join(body.texts))
        detections = [best, *(detection for detection in runners_up if detection.confidence)]
        return JSONResponse(list(map(_format_detection, detections)))

    async def store_correction(self, request: Request) -> JSONResponse:
        """`POST /suggest`. The response is sent only after the correction is on disk."""
        body = await self._parse_request(request, SuggestRequest)
        source = body.source
        if source == "auto":
            source = self._service.detect_source(body.q, body.target).language.code
        direction = self._service.find_direction(source, body.target)
        await asyncio.to_thread(
            append_correction, self._corrections_directory, direction, body.q, body.s
        )
        return JSONResponse({"success": True})

    async def list_languages(self) -> JSONResponse:
        """`GET /languages`."""
        directions = self._service.translators
        return JSONResponse(
            [
                {
                    "code": language.code,
                    "name": language.name,
                    "targets": [item.target.code for item in directions if item.source == language],
                }
                for language in self._service.languages
            ]
        )

    async def get_frontend_settings(self) -> JSONResponse:
        """`GET /frontend/settings`: what the page needs to know."""
        return JSONResponse(
            {
                "keyRequired": bool(self._api_key),
                "charLimit": limits.MAX_REQUEST_CHARACTERS,
                "supportedFilesFormat": [*DOCUMENT_SUFFIXES, *TEXT_SUFFIXES],
                "lowConfidence": LOW_CONFIDENCE,
            }
        )

    async def get_health(self) -> JSONResponse:
        """`GET /health`."""
        return JSONResponse({"status": "ok"})
