"""What libsndfile does not tell about an audio file: whether it is whole, and how to unpack it."""

import os
import re
import struct
from typing import IO

PLACEHOLDER_LENGTHS = range(0x7FFF0000, 1 << 32)  # what programs write into a pipe
LONGEST_OGG_PAGE = 65307
LONGEST_HOURS = 6
LAYER_BITS = 0b110  # AAC frames begin like those of MP3, but with a layer of 0.


class BadAudio(Exception):
    """Says what is wrong with one recording."""


class TwoSides(BadAudio):
    """Two people, each on a channel. The cure depends on the command, which adds its own."""

    CORPUS_CURE = (
        "for a folders corpus, name the speaker's side with --channel left or --channel right; "
        "in Kaldi's tables, name one in column 5 of `segments` (0 or 1), or write "
        "'sph2pipe -f wav -p -c 1 FILE |' or 'sox FILE -t wav - remix 1 |' in wav.scp"
    )

    def __init__(self, reason: str = "its two channels are the two sides of a call") -> None:
        super().__init__(reason)


def magic(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    return stream.read(36)


def check_length(samples: int, rate: int) -> None:
    if samples > LONGEST_HOURS * 3600 * rate:
        raise BadAudio(f"it is longer than the limit of {LONGEST_HOURS} hours; split it")


def wav_data(stream: IO[bytes]) -> tuple[int, int] | None:
    """Where a WAV's data chunk states its length, and the length stated."""
    stream.seek(12)
    for _ in range(1000):
        header = stream.read(8)
        if len(header) < 8:
            break
        name, length = struct.unpack("<4sI", header)
        if name == b"data":
            return stream.tell() - 4, length
        stream.seek(length + length % 2, os.SEEK_CUR)
    return None


def sphere_fields(stream: IO[bytes]) -> dict[str, str]:
    """The fields of a SPHERE file's header. Any other kind of file has none."""
    if not magic(stream).startswith(b"NIST_1A"):
        return {}
    stream.seek(0)
    text = stream.read(4096).partition(b"end_head")[0].decode("latin-1")
    return dict(re.findall(r"^(\w+) -\w+ (.*?)\s*$", text, re.M))


def check_whole(stream: IO[bytes], frames: int) -> None:
    """libsndfile reads a truncated file without complaint. `frames` is what it found."""
    head = magic(stream)
    size = stream.seek(0, os.SEEK_END)
    data = wav_data(stream) if head.startswith((b"RIFF", b"RF64")) else None
    whole = True
    if data:
        place, length = data
        if head.startswith(b"RF64"):
            length = int.from_bytes(head[28:36], "little")
        whole = length in PLACEHOLDER_LENGTHS or place + 4 + length <= size + 1
    elif head.startswith(b"NIST_1A"):
        stated = sphere_fields(stream).get("sample_count", "")
        whole = not stated.isdecimal() or int(stated) <= frames
    elif head.startswith(b"FORM"):
        whole = int.from_bytes(head[4:8], "big") + 8 <= size + 1
    elif head.startswith(b"OggS"):  # Its last page must be complete, and marked as the last.
        stream.seek(max(0, size - LONGEST_OGG_PAGE))
        tail = stream.read()
        ends = (found.start() for found in re.finditer(rb"OggS\x00[\x04-\x07].{21}", tail, re.S))
        whole = any(_ogg_page_end(tail, start) <= len(tail) for start in ends)
    if not whole:
        raise BadAudio("it is cut short")


def _ogg_page_end(data: bytes, start: int) -> int:
    """A page is a header of 27 bytes, whose last counts the sizes that follow, and the contents."""
    sizes_start, count = start + 27, data[start + 26]
    return sizes_start + count + sum(data[sizes_start : sizes_start + count])


def uncounted_mp3(stream: IO[bytes]) -> int | None:
    """Where the frames start, if this is an MP3 without the header that counts them."""
    head = magic(stream)
    start = 0
    if head.startswith(b"ID3"):  # A tag's header of 10 bytes ends with its size, in base 128.
        size = 0
        for digit in head[6:10].ljust(4, b"\0"):
            size = 128 * size + digit
        start = 10 + size
    stream.seek(start)
    frame = re.match(rb"\0*(\xff[\xe0-\xff].{62})", stream.read(4096), re.S)
    if not frame:
        return None
    header = frame[1]
    is_aac = (header[1] & LAYER_BITS) == 0
    is_counted = re.search(b"Xing|Info", header)
    if is_aac or is_counted:
        return None
    return start + frame.start(1)


def unshorten(stream: IO[bytes]) -> bytes:
    """A shorten-compressed SPHERE file as a WAV."""
    import desphere

    stream.seek(0)
    try:
        return desphere.transcode_bytes(stream.read())
    except (desphere.DesphereError, ValueError, LookupError) as error:
        raise BadAudio(f"its shorten data is damaged ({error})") from None
