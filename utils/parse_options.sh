# shellcheck shell=bash
# Sourced by run.sh and the whole-study scripts. It checks the options, locks the experiment, goes
# to the recipe's folder, and sets name, stage, stop_stage, corpus and these arrays of arguments:
# corpus_options, audio_options, calibration, systems, and experiment (which ends in data/ exp/).

. "$(dirname -- "${BASH_SOURCE[0]}")/../path.sh" || exit
if [ "${DFASV_PARSED_FOR:-}" != $$ ]; then
  script=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)/${0##*/}
  # Relative paths start where the user typed them, also in the runs that a study starts.
  [ -n "${DFASV_LOCKED:-}" ] || export DFASV_CALLED_FROM=$PWD
  cd "$DFASV_RECIPE" || exit
  # Python keeps this process, and with it the lock, and starts the script again.
  dfasv_start dfasv.running.launch "$script" "$@"
fi
eval "$DFASV_OPTIONS"

runs() { ((stage <= $1 && $1 <= stop_stage)); }
asks() { [[ ${systems[*]} == *$1=* && " ${systems[*]} " != *" $1=none "* ]]; }

# For whole-study scripts: `stages FIRST LAST OPTION...` is run.sh on those of these stages that
# the user asked for. The script's own options come last, and so win.
given=("$@")
stages() {
  local first=$((stage > $1 ? stage : $1)) last=$((stop_stage < $2 ? stop_stage : $2))
  ((first > last)) ||
    ./run.sh "${given[@]}" "${@:3}" --name="$name" --stage "$first" --stop-stage "$last"
}
