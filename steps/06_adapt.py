#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Stage 6: discriminative feedback adaptation, by the adapters (steps/adapt/) in --adapter.

Each target's model and anti-model learn from its own speech and its cohort's. `history` has a
line for each iteration: model, iteration, loss, mis-verified positives, mis-verified negatives.
"""

from statistics import median

from dfasv.formats.tables import write_rows
from dfasv.maths.dfa import DfaOptions
from dfasv.running import store
from dfasv.running.adapting import Adapter, enough_speakers
from dfasv.running.commands import Parser, run
from dfasv.running.layout import System
from dfasv.running.output import Result
from dfasv.running.stage import Stage


def adapt(adapter: Adapter, system: System, model: str, name: str, cohort: list[str]) -> Result:
    speech = store.speech(adapter.experiment, system.enrollment_set, name, model)
    means, _ = store.model_pair(adapter.experiment, system.unadapted, model)
    (target, anti, history), seconds = adapter(name, speech, means, cohort)
    rows = [(model, i, f"{loss:.6g}", int(p), int(n)) for i, (loss, p, n) in enumerate(history)]
    return Result({"target": {model: target}, "anti": {model: anti}}, (seconds, rows))


def main() -> None:
    stage = Stage(6, Parser(__doc__), DfaOptions)
    experiment, dfa = stage.experiment, stage.settings(DfaOptions)
    length = stage.front_end().frames(dfa.segment_seconds)
    for system in (system.unnormalized for system in stage.systems if system.adapter):
        plugin = stage.plugin("adapt", system.adapter)
        speech = [*experiment.speech(system.enrollment_set), *experiment.speech("background")]
        inputs = [*speech, experiment.models(system.unadapted), experiment.cohorts(system)]
        if plugin.wants("eigenvoices"):
            inputs.append(experiment.eigenvoices)
            stage.inspector.require(experiment.eigenvoices)
            enough_speakers(experiment, system.adapter, plugin.number or 1)
        options = [dfa, *plugin.options]
        if output := stage.begin(experiment.models(system), inputs, options, [plugin.path]):
            adapter = Adapter(experiment, plugin, dfa, length, system.negatives)
            cohorts, models = store.cohorts(experiment, system), store.ubm_of(experiment, "enroll")
            jobs = [(adapter, system, m, name, cohorts[m]) for m, name in models.items()]
            seconds, histories = zip(*output.run(adapt, jobs, ["target", "anti"]), strict=True)
            write_rows(output.file("history"), (row for history in histories for row in history))
            most = dfa.segments_per_speaker * max(map(len, cohorts.values()))
            negatives = min(most, system.negatives or most)
            output.notes.update(seconds=median(seconds), negatives=negatives)
            output.finish()


if __name__ == "__main__":
    run(main)
