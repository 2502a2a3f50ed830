#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Extraction against sherpa-onnx (pip install sherpa-onnx), on one network and the same audio.

Both sides get decoded samples and one thread, and compute their own features. They take turns,
utterance by utterance, and processor seconds are counted, so a busy machine slows both alike.
"""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from dfasv.commands import Parser, positive, run
from dfasv.errors import UserError
from dfasv.maths.backends import unit
from dfasv.pipeline.shards import audio_of, read_items
from dfasv.systems.hub import local_path
from dfasv.systems.network import Network, NetworkOptions
from dfasv.systems.recordings import Audio

Embed = Callable[[np.ndarray, int], np.ndarray]
PEER = "sherpa-onnx"
OURS = {
    # sherpa-onnx ends its filters 400 Hz lower than Kaldi does, and keeps every frame.
    "dfasv, --high-freq=-400 --skip-pauses=false": NetworkOptions(
        high_freq=-400, skip_pauses=False
    ),
    "dfasv": NetworkOptions(),
    "dfasv, --precision=int8": NetworkOptions(precision="int8"),
}


def sherpa(network: Path) -> Embed:
    try:
        import sherpa_onnx
    except ImportError:
        raise UserError("this comparison needs its peer: pip install sherpa-onnx") from None
    settings = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=str(network), num_threads=1)
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(settings)

    def embed(samples: np.ndarray, rate: int) -> np.ndarray:
        stream = extractor.create_stream()
        stream.accept_waveform(rate, samples)
        stream.input_finished()
        return np.array(extractor.compute(stream))

    return embed


def main() -> None:
    parser = Parser(__doc__)
    parser.add_argument("network", help="an ONNX file, or hf:OWNER/REPOSITORY/FILE")
    parser.add_argument("set", type=Path, help="a set that stage 1 wrote, such as data/NAME/test")
    parser.add_argument("--utterances", type=positive(int), default=60, help="taken evenly (60)")
    given = parser.parse()
    if not (given.set / "utt2origin").is_file():
        raise UserError(f"{given.set}: not a set that stage 1 wrote; give data/NAME/test")
    items = list(read_items(given.set).items())
    chosen = items[:: max(1, len(items) // given.utterances)][: given.utterances]
    recordings = [audio for _, audio in audio_of(chosen) if isinstance(audio, Audio)]
    if not recordings:
        raise UserError(f"{given.set}: it has no audio that can be read")

    # Ours open first, which turns off ONNX Runtime's telemetry for the peer's copy too.
    ours = {name: Network.open(given.network, options).embed for name, options in OURS.items()}
    sides: dict[str, Embed] = {PEER: sherpa(local_path(given.network)), **ours}
    seconds = dict.fromkeys(sides, 0.0)
    vectors: dict[str, list[np.ndarray]] = {name: [] for name in sides}
    for embed in sides.values():
        embed(recordings[0].samples, recordings[0].rate)  # the first call pays for starting up
    for audio in recordings:
        for name, embed in sides.items():
            started = time.process_time()
            vectors[name].append(embed(audio.samples, audio.rate))
            seconds[name] += time.process_time() - started

    heard = sum(audio.seconds for audio in recordings)
    print(f"{len(recordings)} utterances, {heard:.0f} s\n")
    print(f"| | Times real time | Against {PEER} | Mean cosine to its vectors |\n|---|---|---|---|")
    for name in sides:
        alike = np.sum(unit(np.array(vectors[name])) * unit(np.array(vectors[PEER])), axis=1).mean()
        speed, ratio = heard / seconds[name], seconds[PEER] / seconds[name]
        print(f"| {name} | {speed:.0f} | {ratio:.2f} | {alike:.3f} |")


if __name__ == "__main__":
    run(main)
