# shellcheck shell=bash
# Sourced by run.sh and the whole-study scripts. It checks the options, locks the experiment, goes
# to the recipe's folder, and sets stage, stop_stage, corpus and these arrays of arguments:
# corpus_options, audio_options, calibration, systems, and experiment (which ends in data/ exp/).

. "$(dirname -- "${BASH_SOURCE[0]}")/../path.sh" || exit
if [ "${DFASV_PARSED_FOR:-}" != $$ ]; then
  script=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)/${0##*/}
  cd "$DFASV_RECIPE" || exit
  # Python keeps this process, and with it the lock, and starts the script again.
  exec "$python" -m dfasv.running.launch "$script" "$@"
fi
eval "$DFASV_OPTIONS"

runs() { ((stage <= $1 && $1 <= stop_stage)); }

# For whole-study scripts: `stages FIRST LAST OPTION...` is run.sh on those of these stages that
# the user asked for. The script's own options come last, and so win.
given=("$@")
stages() {
  local first=$((stage > $1 ? stage : $1)) last=$((stop_stage < $2 ? stop_stage : $2))
  ((first > last)) || ./run.sh "${given[@]}" "${@:3}" --stage "$first" --stop-stage "$last"
}
