"""Checking an NRRD or MetaImage file's compressed voxels. ITK ignores the checksum, and returns noise."""

import re
import zlib
from pathlib import Path
from typing import BinaryIO

_CHUNK = 2**14  # inflates to 17 MB at the most
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


def check_compressed(path: Path, size: int) -> None:
    """Raise unless the voxels are uncompressed, or inflate to `size` bytes with the right checksum."""
    with path.open("rb") as stream:
        fields = text_header(stream)
        if fields.get(b"encoding") not in (b"gzip", b"gz") and fields.get(b"compresseddata", b"").lower() != b"true":
            return
        detached = fields.get(b"datafile") or fields.get(b"elementdatafile", b"LOCAL")
        if detached.upper() == b"LOCAL":
            _inflate(stream, size)
            return
    with (path.parent / detached.decode()).open("rb") as stream:
        _inflate(stream, size)


def text_header(stream: BinaryIO) -> dict[bytes, bytes]:
    """NRRD's ends at an empty line, and MetaImage's with ElementDataFile."""
    fields: dict[bytes, bytes] = {}
    while b"elementdatafile" not in fields and (line := stream.readline().strip()):
        key, *value = re.split(rb"[:=]", line, maxsplit=1)
        fields[key.replace(b" ", b"").lower()] = b"".join(value).strip()
    return fields


def _inflate(stream: BinaryIO, size: int) -> None:
    inflater, total = zlib.decompressobj(_GZIP_OR_ZLIB), 0
    while total <= size and (chunk := inflater.unused_data or stream.read(_CHUNK)):
        if inflater.eof:  # gzip may come in several members
            inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
        total += len(inflater.decompress(chunk))
        if inflater.eof and total == size:
            return
    raise ValueError("The compressed voxels are not whole")
