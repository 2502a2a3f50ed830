#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 1: a small corpus of synthetic voices. It shows the recipe at work, and proves nothing.
"""

import argparse
import io
from pathlib import Path

from dfasv.commands import Parser, run
from dfasv.errors import Problems
from dfasv.formats.datadir import Corpus, Part, Utterance
from dfasv.formats.files import replacing
from dfasv.formats.sources import Source
from dfasv.formats.trials import collect
from dfasv.maths.voices import RATE, speak
from dfasv.pipeline.importing import corpus_parser
from dfasv.pipeline.output import Output
from dfasv.pipeline.preparing import prepare

# Each set has a letter for its speakers' names, the number of speakers of each gender, the number
# of recordings of each speaker, and the seconds in a recording. A name begins with the gender.
PLAN = {"background": ("b", 30, 2, 10), "enroll": ("t", 10, 2, 10), "test": ("t", 10, 8, 4)}


def record(path: Path, speaker: str, seconds: float) -> None:
    import soundfile

    wav = io.BytesIO()
    soundfile.write(wav, speak(speaker, speaker[0], path.stem, seconds), RATE, format="WAV")
    with replacing(path) as stream:
        stream.write(wav.getvalue())


def make(_given: argparse.Namespace, output: Output, problems: Problems) -> Corpus:
    corpus = Corpus(Part(), Part(), Part(), synthetic=True)
    jobs = []
    for name, (role, speakers, recordings, seconds) in PLAN.items():
        for speaker in (f"{gender}{role}{n:02}" for gender in "fm" for n in range(speakers)):
            corpus.parts[name].genders[speaker] = speaker[0]
            for key in (f"{speaker}-{name}{take}" for take in range(recordings)):
                path = output.file(f"audio/{key}.wav")  # It is written here,
                place = output.folder / f"audio/{key}.wav"  # and lies here once stage 1 has ended.
                utterance = Utterance(speaker, path.name, Source(str(place)))
                corpus.parts[name].utterances[key] = utterance
                jobs.append((path, speaker, seconds))
    output.runner.map(record, jobs)
    pairs = (
        (model, key, "target" if test.speaker == model else "nontarget")
        for model in corpus.enroll.genders
        for key, test in corpus.test.utterances.items()
        if key[0] == model[0]
    )
    corpus.trials = collect("the demo", enumerate(pairs, 1), problems)
    corpus.suggested = {"ubm": {"num_gauss": 128}}
    corpus.notes.append("The voices are synthetic: these figures say nothing about real speech.")
    return corpus


def options() -> Parser:
    return corpus_parser(__doc__, has_folder=False)


def main() -> None:
    prepare(options(), make)


if __name__ == "__main__":
    run(main)
