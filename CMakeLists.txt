cmake_minimum_required(VERSION 3.22)
project(hone VERSION 0.1.0 LANGUAGES C CXX)

option(HONE_TESTS "Build the tests" ON)
option(HONE_CUDA "Build the CUDA back end, if its headers can be had" ON)
option(HONE_FUZZ "Build the libFuzzer targets (needs clang)" OFF)
option(HONE_UNITY "Compile each folder as one file: a quicker first build, and slower later ones" ON)
option(HONE_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With paths relative to the tree, every checkout shares one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

include(cmake/dependencies.cmake)
include(cmake/cuda_headers.cmake)
include(cmake/embed.cmake)
include(cmake/unity.cmake)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${HONE_WERROR}>:-Werror>)
add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
# GCC 12 sees overflows and uninitialised values in std::string and std::optional that are not there.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-maybe-uninitialized>")

file(GLOB engine_sources CONFIGURE_DEPENDS src/*/*.cpp src/backend/cpu/*.cpp src/backend/cuda/*.cpp
     src/backend/opencl/*.cpp src/backend/python/*.cpp)
file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
list(REMOVE_ITEM engine_sources ${cli_sources})
set(unbuilt_sources ${PROJECT_SOURCE_DIR}/src/backend/cuda/absent.cpp)
if(NOT HONE_CUDA_INCLUDE_DIRS)
  file(GLOB unbuilt_sources src/backend/cuda/*.cpp tests/backend/cuda_*.cpp)
  list(FILTER unbuilt_sources EXCLUDE REGEX "/absent.cpp$")
endif()
list(REMOVE_ITEM engine_sources ${unbuilt_sources})

add_library(hone_engine STATIC ${engine_sources})
target_include_directories(hone_engine PUBLIC src)
target_include_directories(hone_engine SYSTEM PRIVATE ${HONE_CUDA_INCLUDE_DIRS})
target_link_libraries(hone_engine
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE hone_curl hone_eigen hone_mustache hone_opencl hone_toml
          SQLite::SQLite3 ZLIB::ZLIB PkgConfig::xxhash PkgConfig::seccomp ${CMAKE_DL_LIBS})
# The judge's loops over whole tensors.
set_source_files_properties(src/backend/cpu/cpu_device.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno")
# The surrogate's algebra and the workers' messages are too slow to test without optimisation.
set_source_files_properties(src/tune/gaussian_process.cpp src/worker/protocol.cpp PROPERTIES COMPILE_OPTIONS -O2)
hone_embed(hone_engine shipped_files
  tasks/* include/* docs/headers.md python/hone_worker/*.py python/hone_import/*.py python/hone_import/*.txt
  src/cli/completions/* src/export/templates/*
  src/types/number.hpp src/backend/sweeps/* src/backend/shim_prelude.hpp src/judge/routine_prelude.hpp
  src/formula/reference_prelude.hpp src/evaluator/*.txt
  src/backend/*.cu src/backend/*.cuh src/backend/*.cl src/backend/cpu/probes/* src/backend/cuda/recorder/* src/store/*.sql
  src/cluster/*.sh src/service/*.json src/service/*.md src/rewrite/prompts/* src/page/templates/*)

list(FILTER cli_sources EXCLUDE REGEX "/main.cpp$")
add_library(hone_cli STATIC ${cli_sources})
target_link_libraries(hone_cli PUBLIC hone_engine PRIVATE CLI11::CLI11)
add_executable(hone src/cli/main.cpp)
target_link_libraries(hone PRIVATE hone_cli)
set_source_files_properties(src/cli/command.cpp src/cli/mcp.cpp src/cli/workers.cpp
                            PROPERTIES COMPILE_DEFINITIONS HONE_VERSION="${PROJECT_VERSION}")

hone_unite_folders(hone_engine hone_cli)

# What scripts/lint.sh needs to know.
file(GENERATE OUTPUT lint/unbuilt.txt CONTENT "$<JOIN:${unbuilt_sources},\n>\n")
file(GENERATE OUTPUT lint/includes.txt
     CONTENT "-isystem$<JOIN:$<FILTER:$<TARGET_PROPERTY:hone_engine,INCLUDE_DIRECTORIES>,EXCLUDE,^/usr/include$|/src$>,\n-isystem>\n")

include(cmake/install.cmake)
if(SKBUILD)
  include(cmake/wheel.cmake)
endif()

if(HONE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(HONE_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
