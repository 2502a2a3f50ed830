#!/usr/bin/env bash
# Train and test a speaker verification system. Finished work is skipped, so run it again to resume.
#
#   ./run.sh                                                  the built-in demo
#   ./run.sh --corpus folders --corpus-dir ~/voices           your own recordings
#   ./run.sh --stage 6 --adapter e-mvse70,sim-lr-mvse         add two systems to that experiment
#   ./run.sh --extractor ivector --backend cosine,plda        speaker vectors in place of GMMs
#
# Stages: 1 data, 2 features, 3 UBM, 4 enrollment, 5 cohorts, 6 adaptation, 7 scores, 8 report.
# A step that the options do not call for does nothing.
set -euo pipefail
. "$(dirname -- "$0")/utils/parse_options.sh"

if runs 1; then
  step "local/01_prepare_$corpus.py" "${with_corpus[@]}"
  step steps/01_add_conditions.py "${experiment[@]}"
fi

if runs 2; then
  step steps/02_make_noise.py "${experiment[@]}"
  step steps/02_make_features.py "${with_audio[@]}"
fi

if runs 3; then
  step steps/03_train_ubm.py "${experiment[@]}"
  step steps/03_train_channel.py "${experiment[@]}"
  step steps/03_select_gaussians.py "${experiment[@]}"
  step steps/03_make_extractor.py "${experiment[@]}"
  step steps/03_extract_vectors.py "${with_audio[@]}"
fi

if runs 4; then
  step steps/04_train_plda.py "${experiment[@]}"
  step steps/04_cut_vectors.py "${experiment[@]}"
  step steps/04_enroll_background.py "${experiment[@]}"
  step steps/04_train_subspaces.py "${experiment[@]}"
  step steps/04_cut_enrollment.py "${experiment[@]}"
  step steps/04_enroll.py "${experiment[@]}"
  step steps/04_enroll_with_model.py "${with_audio[@]}"
fi

if runs 5; then
  step steps/05_select_cohorts.py "${experiment[@]}"
fi

if runs 6; then
  step steps/06_train_eigenvoices.py "${experiment[@]}"
  step steps/06_adapt.py "${experiment[@]}"
fi

if runs 7; then
  step steps/07_score.py "${experiment[@]}"
  step steps/07_score_impostors.py "${experiment[@]}"
  step steps/07_normalize.py "${experiment[@]}"
  step steps/07_fuse.py "${experiment[@]}"
  step steps/07_score_with_model.py "${with_audio[@]}"
  step steps/07_import_scores.py "${experiment[@]}"
fi

if runs 8; then
  step steps/08_measure.py "${experiment[@]}"
  step steps/08_calibrate.py "${experiment[@]}"
  step steps/08_report.py "${with_report[@]}"
fi
