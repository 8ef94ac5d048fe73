#include <array>
#include <map>

#include "backend/opencl/context.hpp"
#include "backend/opencl/line_map.hpp"
#include "backend/opencl/parts.hpp"
#include "backend/shim.hpp"
#include "base/embedded.hpp"

namespace hone {
namespace {

using Kind = Parameter::Kind;

std::string options_of(const Flags& flags) {
  Strings options = flags.options;
  for (const std::string& folder : flags.include_folders)
    options.push_back(folder.find(' ') == std::string::npos ? "-I " + folder : "-I \"" + folder + '"');
  return join(options, " ");
}

/// Null if the program has no such `__kernel` function.
ClKernel find_function(const ClProgram& program, const std::string& name) {
  return ClKernel(opencl().clCreateKernel(program.get(), name.c_str(), nullptr));
}

/// Asking for it makes PoCL generate and link its machine code, which a worker could not.
std::string binary_of(const ClProgram& program) {
  std::string binary(query<std::size_t>(opencl().clGetProgramInfo, program.get(), CL_PROGRAM_BINARY_SIZES), '\0');
  char* bytes = binary.data();
  check_opencl(opencl().clGetProgramInfo(program.get(), CL_PROGRAM_BINARIES, sizeof bytes, &bytes, nullptr),
               "hand over a binary");
  return binary;
}

class OpenClCompiler : public Compiler {
 public:
  explicit OpenClCompiler(int index) : context_(index) {}

  Binary build(const BuildJob& job) override {
    const LineMap lines(job.source);
    OpenClImage image{.options = options_of(job.flags), .source = job.source};
    const ClProgram program = context_.program_from_source(lines.unmarked());
    const cl_int code = context_.build(program, image.options + " -cl-kernel-arg-info");
    if (code == CL_INVALID_BUILD_OPTIONS)
      return failed_binary(fmt::format("the driver refuses `flags {}`; use OpenCL's -cl-* flags", image.options));
    if (code != CL_BUILD_PROGRAM_FAILURE) check_opencl(code, "build a kernel");
    const std::string log = lines.translate(
        query<std::string>(opencl().clGetProgramBuildInfo, program.get(), context_.device(), CL_PROGRAM_BUILD_LOG));
    if (code != CL_SUCCESS) return failed_binary(log);

    Binary binary{.host_code = false, .symbols = job.symbols, .log = printable(trim(log))};
    try {
      for (Symbol& symbol : binary.symbols) {
        if (symbol.is_function) symbol.parameters = parameters_of(program, symbol, image);
      }
    } catch (const BadInput& misfit) {
      return failed_binary(misfit.what());
    }
    image.binary = binary_of(program);
    binary.image = image.bytes();
    return binary;
  }

 private:
  std::vector<Parameter> parameters_of(const ClProgram& program, const Symbol& symbol, const OpenClImage& image) const {
    const ClKernel function = find_function(program, symbol.name);
    if (!function) throw BadInput(symbol.where, "the file has no __kernel function named {}", symbol.name);
    std::vector<Parameter> parameters;
    const auto count = query<cl_uint>(api_.clGetKernelInfo, function.get(), CL_KERNEL_NUM_ARGS);
    for (cl_uint i = 0; i < count; ++i) {
      const auto space = query<cl_uint>(api_.clGetKernelArgInfo, function.get(), i, CL_KERNEL_ARG_ADDRESS_QUALIFIER);
      const auto type = query<std::string>(api_.clGetKernelArgInfo, function.get(), i, CL_KERNEL_ARG_TYPE_NAME);
      if (space == CL_KERNEL_ARG_ADDRESS_LOCAL) {
        throw BadInput(symbol.where, "parameter {} of {} is __local; declare the array inside the function instead",
                       i + 1, symbol.name);
      }
      const bool is_buffer = space != CL_KERNEL_ARG_ADDRESS_PRIVATE && !type.starts_with("image");
      parameters.push_back(is_buffer ? Parameter{Kind::pointer, sizeof(cl_mem)} : value_parameter(type, image));
    }
    return parameters;
  }

  Parameter value_parameter(const std::string& type, const OpenClImage& image) const {
    static const std::map<std::string, Parameter> kScalars = {
        {"char", {Kind::integer, 1}},   {"uchar", {Kind::natural, 1}}, {"short", {Kind::integer, 2}},
        {"ushort", {Kind::natural, 2}}, {"int", {Kind::integer, 4}},   {"uint", {Kind::natural, 4}},
        {"long", {Kind::integer, 8}},   {"ulong", {Kind::natural, 8}}, {"float", {Kind::floating, 4}},
        {"double", {Kind::floating, 8}}};
    if (kScalars.contains(type)) return kScalars.at(type);

    // The driver knows a typedef only by its name, so the compiler is asked what that stands for.
    const std::string source = fmt::format("{}\ntypedef {} hone_asked;\n{}", image.source, type,
                                           shipped("src/backend/opencl/describe_type.cl"));
    for (const char* question : {" -DHONE_AS_NUMBER=1", " -DHONE_AS_NUMBER=0"}) {
      const ClProgram program = context_.program_from_source(source);
      if (context_.build(program, image.options + question) != CL_SUCCESS) continue;
      const auto [size, kind, unused] = query<std::array<std::size_t, 3>>(
          api_.clGetKernelWorkGroupInfo, find_function(program, "hone_describe").get(), context_.device(),
          CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
      constexpr std::array kKinds = {Kind::floating, Kind::integer, Kind::natural, Kind::other};
      // As elsewhere, `half` takes only the bits of a narrow scalar.
      return {kind == 1 && size < 4 ? Kind::other : kKinds.at(kind - 1), static_cast<int>(size)};
    }
    return {};
  }

  const OpenCl& api_ = opencl();
  OpenClContext context_;
};

}  // namespace

std::unique_ptr<Compiler> open_opencl_compiler(int index) { return std::make_unique<OpenClCompiler>(index); }

}  // namespace hone
