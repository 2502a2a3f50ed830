"""A pretrained speaker network in an ONNX file, which turns a recording into one vector."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import xxhash

from dfasv.errors import UserError
from dfasv.maths.cepstra import MfccOptions
from dfasv.maths.fbank import FbankOptions, log_mel
from dfasv.maths.features import find_speech
from dfasv.settings import Options, setting
from dfasv.systems.extractor import Extracted, Extractor
from dfasv.systems.hub import read_network
from dfasv.systems.runtime import open_session

LONGEST_PIECE = 40  # seconds; a longer recording is cut up, which bounds the memory
SHORTEST_PIECE = 0.5  # seconds; a shorter recording is repeated, as networks need several frames
QUIET = 10 ** (-30 / 20)  # a piece that is this much weaker than the loudest one is a pause
USUAL_LEVEL = 0.05  # the standard deviation of well recorded speech, in samples within ±1
MARGIN = 5  # frames kept on either side of speech, where weak consonants lie
FEWEST_FRAMES = 50  # with less speech than this, the pauses are kept too
FULL_SCALE = 2**15  # of 16-bit samples
FRAMEWORKS = ("3d-speaker", "wespeaker")
EXPECTED = "a speaker network takes filter banks as (batch, frames, bins) and gives (batch, size)"


@dataclass(frozen=True)
class NetworkOptions(Options):
    conf = "network"
    sample_frequency: int = setting(
        0, "the network's rate; 0 takes it from its metadata, or else is 16000", least=0, most=48000
    )
    sample_range: str = setting(
        "auto",
        "samples within ±1 or ±32768; auto follows the metadata, or else is unit",
        choices=("auto", "unit", "16-bit"),
    )
    feature_mean: str = setting(
        "auto",
        "of each filter over the recording; auto follows the metadata, or else removes it",
        choices=("auto", "remove", "keep"),
    )
    window_type: str = setting(
        "auto",
        "auto is hamming for WeSpeaker's networks, and povey for others",
        choices=("auto", "povey", "hamming"),
    )
    high_freq: float = setting(
        0.0, "the filters' upper edge in Hz, or from the Nyquist limit if 0 or less", least=-1500
    )
    skip_pauses: bool = setting(True, "leave out silent frames, but for those next to speech")
    final_relu: bool = setting(
        True, "keep a ReLU that follows the embedding layer, if there is one"
    )
    precision: str = setting(
        "float32",
        "int8 is faster, but its vectors differ slightly between processors",
        choices=("float32", "int8"),
    )

    def conflict(self) -> str | None:
        if 0 < self.sample_frequency < 4000:
            return "--sample-frequency is in Hz: write 0, or 4000 or more"
        return None


def _completed(options: NetworkOptions, metadata: dict[str, str], name: str) -> NetworkOptions:
    """The settings that the user left open, from the metadata that sherpa-onnx's files carry."""
    framework = metadata.get("framework", "")
    if framework and framework not in FRAMEWORKS:
        raise UserError(
            f"{name}: its framework is {framework}, whose features are not Kaldi's filter banks; "
            "use a network of 3D-Speaker or WeSpeaker"
        )
    wespeaker = framework == "wespeaker"

    def choose(key: str, meanings: dict[str, Any], absent: str) -> Any:
        value = metadata.get(key, absent)
        if value not in meanings:
            raise UserError(
                f"{name}: its metadata has an unknown {key}, '{value}'; "
                "give the setting in conf/network.conf"
            )
        return meanings[value]

    if not options.sample_frequency:
        rates = {str(rate): rate for rate in (8000, 16000, 22050, 24000, 32000, 44100, 48000)}
        options = replace(options, sample_frequency=choose("sample_rate", rates, "16000"))
    if options.sample_range == "auto":
        ranges = {"0": "16-bit", "1": "unit"}
        usual = "0" if wespeaker else "1"
        options = replace(options, sample_range=choose("normalize_samples", ranges, usual))
    if options.feature_mean == "auto":
        # WeSpeaker's files leave this key out, though its networks are trained without the mean.
        means = {"global-mean": "remove", "": "keep"}
        mean = choose("feature_normalize_type", means, "global-mean")
        options = replace(options, feature_mean=mean)
    if options.window_type == "auto":
        options = replace(options, window_type="hamming" if wespeaker else "povey")
    return options


def _rewritten_session(content: bytes, options: NetworkOptions, threads: int) -> tuple[Any, bool]:
    """The session, which runs without any final ReLU, and whether there was one."""
    import onnx

    from dfasv.systems import network_graph, network_images

    model = onnx.load_from_string(content)
    is_campplus = network_graph.mask_by_segment(model)
    had_relu = network_graph.drop_final_relu(model)
    if options.precision == "int8":
        network_graph.use_integers(model)
    elif is_campplus:
        network_images.as_images(model)
    return open_session(model.SerializeToString(), threads), had_relu


@lru_cache(maxsize=4)
def _noise_floor(length: int) -> np.ndarray:
    """White noise of one 16-bit step. It is the same on every run, so vectors are too."""
    return np.random.RandomState(0).standard_normal(length).astype(np.float32) / FULL_SCALE


def _sounding_pieces(samples: np.ndarray, rate: int) -> list[np.ndarray]:
    """Equal pieces of a recording, but for those that are one long pause."""
    if len(samples) == 0:
        return []
    count = math.ceil(len(samples) / (LONGEST_PIECE * rate))
    pieces = np.array_split(np.asarray(samples, np.float32), count)
    levels = np.array([piece.std() for piece in pieces])
    return [pieces[i] for i in np.flatnonzero(levels > QUIET * levels.max())]


def _without_pauses(features: np.ndarray, speech: np.ndarray) -> np.ndarray:
    near_speech = np.convolve(speech, np.ones(2 * MARGIN + 1), "same") > 0
    return features[near_speech] if near_speech.sum() >= FEWEST_FRAMES else features


class Network(Extractor):
    """`name` is for messages. One network may be used by several threads at once."""

    def __init__(
        self, content: bytes, name: str, options: NetworkOptions | None = None, threads: int = 1
    ) -> None:
        options = options or NetworkOptions()
        self.content, self.name = content, name
        try:
            self._session, self._had_relu = _rewritten_session(content, options, threads)
        except Exception as error:  # the two libraries' errors share no other base class
            raise UserError(f"{name}: not a whole ONNX model in one file ({error})") from None
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.options = _completed(options, metadata, name)
        self.rate = self.options.sample_frequency
        window, top = self.options.window_type, self.options.high_freq
        if top > 0 and not 1000 <= top <= self.rate / 2:
            raise UserError(
                f"{name}: it listens at {self.rate} Hz, so keep --high-freq in conf/network.conf "
                f"between 1000 and {self.rate // 2}"
            )
        self._fbank = FbankOptions(self.rate, self._count_bins(), window, high_freq=top)
        trial = np.random.default_rng(0).standard_normal(
            (FEWEST_FRAMES, self._fbank.num_mel_bins), "f4"
        )
        self.dim = len(self._run(trial))

    @classmethod
    def open(cls, name: str, options: NetworkOptions | None = None, threads: int = 1) -> Network:
        """Read a network from a path, or from hf:OWNER/REPOSITORY/FILE."""
        return cls(read_network(name), name, options, threads)

    @cached_property
    def key(self) -> Hashable:
        return xxhash.xxh3_128_digest(self.content), replace(self.options, final_relu=False)

    def _count_bins(self) -> int:
        inputs = self._session.get_inputs()
        match [(each.type, *each.shape) for each in inputs]:
            # There must be one input, with any number of frames and a fixed number of bins.
            case [("tensor(float)", _, str() | None, int(bins))] if 3 <= bins <= 256:
                return bins
        found = ", ".join(f"{each.name} {each.shape}" for each in inputs)
        raise UserError(f"{self.name}: its inputs are {found}, but {EXPECTED}")

    def _run(self, features: np.ndarray) -> np.ndarray:
        feed = {self._session.get_inputs()[0].name: features[None]}
        try:
            output = self._session.run(None, feed)[0]
        except Exception as error:
            raise UserError(f"{self.name}: it fails on {len(features)} frames ({error})") from None
        if np.ndim(output) != 2 or len(output) != 1:
            raise UserError(f"{self.name}: its output is {np.shape(output)}, but {EXPECTED}")
        if not np.isfinite(output).all():
            raise UserError(
                f"{self.name}: its output is not finite; check its settings in conf/network.conf"
            )
        return output[0].astype(np.float32)

    def features(self, samples: np.ndarray, rate: int) -> tuple[np.ndarray, int]:
        """(T, bins) the network's input for one piece, and how many frames of it are speech."""
        if rate != self.rate:
            import soxr

            samples = soxr.resample(samples, rate, self.rate)
        samples = np.resize(samples, max(len(samples), round(SHORTEST_PIECE * self.rate)))
        removes_mean = self.options.feature_mean == "remove"
        if removes_mean:
            # The network cannot hear the level, except against the floors, so the level is fixed.
            samples *= np.float32(USUAL_LEVEL / max(float(samples.std()), 1e-12))
        # Without a floor, the empty band of a telephone recording holds only the resampler's
        # leakage, which is unlike anything that the network has heard.
        samples += _noise_floor((LONGEST_PIECE + 1) * self.rate)[: len(samples)]
        if self.options.sample_range == "16-bit":
            samples *= FULL_SCALE
        features = log_mel(samples, self._fbank)
        speech = find_speech(np.log(np.exp(features).sum(axis=1)), MfccOptions())
        if self.options.skip_pauses:
            features = _without_pauses(features, speech)
        if removes_mean:
            features -= features.mean(axis=0)
        return features, int(speech.sum())

    def extract(self, samples: np.ndarray, rate: int) -> Extracted:
        vectors, frames = [], []
        for piece in _sounding_pieces(samples, rate):
            features, speech = self.features(piece, rate)
            vectors.append(self._run(features))
            frames.append(speech)
        if not vectors:
            return Extracted(np.zeros(self.dim, np.float32), 0)
        mean = np.average(vectors, axis=0, weights=np.maximum(frames, 1))
        return Extracted(mean.astype(np.float32), sum(frames))

    def finished(self, vector: np.ndarray) -> np.ndarray:
        return np.maximum(vector, 0) if self._had_relu and self.options.final_relu else vector
