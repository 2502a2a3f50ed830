"""Any recording, from a file or a command, as mono samples at one rate and one scale."""

import io
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from dfasv.formats import containers
from dfasv.formats.containers import BadAudio

EXTENSIONS = {".wav", ".sph", ".flac", ".ogg", ".opus", ".mp3", ".m4a", ".aac", ".aif", ".aiff"}
LONGEST_HOURS = 6
LARGEST_PIPE = 4_000_000_000  # bytes
LOWEST_RATE = 8000
BLOCK = 1 << 19  # samples
TWO_SIDES = (
    "its two channels are the sides of a call; name one in column 5 of `segments` (0 or 1), "
    "or write 'sph2pipe -f wav -p -c 1 FILE |' or 'sox FILE -t wav - remix 1 |' in wav.scp"
)


class Source(NamedTuple):
    """A wav.scp entry: a file, or a command that writes audio."""

    path: str = ""
    channel: int | None = None
    span: tuple[float, float] | None = None  # seconds, from sph2pipe -t
    command: str = ""


def parse_source(entry: str) -> Source:
    """We read SPHERE ourselves, so a plain call of sph2pipe counts as a file and a channel."""
    if not entry.endswith("|"):
        return Source(entry)
    command = entry[:-1].strip()
    try:
        program, *words = shlex.split(command)
        flags = {}
        while len(words) > 1 and words[0] in ("-f", "-c", "-t", "-p"):
            flag = words.pop(0)
            flags[flag] = "" if flag == "-p" else words.pop(0)
        if Path(program).name == "sph2pipe" and len(words) == 1 and "$" not in command:
            start, _, end = flags.get("-t", ":").partition(":")
            span = (float(start or 0), float(end or "inf")) if "-t" in flags else None
            return Source(words[0], int(flags["-c"]) - 1 if "-c" in flags else None, span)
    except ValueError:
        pass
    return Source(command=command)


def source_entry(source: Source) -> str:
    """The wav.scp entry that `parse_source` reads back."""
    if source.command:
        return f"{source.command} |"
    if source.channel is None and source.span is None:
        return source.path
    flags = f" -c {source.channel + 1}" if source.channel is not None else ""
    flags += " -t {}:{}".format(*source.span) if source.span else ""
    return f"sph2pipe -f wav -p{flags} {shlex.quote(source.path)} |"


def _output_of(command: list[str], shown: str, stack: ExitStack) -> IO[bytes]:
    """Run a command to its end. Its output goes to disk, as libsndfile needs to seek."""
    output, messages = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(2))
    pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, stderr=messages, **pipes) as process:
        while process.stdout and (block := process.stdout.read(1 << 20)):
            if output.tell() + output.write(block) > LARGEST_PIPE:
                process.kill()
                raise BadAudio(f"`{shown}` wrote more than the limit of {LARGEST_PIPE:,} bytes")
    if process.returncode:
        messages.seek(max(0, messages.tell() - 1000))
        said = " ".join(messages.read().decode(errors="replace").split())
        raise BadAudio(f"`{shown}` failed with status {process.returncode}: {said}")
    return output


@contextmanager
def open_audio(source: Source) -> Iterator["Recording"]:
    """Raises BadAudio for anything that is wrong with the recording."""
    import soundfile

    with ExitStack() as stack:
        stream: IO[bytes]
        if source.command:
            shell = ["bash", "-o", "pipefail", "-c", source.command]
            stream = _output_of(shell, source.command, stack)
        elif not Path(source.path).is_file():
            raise BadAudio("there is no such file")
        else:
            try:
                stream = stack.enter_context(open(source.path, "rb", buffering=0))
            except OSError as error:
                raise BadAudio(f"it cannot be read ({error.strerror})") from None
        stream.seek(0)
        magic = stream.read(12)
        is_sphere, named = magic.startswith(b"NIST_1A"), source.path
        if magic[4:8] == b"ftyp" or source.path.lower().endswith(".aac"):
            if not shutil.which("ffmpeg"):
                raise BadAudio("m4a and aac are read through ffmpeg; install it")
            convert = [
                "ffmpeg",
                "-v",
                "error",
                "-xerror",
                "-i",
                f"file:{source.path}",
                "-f",
                "wav",
                "-",
            ]
            stream, magic, named = _output_of(convert, "ffmpeg", stack), b"", ""
        elif is_sphere and "shorten" in containers.sphere_fields(stream).get("sample_coding", ""):
            stream, magic, named = io.BytesIO(containers.unshorten(stream)), b"", ""
        elif magic.startswith(b"RIFF") and (data := containers.wav_data(stream)) and not data[1]:
            copy = stack.enter_context(tempfile.TemporaryFile())  # with 0, libsndfile reads nothing
            stream.seek(0)
            shutil.copyfileobj(stream, copy)
            copy.seek(data[0])
            copy.write(b"\xff" * 4)
            stream, named = copy, ""
        try:
            counted = containers.states_its_length(stream)
            stream.seek(0)
            with soundfile.SoundFile(named.encode(errors="surrogateescape") or stream) as sound:
                position = stream.tell()
                containers.check_whole(stream, magic, sound.frames)
                stream.seek(position)
                yield Recording(sound, source, is_sphere, counted or sound.format != "MP3")
        except soundfile.LibsndfileError as error:
            reason = error.error_string if magic else "no data"
            raise BadAudio(f"it is empty, damaged or not audio ({reason.rstrip('.')})") from None


class Recording:
    def __init__(self, sound: Any, source: Source, is_sphere: bool, length_is_stated: bool) -> None:
        self.sound, self.source, self.is_sphere = sound, source, is_sphere
        self.stated = sound.frames if length_is_stated and sound.frames < 2**62 else 0
        self._check_length(self.stated)
        if sound.samplerate < LOWEST_RATE:
            raise BadAudio(f"its rate of {sound.samplerate} Hz is below {LOWEST_RATE}")

    def _check_length(self, samples: int) -> None:
        if samples > LONGEST_HOURS * 3600 * self.sound.samplerate:
            raise BadAudio(f"it is longer than the limit of {LONGEST_HOURS} hours; split it")

    def _blocks(self) -> Iterator[np.ndarray]:
        """(samples, channels) at the file's rate, within ±1."""
        sound, count = self.sound, 0
        whole_numbers = sound.subtype in ("PCM_16", "ULAW", "ALAW")  # libsndfile scales slowly
        start, end = (time * sound.samplerate for time in self.source.span or (0, np.inf))
        while len(block := sound.read(BLOCK, "int16" if whole_numbers else "float32", True)):
            if whole_numbers:
                block = block.astype(np.float32)
                block *= np.float32(2**-15)
            elif not np.abs(block).max() < 1e10:
                raise BadAudio("it holds samples that are not finite")
            yield block[max(0, round(start) - count) : max(0, round(min(end - count, BLOCK)))]
            self._check_length(count := count + len(block))
            if count == sound.frames:
                break
        if not count or count < 0.99 * self.stated - 2400 * (sound.format == "MP3"):
            raise BadAudio("it is cut short" if count else "it is empty")

    def samples(self, rate: int, channels: list[int | None]) -> Iterator[np.ndarray]:
        """Blocks of shape (samples, len(channels)). None stands for the mix of all channels."""
        sound, own = self.sound, self.source.channel
        if own is not None and any(channels):
            raise BadAudio("wav.scp already takes one channel, so `segments` cannot name another")
        channels = channels if own is None else [own] * len(channels)
        if any(c is not None and not 0 <= c < sound.channels for c in channels):
            raise BadAudio(f"it has only {sound.channels} channel(s), fewer than the one named")
        mixed = sound.channels > 1 and None in channels
        if mixed and self.is_sphere:
            raise BadAudio(TWO_SIDES)
        resampler, levels = None, []
        if sound.samplerate != rate:
            import soxr

            resampler = soxr.ResampleStream(sound.samplerate, rate, len(channels), "float32")
        for block in self._blocks():
            if mixed:
                step = sound.samplerate // 10
                tenths = block[: len(block) // step * step, :2].reshape(-1, step, 2)
                levels.append(np.einsum("tsc,tsc->tc", tenths, tenths))
            if sound.channels > 1 or len(channels) > 1:
                mix = block @ np.full(sound.channels, 1 / sound.channels, np.float32)
                block = np.column_stack([mix if c is None else block[:, c] for c in channels])
            yield resampler.resample_chunk(block) if resampler else block
        if resampler:
            yield resampler.resample_chunk(np.empty((0, len(channels)), np.float32), last=True)
        if mixed and _take_turns(np.concatenate(levels)):
            raise BadAudio(TWO_SIDES)


def _take_turns(energy: np.ndarray) -> bool:
    """Whether each of two channels is often loud while the other is 15 dB weaker or more."""
    if len(energy) < 10 or not energy.max(axis=0).min() > 1e-4 * energy.max():
        return False  # one dead channel is still one speaker
    level = energy / energy.max(axis=0)
    loud = level > 0.01
    alone = loud & (level > 30 * level[:, ::-1])
    return bool((alone.sum(axis=0) > 0.25 * loud.sum(axis=0)).all())


def seconds_of(source: Source) -> float:
    """A recording's length; 0 if it cannot be read, which stage 2 then reports."""
    try:
        with open_audio(source) as recording:
            return min(recording.sound.frames / recording.sound.samplerate, LONGEST_HOURS * 3600)
    except BadAudio:
        return 0.0
