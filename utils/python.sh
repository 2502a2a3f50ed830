#!/usr/bin/env bash
# Run a Python script in the recipe's environment. Each script's first lines call this.
. "$(dirname -- "$0")/../path.sh" && dfasv_start "$@"
