// Stands in for the CUDA back end in a build that found no CUDA headers.
#include "backend/cuda/cuda.hpp"

namespace hone {
namespace {

class AbsentCudaBackend : public Backend {
 public:
  std::string name() const override { return "cuda"; }
  std::vector<Language> languages() const override { return {Language::cuda}; }
  std::vector<DeviceInfo> find_devices() const override { fail(); }
  std::unique_ptr<Device> open_device(const DeviceInfo& /*info*/, const StartBuild& /*start_build*/) const override {
    fail();
  }
  std::unique_ptr<Runner> open_runner(int /*index*/, bool /*will_time*/) const override { fail(); }
  std::unique_ptr<Compiler> open_compiler(int /*index*/) const override { fail(); }
  std::vector<fs::path> toolchain_folders() const override { return {}; }
  std::vector<Sanitizer> sanitizers() const override { return {}; }

 private:
  [[noreturn]] static void fail() {
    throw MachineFault(
        "this hone was built without CUDA's headers; install the CUDA toolkit or pip, and build it again");
  }
};

}  // namespace

const Backend& cuda_backend() {
  static const AbsentCudaBackend backend;
  return backend;
}

}  // namespace hone
