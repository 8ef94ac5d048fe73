# Short names for the usual commands. CMake does the work.
.PHONY: all configure dependencies demo test lint format clean
.NOTPARALLEL:

all: configure
	cmake --build build --target hone

configure:
	@test -f build/build.ninja || cmake --preset default

dependencies:
	@scripts/install-dependencies.sh

demo: dependencies all
	build/hone optimize rmsnorm --out build/demo

# Two tests at a time: each starts compilers and workers of its own.
test: dependencies configure
	cmake --build build
	ctest --test-dir build --parallel 2 --output-on-failure

lint: configure
	@scripts/install-dependencies.sh clang-format clang-tidy libomp-dev
	scripts/lint.sh

format:
	scripts/lint.sh --format

clean:
	rm -rf build
