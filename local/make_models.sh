#!/usr/bin/env bash
# Build the package's two ready-made models again, from wide-band LibriSpeech.
#
#   local/make_models.sh LIBRISPEECH CAMPPLUS.onnx [FOLDER]
#
# The readers of dev-clean calibrate both. Those of dev-other are held out, for
# benchmarks/decisions.py, and all others train the GMMs. The models are written to FOLDER, by
# default src/dfasv/models. Each of two jobs takes up to 6 GB of memory.
#
# LibriSpeech is by Panayotov, Chen, Povey and Khudanpur (2015), under CC BY 4.0.
set -euo pipefail
if (($# < 2)); then
  echo "usage: make_models.sh LIBRISPEECH CAMPPLUS.onnx [FOLDER]"
  [ "${1:-}" = --help ] && exit 0
  exit 2
fi
recipe=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
corpus=$(CDPATH='' cd -- "$1" && pwd)

subsets=$recipe/data/ready-made-corpus
mkdir -p "$subsets"
for path in "$corpus"/SPEAKERS.TXT "$corpus"/dev-clean "$corpus"/test-* "$corpus"/train-*; do
  [ ! -e "$path" ] || ln -sfn "$path" "$subsets/${path##*/}"
done
for variant in wide-gmm narrow-gmm; do
  "$recipe/run.sh" --corpus librispeech --corpus-dir "$subsets" --name ready-made \
    --conf "$recipe/conf/ready-made" --variant "$variant" --adapter none --stop-stage 7
done
"$recipe/local/pack_models.py" "$recipe/exp/ready-made" "$2" "${3:-$recipe/src/dfasv/models}"
