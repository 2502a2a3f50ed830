#!/usr/bin/env bash
# The whole study of the DFA paper: Tables 1 and 2, Figs. 3 to 6, and the adaptation times.
# It takes run.sh's options and resumes like it. A Z that the background cannot give is capped.
#
# The adapters run in the paper's unrestrained form, conf/published/dfa.conf. That is not remembered:
# the next ./run.sh makes map+lr-mvse again in the default form, which is safer on short speech.
set -euo pipefail
. "$(dirname -- "$0")/../utils/parse_options.sh"

read -r -a paper <<<"$(sed -n 's/^--/--set=dfa./p' conf/published/dfa.conf | tr '\n' ' ')"

stages 1 5 --adapter lr-mvse
((stop_stage >= 6)) || exit 0

full=mve,lr-mvse simplified=sim-lr-mvse
sizes=$(utils/eigenvoice_sizes.py --wanted 70,140 "${experiment[@]}")
for z in $sizes; do
  full+=,e-mvse$z simplified+=,sim-e-mvse$z
done
stages 6 7 --adapter "$full" --negatives 6,12,36 "${paper[@]}"
stages 6 8 --adapter "$full,$simplified" "${paper[@]}"
echo "These adapters now have the paper's form. ./run.sh makes map+lr-mvse in the default form again."
