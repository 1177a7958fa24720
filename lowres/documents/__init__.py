"""Translating a document into a copy with the same structure and formatting."""

from lowres.documents.dispatch import (
    DOCUMENT_SUFFIXES,
    TEXT_SUFFIXES,
    require_supported_type,
    translate_document,
)

__all__ = ["DOCUMENT_SUFFIXES", "TEXT_SUFFIXES", "require_supported_type", "translate_document"]
