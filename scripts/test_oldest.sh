#!/usr/bin/env bash
# The test suite on the oldest versions that setup.cfg allows.
#
#     scripts/test_oldest.sh FOLDER [PYTEST ARGUMENTS]
#
# FOLDER holds the environment and is kept, since an old torch from PyPI takes several GB.
# Running the script again installs only the bounds that have changed.
set -euo pipefail

environment="$(realpath "${1:?Give a folder for the environment.}")"
shift
cd "$(dirname "$0")/.."

# The oldest Python that setup.cfg allows, for which the oldest releases have wheels.
python="python$(sed -n 's/^python_requires = >=//p' setup.cfg)"
[ -x "$environment/bin/python" ] || "$python" -m venv "$environment"
"$environment/bin/python" -m pip install --quiet uv

# Without --upgrade, uv would keep an installed version that is above its bound.
"$environment/bin/uv" pip install --python "$environment" --upgrade --resolution lowest-direct -e '.[test]'
"$environment/bin/python" -m pytest "$@"
