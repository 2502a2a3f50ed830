#!/usr/bin/env bash
# The strongest recipe. It writes the system `best`, and needs no labels to do so.
# It takes run.sh's options and resumes like it; with --enroll-seconds 4 it writes `best-4s`.
#
# Each variant is one member, set up in conf/variants/: its own front end and UBM, channel
# compensation and AS-norm. `best` is a weighted average of their scores. DFA is left out, as it
# added nothing to these.
#
# With --extractor NETWORK.onnx it also writes `best-NETWORK`: the network's cosine scores with
# AS-norm, fused with `best`. docs/embeddings.md gives the reasons for the weights.
set -euo pipefail
. "$(dirname -- "$0")/../utils/parse_options.sh"

variants=wide,linear,fast,plain
weights=(2 2 2 1) # The scores of plain spread the most, and a filter harms it the most.
gmms=(--extractor none --adapter none)
vectors=(--enroll none --backend cosine --adapter none --norm as)

stages 1 7 "${gmms[@]}" --norm none # the baseline, for the report
if [ -e "data/$name/wide-band" ]; then
  # In the wide band, the member without normalization makes the average worse.
  variants=wide,linear,fast
  weights=(1 1 1)
fi
for variant in ${variants//,/ }; do
  stages 2 7 --variant "$variant" "${gmms[@]}" --norm as
done
if runs 7; then
  step steps/07_fuse.py "${experiment[@]}" --members "$variants" --weights "${weights[@]}" \
    "${gmms[@]}" --norm as
fi
if [[ " ${experiment[*]}" == *" --extractor="* ]]; then # the user named a network
  stages 2 7 --variant signed "${vectors[@]}"
  if runs 7; then
    step steps/07_fuse.py "${experiment[@]}" --members signed --joined-by best --weights 7 1 \
      "${vectors[@]}"
  fi
fi
stages 8 8 "${gmms[@]}" --norm none
