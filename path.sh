# shellcheck shell=bash
# The recipe's environment. It sets $python, and on first use makes .venv from requirements.txt.
# To use an environment of your own instead: export DFASV_PYTHON=/path/to/python

DFASV_RECIPE=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd -P)
export DFASV_RECIPE PYTHONUTF8=1
export ORT_DISABLE_TELEMETRY=1 # ONNX Runtime would report home
unset PYTHONDONTWRITEBYTECODE  # each command would compile the library again
# Jobs supply the parallelism. Threads would only compete with them.
export OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 MKL_NUM_THREADS=1 VECLIB_MAXIMUM_THREADS=1
# glibc would otherwise hand each freed block of frames back to the kernel, and fault it in again.
export MALLOC_TRIM_THRESHOLD_=268435456 MALLOC_MMAP_THRESHOLD_=33554432
if [ -d "$DFASV_RECIPE/src/dfasv" ] && [[ :${PYTHONPATH:-}: != ":$DFASV_RECIPE/src:"* ]]; then
  export PYTHONPATH=$DFASV_RECIPE/src${PYTHONPATH:+:$PYTHONPATH}
fi

if [ -n "${DFASV_PYTHON:-}" ]; then
  python=$DFASV_PYTHON
elif [ -f "$DFASV_RECIPE/.python" ]; then # written by `dfasv init`
  python=$(<"$DFASV_RECIPE/.python")
else
  python=$DFASV_RECIPE/.venv/bin/python
  if ! [ -x "$python" ] || ! cmp -s "$DFASV_RECIPE"/{,.venv/}requirements.txt; then
    echo "installing requirements.txt into $DFASV_RECIPE/.venv" >&2
    if ! { python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' &&
      python3 -m venv "$DFASV_RECIPE/.venv" &&
      "$python" -m pip install --quiet -r "$DFASV_RECIPE/requirements.txt" >&2 &&
      cp "$DFASV_RECIPE"/{,.venv/}requirements.txt; }; then
      echo "error: the install failed. It needs python3 (3.11 or newer) with venv, and PyPI" >&2
      return 2
    fi
  fi
fi
if ! command -v "$python" >/dev/null; then
  echo "error: $python is gone; set DFASV_PYTHON to a Python that has dfasv's requirements" >&2
  return 2
fi

# Replace the shell with a Python script or module.
dfasv_start() { exec "$python" -P -m dfasv.cli.start "$@"; }
