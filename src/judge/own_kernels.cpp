#include "judge/own_kernels.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace hone {
namespace {

// clang-format off
const Strings kMovers = {"FillFunctor", "direct_copy_kernel", "_copy_kernel_cuda"};
const Strings kLibraryPrefixes = {
    "at::", "at_cuda_detail::", "aten::", "torch.compile", "pytorch_flash::", "fmha_", "cub::", "thrust::", "cublas", "cudnn", "cufft",
    "cusparse", "cutlass_", "nvjet", "magma", "ampere_", "turing_", "volta_", "sm80_", "sm86_", "sm89_", "sm90_", "sm100_",
    "triton_poi_", "triton_per_", "triton_red_", "triton_tem_", "triton_for_"};
// clang-format on

std::string without_return_type(const std::string& name) {
  return replace_all(name.starts_with("void ") ? name.substr(5) : name, "(anonymous namespace)::", "");
}

}  // namespace

bool is_library_work(const std::string& name, const std::string& source) {
  const std::string whole = without_return_type(name);
  const auto is_in_name = [&](const std::string& part) { return whole.find(part) != std::string::npos; };
  if (whole.starts_with("at::") && std::ranges::any_of(kMovers, is_in_name)) return false;
  // A comment can hold any name, so the best known libraries are told by their own.
  if (std::ranges::any_of(kLibraryPrefixes, [&](const std::string& prefix) { return whole.starts_with(prefix); }))
    return true;
  return source.find(split(whole.substr(0, whole.find_first_of("<(")), ':').back()) == std::string::npos;
}

std::optional<double> library_share(const Timeline& timeline, const Strings& ran, const Kernel& kernel) {
  const std::string source = kernel.with_modules();
  const auto is_library = [&](const std::string& name) {
    return name != kCopyActivity && name != kFillActivity && is_library_work(name, source);
  };
  double library_us = 0;
  for (const Timeline::Part& part : timeline.parts) library_us += is_library(part.name) ? part.time_us : 0;
  if (timeline.busy_us() > 0) return library_us / timeline.busy_us();
  const bool may_use_one = !kernel.flags.libraries.empty() || std::ranges::any_of(ran, is_library) ||
                           kernel.runtime(false) == Runtime::python;
  return may_use_one ? std::nullopt : std::optional(0.0);
}

std::string short_kernel_name(const std::string& name) {
  constexpr std::size_t kLongest = 100;
  const std::string whole = without_return_type(printable(name));
  std::string head = whole.substr(0, whole.find('('));
  // Namespaces would crowd out the template's arguments, which say what a library's kernel does.
  for (std::size_t colons = 0; (colons = head.find("::", head.find('<'))) != std::string::npos;) {
    const std::size_t start = head.find_last_of("<> ,", colons) + 1;
    head.erase(start, colons + 2 - start);
  }
  return head.size() <= kLongest ? head : printable(head.substr(0, kLongest)) + "...";
}

}  // namespace hone
