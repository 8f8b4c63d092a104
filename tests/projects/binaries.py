"""Takes objects and fatbins apart. It shares no code with kiln's own check of hits, and leaves out less."""

import re
import struct
from collections.abc import Iterator

import zstandard

SYMBOLS, STRINGS, RELA, NO_BITS = 2, 3, 4, 8
ZSTD = 0x8000


def parts_of(data: bytes, name: str = "") -> Iterator[tuple[str, bytes]]:
    """In the file's order, with nvcc's process id blanked in temporary names."""
    if data.startswith(b"\x7fELF\2\1"):
        yield from _sections(data, name)
    elif data.startswith(b"\x50\xed\x55\xba"):
        yield from _images(data, name)
    else:
        yield name or "contents", re.sub(rb"tmpxft_[0-9a-f]{8}", b"tmpxft_", data)


def _sections(data: bytes, prefix: str) -> Iterator[tuple[str, bytes]]:
    """Names stand in place of their offsets: how string tables share suffixes depends on the process id."""
    table, count, names = struct.unpack_from("<Q12xHH", data, 40)
    headers = [struct.unpack_from("<IIQQQQIIQQ", data, table + 64 * index) for index in range(count)]
    if not headers:
        raise SystemExit("an ELF file has no sections, or more than its header can count")

    def string(section: int, offset: int) -> bytes:
        start = headers[section][4] + offset
        return data[start : data.index(0, start)]

    yield f"{prefix}ELF header", data[:32] + data[48:60]
    for name_at, kind, flags, address, start, size, link, info, alignment, _ in headers[1:]:
        name = prefix + string(names, name_at).decode()
        body = data[start : start + size]
        yield f"{name} header", repr((kind, flags, address, link, info, alignment)).encode()
        if kind == SYMBOLS:
            symbols = struct.iter_unpack("<I20s", body)
            yield from parts_of(b"\n".join(string(link, at) + b" " + rest for at, rest in symbols), name)
        elif kind == NO_BITS:
            yield name, str(size).encode()
        elif kind != STRINGS:
            yield from parts_of(body, name)


def _images(data: bytes, prefix: str) -> Iterator[tuple[str, bytes]]:
    """An image that is packed with LZ4, as by CUDA 12, is compared as it is."""
    at, size = struct.unpack_from("<HQ", data, 6)
    end = at + size
    while at < end:
        kind, header_size, size, packed_size, arch, flags = struct.unpack_from("<H2xIQI8xI8xQ", data, at)
        header, image = data[at : at + header_size], data[at + header_size : at + header_size + size]
        if flags & ZSTD:
            image = zstandard.ZstdDecompressor().decompressobj().decompress(image[:packed_size])
        name = f"{prefix} {'sm' if kind == 2 else 'compute'}_{arch} "
        yield from parts_of(header[:8] + header[20:], f"{name}entry")
        yield from parts_of(image, name)
        at += header_size + size
    yield from parts_of(data[end:], f"{prefix} end")
