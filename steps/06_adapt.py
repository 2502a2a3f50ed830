#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 6: discriminative feedback adaptation, by the adapters (steps/adapt/) in --adapter.

Each target's model and anti-model learn from its own speech and its cohort's. `history` has a
line for each iteration: model, iteration, loss, mis-verified positives, mis-verified negatives.
"""

from pathlib import Path
from statistics import median
from typing import NamedTuple

from dfasv.commands import Parser, run
from dfasv.errors import UserError
from dfasv.formats.tables import write_rows
from dfasv.maths.dfa import DfaOptions
from dfasv.pipeline.assembly import Trained
from dfasv.pipeline.code import LIBRARY
from dfasv.pipeline.conf import options_class
from dfasv.pipeline.experiment import Set
from dfasv.pipeline.jobs import speaker_batches
from dfasv.pipeline.models import StoredModels, read_cohorts, size_of_means, store_only_some
from dfasv.pipeline.output import Result
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.store import models_as_archives, most_eigenvoices
from dfasv.pipeline.vector_store import StoredSpeech
from dfasv.settings import Options
from dfasv.systems.design import Design


class Method(NamedTuple):
    """An adapter, and what it needs beside the speech and the cohorts."""

    path: Path
    settings: list[Options]
    inputs: list[Path]
    negatives_per_speaker: int


def adapt(
    trained: Trained,
    stored: StoredSpeech,
    first: StoredModels,
    cohorts: dict[str, list[str]],
    gender: str,
) -> Result:
    models, seconds, rows = {}, [], []
    for name, cohort in cohorts.items():
        speech = stored.speaker(name, gender)
        model = first.model(name, gender, trained.scorer)
        adaptation = trained.scorer.adapt(speech, model, cohort, gender)
        models[name] = adaptation.model
        seconds.append(adaptation.seconds)
        for iteration, (loss, positives, negatives) in enumerate(adaptation.history):
            rows.append((name, iteration, f"{loss:.6g}", int(positives), int(negatives)))
    return Result(models_as_archives(models), (median(seconds), rows))


def check_eigenvoices(adapter: str, wanted: int, most: int) -> None:
    if wanted > most:
        raise UserError(
            f"{adapter} needs {wanted + 1} background speakers for each UBM, and one has only "
            f"{most + 1}; choose Z <= {most}, or add background speakers"
        )


def method_of(stage: Stage, design: Design, enroll: Set) -> Method:
    if design.extractor:
        # An import of this class would make GMM systems stale whenever its module is edited.
        options = stage.settings(options_class("feedback"), design)
        each = vars(options)["vectors_per_speaker"]
        return Method(LIBRARY / "maths/vector_dfa.py", [options], [], each)
    layout = stage.layout(design)
    plugin = stage.plugin("adapt", design)
    dfa = stage.settings(DfaOptions, design)
    inputs = []
    if plugin.wants("eigenvoices"):
        inputs.append(layout.eigenvoices)
        most = most_eigenvoices(stage.folder(layout.background), stage.folder(enroll.data))
        check_eigenvoices(design.adapter, plugin.number or 1, most)
    return Method(plugin.path, [dfa, *plugin.options], inputs, dfa.segments_per_speaker)


def main() -> None:
    stage = Stage(6, Parser(__doc__), DfaOptions, algorithms=["maths/adaptation"])
    for design, condition in stage.tasks():
        if not design.adapter:
            continue
        layout, enroll = stage.layout(design), condition.enroll
        method = method_of(stage, design, enroll)
        speech = [*layout.speech(enroll), *layout.speech(stage.experiment.background)]
        inputs = [*speech, layout.first_models(enroll), layout.cohorts(enroll), *method.inputs]
        if output := stage.begin(layout.models(enroll), inputs, method.settings, [method.path]):
            trained, stored = Trained(design, output), stage.speech(design, enroll)
            first = stage.models(layout.first_models(enroll))
            cohorts = read_cohorts(stage.folder(layout.cohorts(enroll)))
            genders = stored.genders(trained.groups)
            if first.on_demand:
                genders = store_only_some(output, genders)
            jobs = [
                (trained, stored, first, {name: cohorts[name] for name in names}, gender)
                for names, gender in speaker_batches(genders)
            ]
            size = 2 * size_of_means(trained.scorer, genders)  # the targets and the anti-models
            seconds, histories = zip(*output.run(adapt, jobs, size=size), strict=True)
            write_rows(output.file("history"), (row for history in histories for row in history))
            most = method.negatives_per_speaker * max(map(len, cohorts.values()))
            if design.negatives:
                most = min(most, design.negatives)
            output.notes.update(seconds=median(seconds), negatives=most)
            output.finish()


if __name__ == "__main__":
    run(main)
