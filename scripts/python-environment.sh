#!/usr/bin/env bash
# Makes the folder that is named a Python environment with all that the tests import.
set -euo pipefail

if command -v micromamba >/dev/null; then
  # conda-forge has a PyTorch without CUDA, at a tenth of the size.
  micromamba create --yes --quiet --prefix "$1" --channel conda-forge \
    python=3.11 'pytorch=2.13.*=cpu_generic*' numpy pytest pytest-xdist safetensors
else
  "$(dirname "$0")/install-dependencies.sh" python3-venv libpython3-dev
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet 'torch>=2.4' numpy safetensors pytest pytest-xdist
fi
