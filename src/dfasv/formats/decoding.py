"""Get a wav.scp entry into libsndfile, so that it reads every sample or we know that it cannot."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from typing import IO, Any

import soundfile

from dfasv.formats import containers
from dfasv.formats.containers import BadAudio
from dfasv.formats.sources import Source

LARGEST_PIPE = 4_000_000_000  # bytes


class Sound(soundfile.SoundFile):
    """soundfile seeks after each read, which garbles an MP3 and fails in a FLAC from a pipe."""

    def __init__(self, stream: IO[bytes], **form: Any) -> None:
        # soundfile would guess a format from a name, so it gets a descriptor. That is a duplicate,
        # because soundfile closes what it is given, even on an error.
        super().__init__(os.dup(stream.fileno()), **form)

    def seekable(self) -> bool:
        return False


def _unbuffered(written: Any) -> IO[bytes]:
    """libsndfile moves the same file position, behind the back of a buffer."""
    written.flush()
    return written.raw


def _output_of(command: str, stack: ExitStack) -> IO[bytes]:
    """Run a command to its end. Its output goes to disk, as libsndfile needs to seek."""
    output = stack.enter_context(tempfile.TemporaryFile())
    messages = stack.enter_context(tempfile.TemporaryFile())
    shell = ["bash", "-o", "pipefail", "-c", command]
    with subprocess.Popen(
        shell, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=messages
    ) as process:
        assert process.stdout
        while block := process.stdout.read(1 << 20):
            output.write(block)
            if output.tell() > LARGEST_PIPE:
                process.kill()
                raise BadAudio(f"`{command}` wrote more than the limit of {LARGEST_PIPE:,} bytes")
    # As in `flac -cd FILE | sox ... trim 0 5`, a later command may stop reading an earlier one.
    if process.returncode not in (0, 128 + signal.SIGPIPE):
        messages.seek(max(0, messages.tell() - 1000))
        said = " ".join(messages.read().decode(errors="replace").split())
        raise BadAudio(f"`{command}` failed with status {process.returncode}: {said}")
    return _unbuffered(output)


def _bytes_of(source: Source, stack: ExitStack) -> IO[bytes]:
    if source.command:
        return _output_of(source.command, stack)
    if not os.path.isfile(source.path):
        archive, _, offset = source.path.rpartition(":")
        if offset.isdecimal() and Path(archive).is_file():
            raise BadAudio("it is in an archive; write 'wav-copy FILE:OFFSET - |' in wav.scp")
        if os.path.isdir(source.path):
            raise BadAudio("it is a folder; name its files")
        raise BadAudio("there is no such file, or you may not enter its folder")
    try:
        return stack.enter_context(open(source.path, "rb", buffering=0))
    except OSError as error:
        raise BadAudio(f"it cannot be read ({error.strerror})") from None


def _mended(stream: IO[bytes], sphere: dict[str, str], stack: ExitStack) -> IO[bytes]:
    """The stream itself, or a copy of a SPHERE or WAV file in a form that libsndfile reads."""
    magic = containers.magic(stream)
    if "shorten" in sphere.get("sample_coding", ""):
        copy = stack.enter_context(tempfile.TemporaryFile())
        copy.write(containers.unshorten(stream))
        return _unbuffered(copy)
    data = containers.wav_data(stream) if magic.startswith(b"RIFF") else None
    if data:
        place, length = data
        if length == 0:  # libsndfile would read nothing, so the copy states the largest length.
            copy = stack.enter_context(tempfile.TemporaryFile())
            stream.seek(0)
            shutil.copyfileobj(stream, copy)
            copy.seek(place)
            copy.write(b"\xff" * 4)
            return _unbuffered(copy)
    return stream


def decode(source: Source, stack: ExitStack) -> tuple[Sound, bool]:
    """The sound, open until the stack closes, and whether it is a SPHERE file."""
    stream = _bytes_of(source, stack)
    sphere = containers.sphere_fields(stream)
    stream = _mended(stream, sphere, stack)
    try:
        return _through_libsndfile(stream, stack), bool(sphere)
    except soundfile.LibsndfileError:
        sound = _through_ffmpeg(stream, stack)
        containers.check_whole(stream, sound.frames)
        return sound, bool(sphere)


def _through_ffmpeg(stream: IO[bytes], stack: ExitStack) -> Sound:
    from dfasv.formats.ffmpeg import decoded_blocks  # Most corpora never pay for this import.

    copy = stack.enter_context(tempfile.TemporaryFile())
    count = 0
    for block, rate in stack.enter_context(closing(decoded_blocks(stream))):
        copy.write(block.tobytes())
        count += len(block)
        containers.check_length(count, rate)
        if copy.tell() > LARGEST_PIPE:
            raise BadAudio(f"it decodes to more than the limit of {LARGEST_PIPE:,} bytes; split it")
    if not count:
        raise BadAudio("it is empty")
    samples = _unbuffered(copy)
    samples.seek(0)
    form = {"format": "RAW", "subtype": "PCM_16", "samplerate": rate, "channels": block.shape[1]}
    return stack.enter_context(Sound(samples, **form))


def _through_libsndfile(stream: IO[bytes], stack: ExitStack) -> Sound:
    start = containers.uncounted_mp3(stream)
    if start is not None:
        # In a file, libsndfile stops at a length guessed from the first frame. In a pipe it cannot.
        stream.seek(start)
        cat = stack.enter_context(subprocess.Popen(["cat"], stdin=stream, stdout=subprocess.PIPE))
        assert cat.stdout
        try:
            return stack.enter_context(Sound(cat.stdout))
        except soundfile.LibsndfileError:
            cat.kill()  # It shares the file's position with the decoder that is tried next.
            cat.wait()
            raise
    stream.seek(0)
    sound = stack.enter_context(Sound(stream))
    position = stream.tell()
    containers.check_whole(stream, sound.frames)
    stream.seek(position)
    return sound
