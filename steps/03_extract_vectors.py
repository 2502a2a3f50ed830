#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 3, with --extractor: a speaker vector for each utterance, as xvector.scp.

Audio that the experiment has already embedded, in another set or for another system, is not
embedded again: `extracted.scp` holds every result under a digest of all that decided it.
"""

from collections import ChainMap
from collections.abc import Mapping

import numpy as np

from dfasv.commands import Parser, log, run, say
from dfasv.errors import Problems, UserError
from dfasv.formats.archives import read_record, split_location
from dfasv.formats.containers import BadAudio
from dfasv.formats.datadir import DataDir
from dfasv.formats.files import digest, status
from dfasv.pipeline import conf, shards
from dfasv.pipeline.assembly import Trained
from dfasv.pipeline.experiment import Set
from dfasv.pipeline.history import Link
from dfasv.pipeline.options import add_skip_bad_audio
from dfasv.pipeline.output import Output, Result
from dfasv.pipeline.shards import Shard, Treatment
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.store import Folder
from dfasv.pipeline.vector_store import TRAINED_ON, VECTORS
from dfasv.systems.copies import copy_key
from dfasv.systems.design import XVECTOR, Design
from dfasv.systems.network import NetworkOptions

EXTRACTED = "extracted"  # each record is the frames of speech, then the unfinished vector
UNKNOWN_FRAMES = 1  # for another tool's vector, which does not tell how long its speech was

Digests = dict[str, dict[str, str]]  # utterance -> itself and its copies -> digest


def extract(
    trained: Trained,
    shard: Shard,
    treatment: Treatment,
    digests: Digests,
    known: dict[str, np.ndarray],
) -> Result:
    extractor = trained.scorer.extractor
    records = dict(known)
    bad = {}
    digest_of = {key: value for own in digests.values() for key, value in own.items()}
    new = [(key, item) for key, item in shard if any(d not in known for d in digests[key].values())]
    for key, audio in treatment.apply(new):
        if isinstance(audio, BadAudio):
            bad[key] = shards.explained(audio)
        elif digest_of[key] not in records:
            records[digest_of[key]] = extractor.extract(audio.samples, audio.rate).record()

    vectors, shapes = {}, {}
    for utterance in (key for key, _ in shard if key not in bad):
        has_speech = records[digest_of[utterance]][0] > 0
        for key in digests[utterance]:
            record = records[digest_of[key]]
            frames, vector = record[0], record[1:]
            shapes[key] = int(frames), len(vector)
            if has_speech:
                vectors[key] = extractor.finished(vector)
    notes = {"shapes": shapes, "bad": bad}
    return Result({VECTORS: vectors, EXTRACTED: records}, notes, complete=not bad)


def digests_of(shard: Shard, treatment: Treatment, method: object) -> Digests:
    """A digest of all that decides the vector of each utterance, and of each of its copies."""
    noise = treatment.noise.identity if treatment.noise else None
    digests = {}
    for key, item in shard:
        forms = {key: treatment.degradation} | {copy_key(key, c): c for c in treatment.copies}
        digests[key] = {
            name: digest([method, item.state, degradation, noise if degradation else None])
            for name, degradation in forms.items()
        }
    return digests


def extracted_before(stage: Stage) -> Mapping[str, np.ndarray]:
    """The records of all whole outputs. A stale one will do, as a digest says what made each."""
    inspector, root = stage.inspector, stage.experiment.root
    archives = []
    for place in ("", "conditions/*/", "variants/*/", "variants/*/conditions/*/"):
        for scp in sorted(root.glob(f"{place}vectors/*/*/{EXTRACTED}.scp")):
            stamp = inspector.stamp(scp.parent)
            if stamp and not inspector.fault(scp.parent, stamp):
                archives.append(dict(Folder.of(Link("", scp.parent, stamp)).archive(EXTRACTED)))
    return ChainMap(*archives)


def embed(stage: Stage, design: Design, each: Set) -> list[str]:
    """Extract a set's vectors from its audio. Returns the faults that stop the run."""
    layout = stage.vector_layout(design)
    treatment, inputs, augment = stage.treatment(design, each)
    settings = [stage.settings(conf.options_class(c), design) for c in design.extractor_confs]
    again = shards.reason_to_retry(stage.inspector.stamp(layout.vectors(each)))
    output = stage.begin(
        layout.vectors(each), [*inputs, layout.extractor], [*settings, *augment], again=again
    )
    if not output:
        return []
    method = [
        [fingerprint for _, fingerprint in output.stamp.code.values()],
        stage.inspector.identity(layout.extractor),
        vars(settings[0]) | {"final_relu": None},  # it acts after the records
    ]
    trained = Trained(design, output)
    before = extracted_before(stage)
    trained_on = stage.folder(layout.extractor).archive(TRAINED_ON)
    work = shards.shards(each.data)
    jobs, states = [], []
    reused = needed = 0
    for shard in work:
        digests = digests_of(shard, treatment, digest(method))
        wanted = {value for own in digests.values() for value in own.values()}
        known = {value: before[value] for value in wanted if value in before}
        for key, item in shard:
            if item.state in trained_on and not treatment.degradation:
                known[digests[key][key]] = trained_on[item.state]
        jobs.append((trained, shard, treatment, digests, known))
        states.append(digests)
        reused += len(known)
        needed += len(wanted)
    log(f"  {reused} of {needed} were extracted before")
    notes = output.run(extract, jobs, states)
    return finish(stage, output, each, work, notes, treatment.copies)


def take_over(stage: Stage, design: Design, each: Set) -> list[str]:
    """Copy a set's vectors from another tool's archives. Returns the faults that stop the run."""
    treatment, inputs, augment = stage.treatment(design, each)
    places = DataDir(each.data).table(f"{VECTORS}.scp")
    if not places:
        raise UserError(
            f"the {each.kind} set has no xvector.scp; put one beside its utt2spk, or give "
            "--extractor ivector or a network"
        )
    if treatment.degrades or design.seconds:
        raise UserError(
            "another tool's vectors cannot be degraded or cut short; leave out --enroll-seconds, "
            "augment.conf's copies and the built-in conditions (--condition none)"
        )
    output = stage.begin(stage.vector_layout(design).vectors(each), inputs, augment)
    if not output:
        return []
    work = shards.shards(each.data)
    keys = [key for shard in work for key, _ in shard]
    vectors, bad = {}, {}
    for key in keys:
        try:
            vectors[key] = read_vector(places.get(key))
        except UserError as error:
            bad[key] = str(error)
    archives = {split_location(place)[0] for place in places.values()}
    output.stamp.sources = {archive: status(archive) for archive in archives}
    output.save({VECTORS: vectors})
    shapes = {key: (UNKNOWN_FRAMES, len(vector)) for key, vector in vectors.items()}
    return finish(stage, output, each, work, [{"shapes": shapes, "bad": bad}], ())


def read_vector(place: str | None) -> np.ndarray:
    if not place:
        raise UserError("it has no line in xvector.scp")
    record = np.squeeze(read_record(place))  # some tools write a matrix of one row
    if record.ndim != 1 or not 0 < np.abs(record).max(initial=0) < 1e10:
        raise UserError("xvector.scp does not give it one vector that is finite and not zero")
    return record


def finish(
    stage: Stage, output: Output, each: Set, work: list[Shard], notes: list, copies: tuple[str, ...]
) -> list[str]:
    skip = stage.arguments.skip_bad_audio
    faults = shards.check_utterances(output, work, notes, each.kind, skip, copies)
    if not faults:
        output.finish()
        for skipped in output.notes["skipped"]:
            say(f"  skipped {skipped}")
    return faults


def main() -> None:
    parser = Parser(__doc__)
    add_skip_bad_audio(parser)
    stage = Stage(3, parser, NetworkOptions, algorithms=["systems/ivectors"])
    for design, condition in stage.vector_tasks():
        make = take_over if design.extractor == XVECTOR else embed
        problems = Problems()
        sets = stage.experiment.background, condition.enroll, condition.test
        for each in sets:
            problems += make(stage, design, each)
        problems.raise_any(shards.BAD_AUDIO_CURE)
        folders = {each.kind: stage.vector_layout(design).vectors(each) for each in sets}
        sizes = {k: stage.inspector.require(f).notes["dimension"] for k, f in folders.items()}
        if len(set(sizes.values())) > 1:
            raise UserError(f"the sets' vectors differ in size ({sizes}); make them with one tool")


if __name__ == "__main__":
    run(main)
