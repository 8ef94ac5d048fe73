# Short names for the usual commands. CMake does the work.
.PHONY: all configure dependencies demo test linters lint format clean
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

LINTERS := build/linters/bin

$(LINTERS)/ruff:
	python3 -m venv build/linters
	$(LINTERS)/pip install --quiet ruff==0.12.0 mypy==1.16.1

linters:
	@scripts/install-dependencies.sh clang-format clang-tidy libomp-dev python3-venv
	@$(MAKE) --silent $(LINTERS)/ruff

lint: configure linters
	$(LINTERS)/ruff format --check
	$(LINTERS)/ruff check
	$(LINTERS)/mypy
	scripts/lint.sh

format: linters
	$(LINTERS)/ruff format
	scripts/lint.sh --format

clean:
	rm -rf build
