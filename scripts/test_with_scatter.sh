#!/usr/bin/env bash
# The test suite in a fresh environment with torch-scatter. Arguments go to pytest.
# torch-scatter is compiled from source, which needs a C++ compiler and several minutes.
set -euo pipefail
cd "$(dirname "$0")/.."

environment="$(mktemp -d)"
trap 'rm -rf "$environment"' EXIT
python3 -m venv "$environment"
python="$environment/bin/python"

# Its build imports torch, so the README's torch is installed first and the build is not isolated from it.
# A cached wheel could have been built against another torch.
"$python" -m pip install --upgrade setuptools wheel torch==2.13.0 -e '.[test]'
"$python" -m pip install --no-build-isolation --no-cache-dir -e '.[test,scatter]'

# PyG falls back silently when the extension does not load.
"$python" -c 'import sys, torch_geometric.typing as pyg; pyg.WITH_TORCH_SCATTER or sys.exit("PyG cannot load torch-scatter.")'
"$python" -m pytest "$@"
