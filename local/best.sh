#!/usr/bin/env bash
# The strongest recipe. It writes the system `best`, and needs no labels to do so.
# It takes run.sh's options and resumes like it; with --enroll-seconds 4 it writes `best-4s`.
#
# Each variant is one member, set up in conf/variants/: its own front end and UBM, channel
# compensation, E-MVSE and AS-norm. `best` is the plain average of their scores.
set -euo pipefail
. "$(dirname -- "$0")/../utils/parse_options.sh"

variants=(wide linear fast plain fine)

stages 1 7 --adapter none # the baseline, for the report
z=70
if ((stop_stage >= 6)); then
  z=$(utils/eigenvoice_sizes.py --wanted "$z" "${experiment[@]}")
fi
member=(--adapter "e-mvse$z" --norm as)
for variant in "${variants[@]}"; do
  stages 2 7 --variant "$variant" "${member[@]}"
done
if runs 7; then
  steps/07_fuse.py --members "$(IFS=, && echo "${variants[*]}")" "${systems[@]}" "${member[@]}" \
    "${experiment[@]}"
fi
stages 8 8 --adapter none
