# shellcheck shell=bash
# Sourced by run.sh and the whole-study scripts. It checks the options, locks the experiment, and
# goes to the recipe's folder. It sets name, stage, stop_stage, corpus, and the array `experiment`:
# the arguments of any stage script, which end in data/NAME exp/NAME. The arrays with_corpus,
# with_audio and with_report add the options that only some scripts take.

. "$(dirname -- "${BASH_SOURCE[0]}")/../path.sh" || exit
if [ "${DFASV_HOST:-}" != $PPID ]; then
  script=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)/${0##*/}
  # Relative paths start where the user typed them, also in the runs that a study starts.
  [ -n "${DFASV_LOCKED:-}" ] || export DFASV_CALLED_FROM=$PWD
  cd "$DFASV_RECIPE" || exit
  # Python takes over this process, holds the lock, and starts the script again.
  dfasv_start dfasv.cli.launch "$script" "$@"
fi
eval "$DFASV_OPTIONS"

runs() { ((stage <= $1 && $1 <= stop_stage)); }

# `step SCRIPT ARGUMENT...` does what `SCRIPT ARGUMENT...` does, but in the Python that is running.
step() {
  local status
  printf '%s\0' "$#" "$@" >&"$DFASV_REQUESTS"
  read -r status <&"$DFASV_ANSWERS"
  return "$status"
}

# For whole-study scripts: `stages FIRST LAST OPTION...` is run.sh on those of these stages that
# the user asked for. The script's own options come last, and so win over the user's.
given=(--name="$name" "$@")
stages() {
  local first=$((stage > $1 ? stage : $1)) last=$((stop_stage < $2 ? stop_stage : $2))
  shift 2
  ((first > last)) || ./run.sh "${given[@]}" "$@" --stage "$first" --stop-stage "$last"
}
