#!/usr/bin/env bash
# The peer: a GMM-UBM built with Kaldi's own programs, one step a call.
#
#   kaldi_recipe.sh STEP DATA WORK NJ
#
# STEP is features (or lists), ubm, em, select, enroll or score. For i-vectors it is
# ivector_features, extractor and then ivectors.
# DATA holds background/, enroll/, test/ and trials, as stage 1 writes them. Kaldi gets its best:
# no dither, NJ processes, features stored once, and Gaussian selection wherever it applies.
set -euo pipefail
export LC_ALL=C OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 # threads would compete with the processes
step=$1 data=$2 work=$3 nj=$4 gaussians=${GAUSSIANS:-1024}
mkdir -p "$work"
data=$(realpath "$data")
cd "$work"
sets=(background enroll test)
mapfile -t genders < <(cut -d' ' -f2 "$data/background/spk2gender" | sort -u)

# Runs the command lines on standard input, NJ at a time.
in_parallel() { xargs -d '\n' -n 1 -P "$nj" bash -o pipefail -ec 2>>"$step.log"; }
# Prints the lines of file $2 whose first field is a first field of file $1.
keep() { awk 'NR == FNR { wanted[$1]; next } $1 in wanted' "$1" "$2"; }

features() {
  for set in "${sets[@]}"; do
    split -d -a 1 -n "r/$nj" "$data/$set/wav.scp" "$set.wav."
    for ((j = 0; j < nj; j++)); do
      echo "compute-mfcc-feats --dither=0 --sample-frequency=8000 --frame-length=32" \
        "--window-type=hamming --low-freq=100 --high-freq=3800 --num-ceps=15" \
        "scp:$set.wav.$j ark:$set.raw.$j &&" \
        "compute-vad --vad-energy-threshold=5.5 --vad-energy-mean-scale=0.5" \
        "ark:$set.raw.$j ark:$set.vad.$j &&" \
        "add-deltas --delta-order=1 ark:$set.raw.$j ark:- |" \
        "apply-cmvn-sliding --norm-vars=true --center=true --cmn-window=300 ark:- ark:- |" \
        "select-voiced-frames ark:- ark,s,cs:$set.vad.$j ark,scp:$set.ark.$j,$set.scp.$j"
    done
  done | in_parallel
  lists
}

# Each gender's features: Kaldi's own, or those in $FEATURES/SET/feats.scp if that is set.
lists() {
  for set in "${sets[@]}"; do
    if [ -n "${FEATURES:-}" ]; then # as plain floats, which Kaldi reads fastest
      rm -f "$set".{raw,ark}.?
      copy-feats "scp:$FEATURES/$set/feats.scp" "ark,scp:$set.ark,all" 2>>lists.log
    else
      sort "$set".scp.? >all
    fi
    for g in "${genders[@]}"; do
      awk -v g="$g" 'NR == FNR { of[$1] = $2; next } of[$2] == g' \
        "$data/$set/spk2gender" "$data/$set/utt2spk" >utterances
      keep utterances all >"$set.$g.scp"
    done
  done
}

# A schedule chosen for speed: a start on a small sample, one Gaussian selection over all frames,
# and three passes with that selection. Kaldi's own sid/train_diag_ubm.sh makes far more.
ubm() {
  for g in "${genders[@]}"; do
    speech=scp:background.$g.scp
    echo "gmm-global-init-from-feats --num-threads=$(((nj + 1) / ${#genders[@]}))" \
      "--num-frames=50000 --min-gaussian-weight=0.0001 --num-gauss=$gaussians" \
      "--num-gauss-init=$((gaussians / 2)) --num-iters=8 $speech $g.dubm;" \
      "gmm-gselect --n=10 $g.dubm $speech ark:$g.top10;" \
      "for last in false false true; do" \
      "gmm-global-acc-stats --gselect=ark,s,cs:$g.top10 $g.dubm $speech $g.acc;" \
      "gmm-global-est --remove-low-count-gaussians=\$last --min-gaussian-weight=0.0001" \
      "$g.dubm $g.acc $g.dubm; done"
  done | in_parallel
}

em() {
  for g in "${genders[@]}"; do
    echo "gmm-global-acc-stats $g.dubm scp:background.$g.scp $g.acc"
  done | in_parallel
}

# MAP scores need no selection for the background.
select_gaussians() {
  for set in test enroll; do
    for g in "${genders[@]}"; do
      echo "gmm-gselect --n=5 $g.dubm scp:$set.$g.scp ark,scp:$set.$g.top,$set.$g.top.scp"
    done
  done | in_parallel
}

# Kaldi has no MAP for a single GMM. Adding 16 frames at each UBM mean before its ML update is MAP.
enroll() {
  mkdir -p models
  for g in "${genders[@]}"; do
    gmm-global-copy --binary=false "$g.dubm" - 2>>enroll.log | tr -d '[]' | awk '
      /^</ { part = $1; row = 0; next }
      part == "<MEANS_INVVARS>" { scaled[++row] = $0 }
      part == "<INV_VARS>" {
        split(scaled[++row], s); dim = NF; count = row; occupancy = occupancy " 16"
        for (d = 1; d <= NF; d++) sums = sums " " 16 * s[d] / $d
        sums = sums "\n"
      }
      END {
        print "<GMMACCS> <VECSIZE>", dim, "<NUMCOMPONENTS>", count, "<FLAGS> 5"
        print "<OCCUPANCY> [" occupancy " ]\n<MEANACCS> [\n" sums "]\n<DIAGVARACCS> [ ]\n</GMMACCS>"
      }' >"$g.prior.txt"
    gmm-global-sum-accs "$g.prior" "$g.prior.txt" 2>>enroll.log
  done
  awk '{ print $1, $2, NR }' "$data/enroll/spk2gender" | while read -r model g n; do
    awk -v model="$model" '$2 "" == model' "$data/enroll/utt2spk" |
      keep - "enroll.$g.scp" >"models/$n.scp"
    echo "gmm-global-acc-stats --update-flags=m --gselect=scp:enroll.$g.top.scp $g.dubm" \
      "scp:models/$n.scp - | gmm-global-sum-accs - $g.prior - |" \
      "gmm-global-est --update-flags=m --min-gaussian-weight=0 --min-gaussian-occupancy=0" \
      "--remove-low-count-gaussians=false $g.dubm - models/$n.dubm"
  done | in_parallel
}

score() {
  cat test.?.scp >test.scp
  cat test.?.top.scp >test.top.scp
  awk 'FILENAME == ARGV[1] { n[$1] = FNR; next } FILENAME == ARGV[2] { where[$1] = $2; next }
       $2 in where { print $2, where[$2] >("models/" n[$1] ".tests") }' \
    "$data/enroll/spk2gender" test.scp "$data/trials"
  likes="gmm-global-get-frame-likes --average=true --gselect=scp:test.top.scp"
  {
    for g in "${genders[@]}"; do echo "$likes $g.dubm scp:test.$g.scp ark,t:$g.likes"; done
    for tests in models/*.tests; do
      echo "$likes ${tests%.*}.dubm scp:$tests ark,t:${tests%.*}.likes"
    done
  } | in_parallel
  awk 'FILENAME == ARGV[1] { model["models/" FNR ".likes"] = $1; next }
       !(FILENAME in model) { ubm[$1] = $2; next } { print model[FILENAME], $1, $2 - ubm[$1] }' \
    "$data/enroll/spk2gender" ./?.likes models/*.likes >scores
}

# The i-vector steps take the sizes of our own extractor. A diagonal UBM gives the posteriors, as in
# Kaldi's online recipes, which is much faster than the full-covariance UBM of its sid/ scripts.
ivector_features() {
  for set in "${sets[@]}"; do
    split -d -a 1 -n "r/$nj" "$data/$set/wav.scp" "$set.wav."
    for ((j = 0; j < nj; j++)); do
      echo "compute-mfcc-feats --dither=0 --sample-frequency=8000 --window-type=hamming" \
        "--low-freq=20 --high-freq=-50 --num-mel-bins=30 --num-ceps=20" \
        "scp:$set.wav.$j ark:$set.raw.$j &&" \
        "compute-vad --vad-energy-threshold=5.5 --vad-energy-mean-scale=0.5" \
        "ark:$set.raw.$j ark:$set.vad.$j &&" \
        "add-deltas --delta-order=1 ark:$set.raw.$j ark:- |" \
        "select-voiced-frames ark:- ark,s,cs:$set.vad.$j ark:$set.ark.$j"
    done
  done | in_parallel
}

# Prints the command for the posteriors of part $1 of a set, such as test.ark.0.
posteriors() {
  echo "gmm-global-get-post --n=5 --min-post=0.025 small.dubm ark:$1 ark:- |" \
    "scale-post ark:- 0.5 ark:$1.post"
}

extractor() {
  local parts=(background.ark.?) part iteration
  echo "cat ${parts[*]} | gmm-global-init-from-feats --num-threads=$nj --num-frames=100000" \
    "--num-gauss=64 --num-gauss-init=32 --num-iters=10 ark:- small.dubm;" \
    "gmm-global-to-fgmm small.dubm - |" \
    "ivector-extractor-init --ivector-dim=120 --use-weights=false - extractor" | in_parallel
  for part in "${parts[@]}"; do posteriors "$part"; done | in_parallel
  for ((iteration = 0; iteration < ${ITERATIONS:-3}; iteration++)); do
    for part in "${parts[@]}"; do
      echo "ivector-extractor-acc-stats --num-threads=1 --compute-auxf=false" \
        "extractor ark:$part ark,s,cs:$part.post $part.acc"
    done | in_parallel
    echo "ivector-extractor-sum-accs ${parts[*]/%/.acc} - |" \
      "ivector-extractor-est --num-threads=$nj extractor - extractor" | in_parallel
  done
}

ivectors() {
  local part
  for part in {test,enroll}.ark.?; do posteriors "$part"; done | in_parallel
  for part in {test,background,enroll}.ark.?; do
    echo "ivector-extract --compute-objf-change=false extractor ark:$part ark,s,cs:$part.post" \
      "ark,scp:$PWD/$part.ivectors,$part.scp"
  done | in_parallel
  for set in "${sets[@]}"; do sort "$set".ark.?.scp >"$set.xvector.scp"; done
}

if [ "$step" = select ]; then select_gaussians; else "$step"; fi
