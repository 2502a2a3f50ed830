#!/usr/bin/env bash
# Train and test a speaker verification system. Finished work is skipped, so run it again to resume.
#
#   ./run.sh                                                  the built-in demo
#   ./run.sh --corpus folders --corpus-dir ~/voices           your own recordings
#   ./run.sh --stage 6 --adapter e-mvse70,sim-lr-mvse         add two systems to that experiment
#
# Stages: 1 data, 2 features, 3 UBM, 4 enrollment, 5 cohorts, 6 adaptation, 7 scores, 8 report.
set -euo pipefail
. "$(dirname -- "$0")/utils/parse_options.sh"

if runs 1; then
  "local/01_prepare_$corpus.py" "${corpus_options[@]}" "${experiment[@]}"
fi

if runs 2; then
  steps/02_make_features.py "${audio_options[@]}" "${experiment[@]}"
fi

if runs 3; then
  steps/03_train_ubm.py "${experiment[@]}"
  steps/03_train_channel.py "${experiment[@]}"
  steps/03_select_gaussians.py "${experiment[@]}"
fi

if runs 4; then
  steps/04_enroll_background.py "${experiment[@]}"
  asks --enroll && steps/04_train_subspaces.py "${systems[@]}" "${experiment[@]}"
  asks --enroll-seconds && steps/04_cut_enrollment.py "${systems[@]}" "${experiment[@]}"
  steps/04_enroll.py "${systems[@]}" "${experiment[@]}"
fi

if runs 5; then
  steps/05_select_cohorts.py "${systems[@]}" "${experiment[@]}"
fi

if runs 6; then
  asks --adapter && steps/06_train_eigenvoices.py "${systems[@]}" "${experiment[@]}"
  steps/06_adapt.py "${systems[@]}" "${experiment[@]}"
fi

if runs 7; then
  steps/07_score.py "${systems[@]}" "${experiment[@]}"
  asks --norm && steps/07_score_impostors.py "${systems[@]}" "${experiment[@]}"
  asks --norm && steps/07_normalize.py "${systems[@]}" "${experiment[@]}"
fi

if runs 8; then
  steps/08_measure.py "${calibration[@]}" "${systems[@]}" "${experiment[@]}"
  steps/08_report.py "${experiment[@]}"
fi
