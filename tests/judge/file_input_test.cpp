// Inputs from files: read exactly, and varied from set to set.
#include "judge/file_input.hpp"

#include <algorithm>

#include "backend/backend.hpp"
#include "judge/scale_verdicts.hpp"

namespace hone {
namespace {

template <class Number>
std::string bytes_of(const std::vector<Number>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)};
}

class FileInputs : public ScaleVerdicts {
 protected:
  /// The file holds 2.5, 5 and 3.
  void expect_inputs_from(const std::string& rule) {
    amend_task("scale", "", "[inputs]\nx = \"" + rule + "\"\n[[shapes]]\nn = 3");
    write_kernel("trusts_range", "x[i] >= 2.5f && x[i] <= 5 ? a * x[i] : 0");
    write_kernel("knows_x", "a * (i % 3 == 0 ? 2.5f : i % 3 == 1 ? 5 : 3)");
    write_kernel("zero", "0");
    expect({"check", "scale"}, {{"trusts_range"}, {"knows_x", "wrong"}, {"zero", "wrong", {"should be 3.75 "}}});
  }

  template <class Number>
  static std::vector<Number> varied(const std::vector<Number>& values, Type type, std::uint64_t seed) {
    const DeviceInfo cpu = find_device("cpu");
    const std::unique_ptr<Device> device = backend_named(cpu.backend).open_device(cpu, {});
    const Buffer input = PrivateArena(*device).allocate("x", type, values.size());
    const FileInput file(std::make_shared<StoredTensor>(StoredTensor{type, {std::ssize(values)}, bytes_of(values)}));
    file.load_varied(*device, input, scramble(seed));
    std::vector<Number> result(values.size());
    device->download(result.data(), input.data(), input.size());
    return result;
  }
};

TEST_F(FileInputs, ComeFromAnNpyFileOfAnotherType) {
  const std::string header = "{'descr': '<f8', 'fortran_order': False, 'shape': (3,), }\n";
  workspace.write("scale/x.npy", std::string("\x93NUMPY\1\0", 8) +
                                     bytes_of<std::uint16_t>({static_cast<std::uint16_t>(header.size())}) + header +
                                     bytes_of<double>({2.5, 5, 3}));
  expect_inputs_from("x.npy");
}

TEST_F(FileInputs, ComeFromTheNamedTensorOfASafetensorsFile) {
  const std::string header = R"({"other": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]},)"
                             R"( "wanted": {"dtype": "F32", "shape": [3], "data_offsets": [4, 16]}})";
  workspace.write("scale/x.safetensors",
                  bytes_of<std::uint64_t>({header.size()}) + header + bytes_of<float>({9, 2.5, 5, 3}));
  expect_inputs_from("x.safetensors:wanted");
}

TEST_F(FileInputs, VaryYetKeepTheirRangeOrderZerosAndTies) {
  const std::vector<int> offsets = {0, 1, 4, 5, 11, 13};
  const std::vector<int> permutation = {3, 0, 4, 1, 2};
  const std::vector<float> reals = {0.5F, 0, -7.25F, 0.5F, 9};
  for (std::uint64_t seed = 1; seed < 20; ++seed) {
    const std::vector<int> other_offsets = varied(offsets, Type::i32, seed);
    EXPECT_NE(other_offsets, offsets);
    EXPECT_EQ(std::ranges::adjacent_find(other_offsets, std::greater_equal()), other_offsets.end());
    EXPECT_EQ(std::pair(other_offsets.front(), other_offsets.back()), std::pair(0, 13));

    EXPECT_NE(varied(permutation, Type::i32, seed), permutation);
    EXPECT_THAT(varied(permutation, Type::i32, seed), testing::UnorderedElementsAreArray(permutation));

    const std::vector<float> other_reals = varied(reals, Type::f32, seed);
    EXPECT_NE(other_reals, reals);
    EXPECT_THAT(other_reals, testing::Each(testing::AllOf(testing::Ge(-7.25F), testing::Le(9))));
    EXPECT_EQ(std::pair(other_reals[0], other_reals[1]), std::pair(other_reals[3], 0.0F));
  }
}

}  // namespace
}  // namespace hone
