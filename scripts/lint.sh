#!/usr/bin/env bash
# Checks all C++ with clang-format and clang-tidy, after CMake has configured build/. Folders given as arguments limit
# clang-tidy to them. With --format, rewrites the files instead.
set -euo pipefail
cd "$(dirname "$0")/.."

# Earlier releases also search the system's headers, which takes most of their time.
export CLANG_TIDY=${CLANG_TIDY:-clang-tidy-22}

mapfile -t sources < <(find benchmarks examples include src tasks tests -type f -not -path 'tests/fixtures/released/*' -regex '.*\.\(cpp\|hpp\|c\|h\|cu\|cuh\)' | sort)
if [[ ${1:-} == --format ]]; then exec clang-format -i "${sources[@]}"; fi
clang-format --dry-run --Werror "${sources[@]}"

# Two rooms that give one name to different types link without complaint, and then share their inline functions.
twice=$(grep -rhoP --include='*.hpp' '^(struct|class|enum class|using) \K\w+(?= *(\{|=|: |final))' src | sort | uniq -d)
[[ -z $twice ]] || { echo "error: two headers define: $twice" >&2 && exit 1; }

# A kernel or a reference, with the macros and the type that hone would define.
echo 'namespace hone { using T = float; }' >build/lint/types.hpp
tidy_kernel() {
  mapfile -t macros < <(sed -nE 's|^// hone: tune (\w+) = ([^,.]+).*|-D\1=\2|p; s|^// hone: define (\w+) = .*|-D\1=64|p' "$1")
  "$CLANG_TIDY" --quiet "$1" -- \
    -std=gnu++20 -fopenmp -Dreal=double -include math.h -Iinclude -include build/lint/types.hpp "${macros[@]}"
}

tidy_source() {
  mapfile -t includes < <(grep -vx -- -isystem build/lint/includes.txt)
  "$CLANG_TIDY" --quiet "$1" -- -std=c++20 -Isrc -Itests -Iinclude -DHONE_VERSION='"0"' "${includes[@]}"
}

# clang-tidy spends most of its time reading the headers that every file includes, so each folder is checked as one file.
# The names in a folder's anonymous namespaces must therefore differ.
tidy_folder() {
  local unit=build/lint/${1//\//_}.cpp
  find "$PWD/$1" -maxdepth 1 -name '*.cpp' | sort | grep -vxFf build/lint/unbuilt.txt |
    sed 's|.*|#include "&"  // NOLINT(bugprone-suspicious-include)|' >"$unit"
  tidy_source "$unit"
}

tidy() {
  set -o pipefail
  case $1 in
    tests/fuzz/* | src/backend/cuda/recorder/*) tidy_source "$1" ;;
    *.cpp) tidy_kernel "$1" ;;
    *) tidy_folder "$1" ;;
  esac 2>&1 | sed '/ generated\.$/d'
}

# Kernels and fuzz targets are each a program. The kernels in tests/fixtures are wrong on purpose.
alone='^(benchmarks|examples|tasks|src/backend/cpu/probes|src/backend/cuda/recorder|tests/fuzz)/'
printf '%s\n' "${sources[@]}" | grep '\.cpp$' | grep -v '^tests/fixtures/' >build/lint/sources.txt
export -f tidy tidy_source tidy_folder tidy_kernel
if (($# > 0)); then
  printf '%s\n' "$@"
else
  grep -vE "$alone" build/lint/sources.txt | xargs dirname | sort -u
  grep -E "$alone" build/lint/sources.txt
fi | xargs -P "$(nproc)" -n 1 bash -c 'tidy "$0"'
echo "clang-format and clang-tidy found nothing."
