"""Get a wav.scp entry into libsndfile, so that it reads every sample or we know that it cannot."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import soundfile

from dfasv.formats import containers
from dfasv.formats.containers import BadAudio
from dfasv.formats.sources import Source

LARGEST_PIPE = 4_000_000_000  # bytes
FFMPEG = ["ffmpeg", "-v", "error", "-xerror", "-i", "file:/dev/stdin", "-f", "wav", "-"]


class Sound(soundfile.SoundFile):
    """soundfile seeks after each read, which garbles an MP3 and fails in a FLAC from a pipe."""

    def __init__(self, stream: IO[bytes]) -> None:
        # Not by name, which it would take a format from. It closes what it is given, even on error.
        super().__init__(os.dup(stream.fileno()))

    def seekable(self) -> bool:
        return False


def _unbuffered(written: Any) -> IO[bytes]:
    """libsndfile moves the same file position, behind the back of a buffer."""
    written.flush()
    return written.raw


def _output_of(
    command: list[str], shown: str, stack: ExitStack, given: IO[bytes] | int = subprocess.DEVNULL
) -> IO[bytes]:
    """Run a command to its end. Its output goes to disk, as libsndfile needs to seek."""
    output, messages = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(2))
    with subprocess.Popen(command, stdin=given, stdout=subprocess.PIPE, stderr=messages) as process:
        while process.stdout and (block := process.stdout.read(1 << 20)):
            if output.tell() + output.write(block) > LARGEST_PIPE:
                process.kill()
                raise BadAudio(f"`{shown}` wrote more than the limit of {LARGEST_PIPE:,} bytes")
    # As in `flac -cd FILE | sox ... trim 0 5`, a later command may stop reading an earlier one.
    if process.returncode not in (0, 128 + signal.SIGPIPE):
        messages.seek(max(0, messages.tell() - 1000))
        said = " ".join(messages.read().decode(errors="replace").split())
        raise BadAudio(f"`{shown}` failed with status {process.returncode}: {said}")
    return _unbuffered(output)


def _bytes_of(source: Source, stack: ExitStack) -> IO[bytes]:
    if source.command:
        return _output_of(["bash", "-o", "pipefail", "-c", source.command], source.command, stack)
    if not Path(source.path).is_file():
        archive, _, offset = source.path.rpartition(":")
        if offset.isdecimal() and Path(archive).is_file():
            raise BadAudio("it is in an archive; write 'wav-copy FILE:OFFSET - |' in wav.scp")
        is_folder = source.path and Path(source.path).is_dir()
        raise BadAudio("it is a folder; name its files" if is_folder else "there is no such file")
    try:
        return stack.enter_context(open(source.path, "rb", buffering=0))
    except OSError as error:
        raise BadAudio(f"it cannot be read ({error.strerror})") from None


def _unpacked(stream: IO[bytes], name: str, sphere: dict[str, str], stack: ExitStack) -> IO[bytes]:
    """The stream itself, or a WAV of what libsndfile cannot read."""
    magic = containers.magic(stream)
    if magic[4:8] == b"ftyp" or name.lower().endswith(".aac"):
        if not shutil.which("ffmpeg"):
            raise BadAudio("m4a and aac are read through ffmpeg; install it")
        return _output_of(FFMPEG, "ffmpeg", stack, stream)
    if "shorten" in sphere.get("sample_coding", ""):
        copy = stack.enter_context(tempfile.TemporaryFile())
        copy.write(containers.unshorten(stream))
        return _unbuffered(copy)
    if magic.startswith(b"RIFF") and (data := containers.wav_data(stream)) and not data[1]:
        copy = stack.enter_context(tempfile.TemporaryFile())
        stream.seek(0)
        shutil.copyfileobj(stream, copy)
        copy.seek(data[0])
        copy.write(b"\xff" * 4)  # with a length of 0, libsndfile reads nothing
        return _unbuffered(copy)
    return stream


def decode(source: Source, stack: ExitStack) -> tuple[Sound, bool]:
    """The sound, open until the stack closes, and whether it is a SPHERE file."""
    stream = _bytes_of(source, stack)
    sphere = containers.sphere_fields(stream)
    stream = _unpacked(stream, source.path, sphere, stack)
    if (start := containers.uncounted_mp3(stream)) is not None:
        # In a file, libsndfile stops at a length guessed from the first frame. In a pipe it cannot.
        stream.seek(start)
        cat = stack.enter_context(subprocess.Popen(["cat"], stdin=stream, stdout=subprocess.PIPE))
        assert cat.stdout
        return stack.enter_context(Sound(cat.stdout)), False
    stream.seek(0)
    sound, position = stack.enter_context(Sound(stream)), stream.tell()
    containers.check_whole(stream, sound.frames)
    stream.seek(position)
    return sound, bool(sphere)
