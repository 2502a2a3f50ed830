#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Stage 5: each target's cohort, the B background speakers that are closest by Eq. 30."""

from dfasv.formats.tables import write_rows
from dfasv.maths.cohort import CohortOptions
from dfasv.running import store
from dfasv.running.cohorts import choose_cohort
from dfasv.running.commands import Parser, run, say
from dfasv.running.layout import Experiment, System
from dfasv.running.output import Result
from dfasv.running.stage import Stage


def select(
    experiment: Experiment, system: System, model: str, name: str, options: CohortOptions
) -> Result:
    speech = store.speech(experiment, system.enrollment_set, name, model)
    means, _ = store.model_pair(experiment, system, model)
    cohort = choose_cohort(experiment, name, speech, means, options)
    return Result({}, [(model, speaker, f"{distance:.6f}") for speaker, distance in cohort])


def main() -> None:
    stage = Stage(5, Parser(__doc__), CohortOptions)
    experiment, options = stage.experiment, stage.settings(CohortOptions)
    for system in (system.unadapted for system in stage.systems if system.adapter):
        speech = [*experiment.speech(system.enrollment_set), *experiment.speech("background")]
        inputs = [*speech, experiment.background, experiment.models(system)]
        if output := stage.begin(experiment.cohorts(system), inputs, [options]):
            models = store.ubm_of(experiment, "enroll").items()
            jobs = [(experiment, system, model, name, options) for model, name in models]
            cohorts = sorted(output.run(select, jobs), key=lambda rows: rows[0][0])
            write_rows(output.file("cohorts"), (row for rows in cohorts for row in rows))
            if (size := min(map(len, cohorts))) < (wanted := options.cohort_size):
                remark = f"B is capped from {wanted} to {size} by the background's size."
                output.notes["remarks"] = [remark]
                say(f"  {remark}")
            output.finish()


if __name__ == "__main__":
    run(main)
