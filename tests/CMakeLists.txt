# One program holds every test and its fixtures, so `hone` and `hone_tests` alone can be copied to a GPU host.
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
list(REMOVE_ITEM test_sources ${unbuilt_sources})

add_executable(hone_tests ${test_sources})
target_include_directories(hone_tests PRIVATE .)
target_link_libraries(hone_tests PRIVATE hone_cli GTest::gtest GTest::gmock SQLite::SQLite3)
# Tests wait for compilers and kernels, so optimising them would only slow the build.
target_compile_options(hone_tests PRIVATE -O0)
hone_embed(hone_tests fixture_files tests/fixtures/*)
hone_unite_folders(hone_tests)
add_dependencies(hone_tests hone)

include(GoogleTest)
# These take ten seconds or so each. CI runs them, and `make test` does not.
string(JOIN ":" slow_tests
  CpuPitfalls.HostCodeCannotTalk* Verdicts.AForgedTime* CudaBuild.EveryShipped*
  Export.CudaExampleLinks* Seeds/RandomFormulas.* All/Products.Build*
  All/ShippedTask.*)
# Only `make test-all` runs these.
string(JOIN ":" exhaustive_tests
  Cpu/Pitfalls.AcceptsAnyOrder* Cpu/Pitfalls.JudgesTiny* StatisticalCheck.* Limit.OfWorkInPlace*
  Cpu/ShippedKernels.* CudaBuild.EverySchedule* CudaBuild.EveryLaunchForm* Tiles.EveryKernelKeeps*
  Export.WinnerAndItsFallBack* All/HardCase.*/quant8 Statistics.LuckThatLasts* Cpu/Pitfalls.ExplainsWrongElements*
  Optimize.SearchThatGaveUp* Searching.KilledTwenty* Space.SearchThatFindsNothing* Strategy.EachFindsPointsWhereOneIn*
  Generating.ProductsInAnyLayout* Cpu/Pitfalls.RefusesTf32* CpuPitfalls.NamesTheFormat*
  All/HardCase.*/saturated_product All/HardCase.*/argmax All/HardCase.*/long_sum All/HardCase.*/magnified_rounding
  All/HardCase.*/rounded_operands All/HardCase.*/flat_minimum All/HardCase.*/narrow_dip All/HardCase.*/softcap
  All/HardCase.*/fake_quant All/HardCase.*/relu_bwd Space.KnowsWhenRequireExcludesAllOfATrillion
  Verdicts.AFormulaMayMagnify* Rewriting.RealJudgeProfiles* Export.AShapesOwnWinnerMayBeSlow*)
set(discovery DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES PROPERTIES TIMEOUT 600)
gtest_discover_tests(hone_tests TEST_FILTER -${slow_tests}:${exhaustive_tests} ${discovery})
gtest_discover_tests(hone_tests TEST_FILTER ${slow_tests} ${discovery} LABELS slow)
gtest_discover_tests(hone_tests TEST_FILTER ${exhaustive_tests} ${discovery} LABELS slow-exhaustive)
