#!/usr/bin/env bash
# The strongest recipe. It writes the system `best`, and needs no labels to do so.
# It takes run.sh's options and resumes like it; with --enroll-seconds 4 it writes `best-4s`.
#
# Each variant is one member, set up in conf/variants/: its own front end and UBM, channel
# compensation and AS-norm. `best` is the plain average of their scores. DFA is left out, as it
# added nothing to these.
set -euo pipefail
. "$(dirname -- "$0")/../utils/parse_options.sh"

variants=wide,linear,fast,plain

stages 1 7 --adapter none --norm none # the baseline, for the report
for variant in ${variants//,/ }; do
  stages 2 7 --variant "$variant" --adapter none --norm as
done
if runs 7; then
  step steps/07_fuse.py "${experiment[@]}" --members "$variants" --adapter none --norm as
fi
stages 8 8 --adapter none --norm none
