#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Stage 5: each target's cohort, the B background speakers that are closest by Eq. 30."""

from dfasv.formats.tables import write_rows
from dfasv.maths.cohort import CohortOptions
from dfasv.running import store
from dfasv.running.cohorts import choose_cohorts, model_batches
from dfasv.running.commands import Parser, run, say
from dfasv.running.layout import Experiment, System
from dfasv.running.output import Result
from dfasv.running.stage import Stage


def select(
    experiment: Experiment, system: System, name: str, models: list[str], options: CohortOptions
) -> Result:
    speech = (store.speech(experiment, system.enrollment_set, name, model) for model in models)
    means = (store.model_pair(experiment, system, model)[0] for model in models)
    cohorts = choose_cohorts(experiment, name, list(zip(speech, means, strict=True)), options)
    return Result({}, dict(zip(models, cohorts, strict=True)))


def main() -> None:
    stage = Stage(5, Parser(__doc__), CohortOptions)
    experiment, options = stage.experiment, stage.settings(CohortOptions)
    for system in (system.unadapted for system in stage.systems if system.adapter):
        speech = [*experiment.speech(system.enrollment_set), *experiment.speech("background")]
        inputs = [*speech, experiment.background, experiment.models(system)]
        if output := stage.begin(experiment.cohorts(system), inputs, [options]):
            jobs = [(experiment, system, *batch, options) for batch in model_batches(experiment)]
            cohorts = {m: own for part in output.run(select, jobs) for m, own in part.items()}
            rows = ((m, speaker, f"{d:.6f}") for m in sorted(cohorts) for speaker, d in cohorts[m])
            write_rows(output.file("cohorts"), rows)
            if (size := min(map(len, cohorts.values()))) < (wanted := options.cohort_size):
                remark = f"B is capped from {wanted} to {size} by the background's size."
                output.notes["remarks"] = [remark]
                say(f"  {remark}")
            output.finish()


if __name__ == "__main__":
    run(main)
