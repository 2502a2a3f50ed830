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

# A .venv that is half made, or that has another version of Python, is made again.
dfasv_install() (
  cd "$DFASV_RECIPE" || exit # pyenv reads .python-version from the current folder
  if ! [ -x "$python" ] || ! [ -f ".venv/bin/pip$python_version" ]; then
    "python$python_version" -m venv --clear .venv || exit
  fi
  "$python" -m pip install --quiet -r requirements.txt && cp requirements.txt .venv/
)

if [ -n "${DFASV_PYTHON:-}" ]; then
  python=$DFASV_PYTHON
elif [ -f "$DFASV_RECIPE/.python" ]; then # written by `dfasv init`
  python=$(<"$DFASV_RECIPE/.python")
else
  python_version=$(<"$DFASV_RECIPE/.python-version")
  python=$DFASV_RECIPE/.venv/bin/python$python_version
  if ! [ -x "$python" ] || ! cmp -s "$DFASV_RECIPE"/{,.venv/}requirements.txt; then
    echo "installing requirements.txt into $DFASV_RECIPE/.venv" >&2
    if ! dfasv_install >&2; then
      echo "error: the install failed. It needs python$python_version with venv, and PyPI" >&2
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
