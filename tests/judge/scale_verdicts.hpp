// Variations on the task y = a x.
#pragma once

#include "judge/verdicts.hpp"

namespace hone {

class ScaleVerdicts : public Verdicts {
 protected:
  void SetUp() override { workspace.add_fixture("scale"); }

  /// A kernel that sets `y[i]` to `value`.
  void write_kernel(const std::string& name, const std::string& value) {
    workspace.write("scale/" + name + ".cpp",
                    "extern \"C\" void run(float* y, const float* x, int n, float a) {\n"
                    "  static int runs = 0;\n  ++runs;\n  for (int i = 0; i < n; ++i) y[i] = " +
                        value + ";\n}\n");
  }

  void write_reference(const std::string& statement) {
    workspace.write(
        "scale/reference.cpp",
        "// hone: each i < n\nvoid reference(long i, real* y, const real* x, float a) { " + statement + " }\n");
  }

  /// What hone says when it must refuse the task itself.
  std::string complaint() {
    const Ran ran = workspace.hone({"check", "scale", "plain.cpp", "--json"});
    EXPECT_EQ(ran.status, 2) << ran;
    return ran.json().value("error", "");
  }

  std::string warnings_with(const std::string& kernel) {
    return expect({"check", "scale"}, {{kernel}}).ran.json().at("warnings").dump();
  }
};

}  // namespace hone
