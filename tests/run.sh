#!/usr/bin/env bash
# Every check: style, types, shell scripts, the import rules, then the tests. Options go to pytest.
set -euo pipefail
cd "$(dirname -- "$0")/.."
. ./path.sh

"$python" -m pip install --quiet --no-compile -r requirements-dev.txt
tools=$(dirname -- "$(command -v "$python")")
"$tools/ruff" check .
"$tools/ruff" format --check --quiet .
"$tools/mypy" --num-workers 2 src steps local utils benchmarks
"$tools/shellcheck" -x -e SC1091,SC2034,SC2154 ./*.sh ./*/*.sh .ci/run
"$tools/lint-imports" >/dev/null || "$tools/lint-imports"
"$python" -m pytest -n auto --dist worksteal -ra "$@"
