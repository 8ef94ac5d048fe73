#include <gtest/gtest.h>

#include "worker/child.hpp"

int main(int argc, char** argv) {
  // Tests that use the engine directly start this program as their builders and workers.
  hone::serve_if_child(argc, argv);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
