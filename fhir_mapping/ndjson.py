"""NDJSON files, gzipped or not, read in blocks of whole lines."""

import gzip
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import orjson

from feature_catalogue import BedsideError
from fhir_mapping.elements import Json

SUFFIXES = (".ndjson", ".ndjson.gz", ".jsonl", ".jsonl.gz")
BLOCK_BYTES = 2 << 20
LONGEST_LINE = 64 << 20


class Block(NamedTuple):
    file: str
    first_line: int
    content: bytes

    def lines_with(self, text: bytes) -> Iterator[bytes]:
        """Finding text is far quicker than parsing, or even splitting, every line."""
        found = self.content.find(text)
        while found >= 0:
            start = self.content.rfind(b"\n", 0, found) + 1
            end = self.content.find(b"\n", found) + 1 or len(self.content)
            yield self.content[start:end]
            found = self.content.find(text, end)


def is_ndjson(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def files_in(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if p.is_file() and not p.name.startswith("."))


def blocks(path: Path) -> Iterator[Block]:
    line = 1
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            while content := file.read(BLOCK_BYTES):
                rest = file.readline(LONGEST_LINE)
                if len(rest) == LONGEST_LINE:
                    raise BedsideError(f"{path} has a line of over {LONGEST_LINE >> 20} MB.")
                if line == 1 and b"\0" in content[:100]:
                    raise BedsideError(f"{path} is not UTF-8 text, which NDJSON must be.")
                content = (content + rest).removeprefix(BOM_UTF8)
                yield Block(path.name, line, content)
                line += content.count(b"\n")
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise BedsideError(f"{path} is damaged or cut short: {error}") from None


def parse_line(line: bytes) -> Json | None:
    """The resource on a line, or None if it does not hold one."""
    try:
        resource = orjson.loads(line)
    except orjson.JSONDecodeError:
        return None
    return resource if isinstance(resource, dict) and "resourceType" in resource else None
