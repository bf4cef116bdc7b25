#!/usr/bin/env bash
# Builds the wheel, checks what it holds, and runs `ebrec demo` from it outside the checkout.
#
#     scripts/check_wheel.sh PYTHON
#
# PYTHON has the dev extra. Its dependencies are borrowed, so that torch is not installed twice.
set -euo pipefail

python="$(realpath --no-symlinks "$(command -v "${1:?Give a Python that has the dev extra.}")")"
checkout="$(cd "$(dirname "$0")/.." && pwd)"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH

# By way of the source archive, which checks that too and leaves out what an old build/ holds.
"$python" -m build --quiet --outdir dist "$checkout"

# Exactly the package's files, py.typed among them.
diff <(cd "$checkout" && find ebrec_pyg -type f -not -name '*.pyc' | sort) \
  <("$python" -m zipfile --list dist/*.whl | awk 'NR > 1 && $1 !~ /\.dist-info\// { print $1 }' | sort)

"$python" -m venv --without-pip environment
"$python" -m pip --python environment install --quiet --no-deps dist/*.whl
packages='import sysconfig; print(sysconfig.get_path("purelib"))'
"$python" -c "$packages" > "$(environment/bin/python -c "$packages")/dependencies.pth"

environment/bin/python -c 'import sys, ebrec_pyg as eb; assert eb.__file__.startswith(sys.prefix), eb.__file__'
environment/bin/ebrec demo
