#!/usr/bin/env bash
# The strongest recipe. It writes the system `best`, and needs no labels to do so.
# It takes run.sh's options and resumes like it.
#
# Each folder of conf/variants/ named below is one member: its own front end and UBM, channel
# compensation, E-MVSE and AS-norm. `best` is the plain average of their scores.
set -euo pipefail
. "$(dirname -- "$0")/../utils/parse_options.sh"

variants=(wide linear fast plain fine)

stages 1 1
stages 2 7 --adapter none # the baseline, for the report
members=
for variant in "${variants[@]}"; do
  stages 2 5 --variant "$variant" --adapter lr-mvse
  ((stop_stage >= 6)) || continue
  z=$(utils/eigenvoice_sizes.py --wanted 70 "${experiment[@]}" --variant "$variant")
  stages 6 7 --variant "$variant" --adapter "e-mvse$z" --norm as
  members+=$variant+map+e-mvse$z+asnorm,
done
if runs 7; then
  steps/07_fuse.py --name best --members "$members" "${experiment[@]}"
fi
stages 8 8 --adapter none
