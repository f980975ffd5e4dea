"""Bytes to typed tables, and back. Types are decided once, at upload; scoring parses by a model's fields."""

from lossforge.schemas.tables import ReadOptions
from lossforge.tables.formats.documents import parse_json
from lossforge.tables.ingest import ingest
from lossforge.tables.notes import Notes
from lossforge.tables.scan import Chunk, scan, scan_columns, scan_frame, scan_rows
from lossforge.tables.source import Source
from lossforge.tables.stored import StoredTable
from lossforge.tables.words import level_key, level_keys, missing_numbers, name_key
from lossforge.tables.writers import MEDIA_TYPES, OutputFormat, TableWriter

__all__ = [
    "MEDIA_TYPES",
    "Chunk",
    "Notes",
    "OutputFormat",
    "ReadOptions",
    "Source",
    "StoredTable",
    "TableWriter",
    "ingest",
    "level_key",
    "level_keys",
    "missing_numbers",
    "name_key",
    "parse_json",
    "scan",
    "scan_columns",
    "scan_frame",
    "scan_rows",
]
