"""How are TREC documents and topics read?"""

import html
import re
from collections.abc import Collection
from typing import Any, BinaryIO

from ...shard.kernels.jit import Array
from .rows import MAX_RECORD_BYTES, TOO_LONG, Block, RecordGatherer, Rows
from .text_file import TextFile

_NUMBER = re.compile(r"<DOCNO>([^<]*)</DOCNO>|(?<=^<DOC) id=[\"']([^\"']*)[^>]*", re.I)
_HIDDEN_OPENS = re.compile(
    r"<(DOCHDR|DOCOLDNO|DOCID|FILEID|FIRST|SECOND|script|style)\b|<(!)--", re.I
)
_ONLY_COMMENTS = re.compile(rb"(?>\s*<!--.*?-->)*+\s*", re.S)
_TAG = re.compile(r"</?[A-Za-z!?][^<>]*>")
_TOPIC_PART = re.compile(
    r"<(num|title|desc|narr)>\s*(?:(?:Number|Topic|Description|Narrative)\s*:)?([^<]*)", re.I
)


class _Tagged(TextFile):
    tag = ""

    def record_of(self, markup: str) -> dict[str, Any]:
        raise NotImplementedError

    def end_of_block(self, file: BinaryIO, start: int, block_bytes: int) -> int:
        stop, closing = super().end_of_block(file, start, block_bytes), f"</{self.tag}>".encode()
        while (line := file.readline(MAX_RECORD_BYTES)) and not line.upper().rstrip().endswith(
            closing
        ):
            if file.tell() > stop + MAX_RECORD_BYTES:
                raise self.error_at(stop, TOO_LONG)
        return file.tell()

    def parse(self, data: Array, block: Block, wanted: Collection[str]) -> Rows:
        gatherer, line, tag = RecordGatherer(wanted), 0, self.tag.encode()
        for piece in re.split(rb"(?=<%s[\s>])|(?<=</%s>)" % (tag, tag), data.tobytes(), flags=re.I):
            markup = b"" if _ONLY_COMMENTS.fullmatch(piece) else piece.strip()
            try:
                if markup and not re.fullmatch(
                    rb"<%s[\s>].*</%s>" % (tag, tag), markup, re.I | re.S
                ):
                    raise ValueError(f"this text is not within <{self.tag}> and </{self.tag}>")
                if markup:
                    gatherer.add(line, self.record_of(markup.decode()))
            except ValueError as error:
                gatherer.reject(line, error, markup)
            line += piece.count(b"\n")
        return gatherer.rows(line)


class TrecDocuments(_Tagged):
    tag = "DOC"

    def record_of(self, markup: str) -> dict[str, Any]:
        if not (number := _NUMBER.search(markup)):
            raise ValueError("the document has no <DOCNO>")
        text = _visible(markup[: number.start()] + markup[number.end() :])
        return {
            "docno": (number[1] or number[2] or "").strip(),
            "text": " ".join(html.unescape(_TAG.sub(" ", text)).split()),
        }


class TrecTopics(_Tagged):
    tag = "TOP"

    def record_of(self, markup: str) -> dict[str, Any]:
        parts = {name.lower(): " ".join(text.split()) for name, text in _TOPIC_PART.findall(markup)}
        number = parts.pop("num", "")
        # Topic 051 is 51 in its judgements.
        return {"id": str(int(number)) if number.isdecimal() else number, **parts}


def _visible(markup: str) -> str:
    """Without headers, scripts and comments. An unclosed one stays, and costs a single search."""
    kept, place = [], 0
    while opened := _HIDDEN_OPENS.search(markup, place):
        closing = re.compile(f"</{opened[1]}>" if opened[1] else "-->", re.I)
        if not (closed := closing.search(markup, opened.end())):
            break
        kept.append(markup[place : opened.start()])
        place = closed.end()
    return " ".join([*kept, markup[place:]])
