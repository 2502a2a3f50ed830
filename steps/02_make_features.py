#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Stage 2: MFCCs and deltas, voice activity detection and feature warping (DFA paper, 6.1).

The enrollment set also keeps its cepstra, so that a shortened enrollment is normalized afresh.
"""

from dfasv.errors import Problems
from dfasv.formats.containers import BadAudio
from dfasv.formats.datadir import SETS
from dfasv.maths.cepstra import MfccOptions
from dfasv.maths.features import make_features
from dfasv.running.commands import Parser, run, say
from dfasv.running.output import Result
from dfasv.running.shards import Shard, cepstra_of, check_features, shards
from dfasv.running.stage import Stage

KINDS = ("feats", "cepstra", "vad")


def extract(shard: Shard, options: MfccOptions, keep_cepstra: bool) -> Result:
    feats, kept, vad, bad = {}, {}, {}, {}
    for utterance, cepstra, speech in cepstra_of(shard, options):
        if isinstance(cepstra, BadAudio):
            bad[utterance] = str(cepstra)
            continue
        feats[utterance] = make_features(cepstra, options, speech)
        if keep_cepstra:
            kept[utterance] = cepstra
        if keep_cepstra and speech is not None:
            vad[utterance] = speech
    notes = {"shapes": {key: matrix.shape for key, matrix in feats.items()}, "bad": bad}
    return Result(dict(zip(KINDS, (feats, kept, vad), strict=True)), notes, complete=not bad)


def main() -> None:
    parser = Parser(__doc__)
    parser.add_argument(
        "--skip-bad-audio", action="store_true", help="treat it as having no speech"
    )
    stage = Stage(2, parser, MfccOptions)
    experiment, options, problems = stage.experiment, stage.settings(MfccOptions), Problems()
    for part in SETS:
        if output := stage.begin(experiment.features(part), [experiment.data / part], [options]):
            work = shards(experiment.data / part)
            jobs = [(shard, options, part == "enroll") for shard in work]
            states = [[(key, u.state) for key, u in shard] for shard in work]
            notes = output.run(extract, jobs, KINDS, states)
            faults = check_features(output, work, notes, stage.arguments.skip_bad_audio)
            problems += faults
            if not faults:
                output.finish()
                for skipped in output.notes["skipped"]:
                    say(f"  skipped {skipped}")
    problems.raise_any("Mend or remove these. --skip-bad-audio goes on without unreadable audio.")


if __name__ == "__main__":
    run(main)
