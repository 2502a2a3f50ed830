"""What libsndfile does not tell about an audio file: whether it is whole, and how to unpack it."""

import os
import re
import struct
from typing import IO

UNKNOWN_LENGTHS = (0, 0x7FFFF000, 0x7FFFFFFF, 0xFFFFFFFF)  # what programs write into a pipe
LONGEST_OGG_PAGE = 65307


class BadAudio(Exception):
    """Says what is wrong with one recording."""


def wav_data(stream: IO[bytes]) -> tuple[int, int] | None:
    """Where a WAV's data chunk states its length, and the length stated."""
    stream.seek(12)
    for _ in range(1000):
        if len(header := stream.read(8)) < 8:
            break
        name, length = struct.unpack("<4sI", header)
        if name == b"data":
            return stream.tell() - 4, length
        stream.seek(length + length % 2, os.SEEK_CUR)
    return None


def sphere_fields(stream: IO[bytes]) -> dict[str, str]:
    stream.seek(0)
    text = stream.read(4096).partition(b"end_head")[0].decode("latin-1")
    return dict(re.findall(r"^(\w+) -\w+ (.*?)\s*$", text, re.M))


def check_whole(stream: IO[bytes], magic: bytes, frames: int) -> None:
    """libsndfile reads a truncated file without complaint. `frames` is what it found."""
    size = stream.seek(0, os.SEEK_END)
    whole = True
    if magic.startswith(b"RIFF") and (data := wav_data(stream)):
        place, length = data
        whole = length in UNKNOWN_LENGTHS or length >= 0x7FFF0000 or place + 4 + length <= size + 1
    elif magic.startswith(b"NIST_1A"):
        stated = sphere_fields(stream).get("sample_count", "")
        whole = not stated.isdecimal() or int(stated) <= frames
    elif magic.startswith(b"FORM"):
        whole = int.from_bytes(magic[4:8], "big") + 8 <= size + 1
    elif magic.startswith(b"OggS"):  # its last page must be complete, and marked as the last
        stream.seek(max(0, size - LONGEST_OGG_PAGE))
        tail = stream.read()
        ends = (found.start() for found in re.finditer(rb"OggS\x00[\x04-\x07].{21}", tail, re.S))
        whole = any(
            i + 27 + tail[i + 26] + sum(tail[i + 27 :][: tail[i + 26]]) <= len(tail) for i in ends
        )
    if not whole:
        raise BadAudio("it is cut short")


def states_its_length(stream: IO[bytes]) -> bool:
    """Whether an MP3 has the header that counts its frames. Without one the length is a guess."""
    stream.seek(0)
    tag = stream.read(10)
    skip = (
        10 + sum(byte << 7 * (3 - i) for i, byte in enumerate(tag[6:])) if tag[:3] == b"ID3" else 0
    )
    stream.seek(skip)
    return re.search(b"Xing|Info", stream.read(64)) is not None


def unshorten(stream: IO[bytes]) -> bytes:
    """A shorten-compressed SPHERE file as a WAV."""
    import desphere

    stream.seek(0)
    try:
        return desphere.transcode_bytes(stream.read())
    except (desphere.DesphereError, ValueError, LookupError) as error:
        raise BadAudio(f"its shorten data is damaged ({error})") from None
