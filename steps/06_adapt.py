#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && exec "$python" "$0" "$@"'
"""Stage 6: discriminative feedback adaptation, by the adapters (steps/adapt/) in --adapter.

Each target's model and anti-model learn from its own speech and its cohort's. `history` has a
line for each iteration: model, iteration, loss, mis-verified positives, mis-verified negatives.
"""

from collections import defaultdict

import numpy as np

from dfasv.formats.tables import read_lines, write_rows
from dfasv.maths.dfa import DfaOptions
from dfasv.maths.eigenspace import principal_directions
from dfasv.running import plugins, store
from dfasv.running.adapting import Adapter, enough_speakers
from dfasv.running.commands import Parser, run
from dfasv.running.layout import Experiment, System
from dfasv.running.output import Result
from dfasv.running.stage import Stage


def build_eigenvoices(experiment: Experiment, name: str) -> Result:
    supervectors = np.array(list(store.background_means(experiment, name).values()))  # Eq. 13
    return Result({f"space_{name}": store.pack(principal_directions(supervectors)._asdict())})


def adapt(adapter: Adapter, system: System, model: str, name: str, cohort: list[str]) -> Result:
    speech = store.speech(adapter.experiment, system.enrollment_set, name, model)
    means, _ = store.model_pair(adapter.experiment, system.unadapted, model)
    (target, anti, history), seconds = adapter(name, speech, means, cohort)
    rows = [(model, i, f"{loss:.6g}", int(p), int(n)) for i, (loss, p, n) in enumerate(history)]
    return Result({"target": {model: target}, "anti": {model: anti}}, (seconds, rows))


def main() -> None:
    stage = Stage(6, Parser(__doc__), DfaOptions)
    experiment, dfa = stage.experiment, stage.settings(DfaOptions)
    for system in (system.unnormalized for system in stage.systems if system.adapter):
        plugin = plugins.load("adapt", system.adapter)
        own = [stage.settings(kind) for kind in plugin.options]
        speech = [*experiment.speech(system.enrollment_set), *experiment.speech("background")]
        inputs = [*speech, experiment.models(system.unadapted), experiment.cohorts(system)]
        if plugin.wants("eigenvoices"):
            inputs.append(experiment.eigenvoices)
            stage.inspector.require(experiment.background)
            enough_speakers(experiment, system.adapter, plugin.number or 1)
            if output := stage.begin(experiment.eigenvoices, [experiment.background]):
                names = [(experiment, name) for name in store.ubm_names(experiment)]
                output.run(build_eigenvoices, names, store.kinds(experiment, "space"))
                output.finish()

        if output := stage.begin(experiment.models(system), inputs, [dfa, *own], [plugin.path]):
            cohorts = defaultdict(list)
            for _, line in read_lines(experiment.cohorts(system) / "cohorts"):
                cohorts[line.split()[0]].append(line.split()[1])
            adapter = Adapter(
                experiment,
                plugin,
                dfa,
                own,
                stage.front_end().frames(dfa.segment_seconds),
                system.negatives,
            )
            jobs = [
                (adapter, system, m, name, cohorts[m])
                for m, name in store.ubm_of(experiment, "enroll").items()
            ]
            seconds, histories = zip(*output.run(adapt, jobs, ["target", "anti"]), strict=True)
            write_rows(output.file("history"), (row for history in histories for row in history))
            most = dfa.segments_per_speaker * max(map(len, cohorts.values()))
            output.notes.update(
                seconds=float(np.median(seconds)), negatives=min(most, system.negatives or most)
            )
            output.finish()


if __name__ == "__main__":
    run(main)
