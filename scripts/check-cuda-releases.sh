#!/usr/bin/env bash
# Builds the shipped kernels and some generated ones with the oldest CUDA that hone supports and with the newest, each
# from the wheels that PyTorch installs. It needs the built tests, and no GPU.
set -euo pipefail
cd "$(dirname "$0")/.."

check() {
  local folder=build/cuda-releases/$1 home=$2 architectures=$3
  shift 3
  [[ -d $folder ]] || python3 -m pip install --quiet --no-deps --no-compile --target "$folder" "$@"
  for architecture in $architectures; do
    CUDA_HOME=$PWD/$folder/$home HONE_TEST_ARCHITECTURE=$architecture \
      build/hone_tests --gtest_brief=1 --gtest_filter='CudaRelease.*'
  done
}

check 12.1 nvidia sm_80 nvidia-cuda-nvrtc-cu12==12.1.105 nvidia-cuda-runtime-cu12==12.1.105
check 13.5 nvidia/cu13 "sm_90 ${HONE_SLOW_TESTS:+sm_120}" nvidia-cuda-nvrtc==13.5.79 'nvidia-cuda-runtime==13.5.*'
