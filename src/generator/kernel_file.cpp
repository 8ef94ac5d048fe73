#include "generator/kernel_file.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <ranges>

#include "formula/functions.hpp"
#include "formula/simplify.hpp"
#include "formula/sizes.hpp"
#include "generator/graph.hpp"
#include "source/lexer.hpp"
#include "source/macros.hpp"

namespace hone {
namespace {

constexpr std::size_t kLongestLine = 120;

/// `pieces` with `separator` between them, on lines that go on with `indent`.
std::string wrapped(std::string line, const Strings& pieces, const std::string& separator, const std::string& indent) {
  std::string text;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const std::string piece = pieces[i] + (i + 1 < pieces.size() ? separator : "");
    if (i > 0 && line.size() + piece.size() + 3 >= kLongestLine) text += std::exchange(line, indent) + '\n';
    line += (line.ends_with('(') || line.ends_with(' ') ? "" : " ") + piece;
  }
  return text + line;
}

/// Behind a step such as `floor` or `argmin`, an error in the last place can become a whole unit.
bool has_steps(const Formula& formula) {
  Terms values;
  for (const Assignment& assignment : formula.assignments) values.push_back(assignment.value);
  return std::ranges::any_of(parts_of(values), [](const Term& part) {
    const bool truncates =
        part.is(Operation::convert) && part->kind == ValueKind::integer && part[0]->kind == ValueKind::real;
    return truncates || (part.is(Operation::reduction) && reducer_of(part).gives_position) ||
           (part.is(Operation::call) && contains(Strings{"floor", "ceil", "trunc", "rint", "fmod"}, part->name));
  });
}

}  // namespace

Choices nearest_choices(Choices values, double wanted, std::size_t count) {
  std::ranges::stable_sort(values, {}, [&](std::int64_t value) {
    return std::abs(std::log(static_cast<double>(value) / std::max(wanted, 1.0)));
  });
  values.resize(std::min(values.size(), count));
  return values;
}

std::string comment_lines(const std::string& text) { return wrapped("//", words(text), "", "//") + '\n'; }

KernelFile::KernelFile(const Task& task, const Formula& formula, const GeneratorTarget& target)
    : target_(target), precision_(task.precision), sizes_(task.scope_at(target.shape)) {
  const auto is_f64 = [](const Argument& argument) { return argument.type == Type::f64; };
  if (task.precision == "f64" || std::ranges::any_of(task.tensors(), is_f64)) real_ = Type::f64;
  context_.real = c_name(real_);
  context_.avoids_branches = target.language == Language::cpp;
  context_.is_fast = !task.tolerance && !has_steps(formula);
  context_.hoists_reciprocals = !may_centre_a_quotient(formula);
  context_.refines_quotients = target.language == Language::cuda && real_ == Type::f32 && !task.tolerance;
  for (const auto& [name, extents] : formula.extents) element_counts_[name] = simplified(product_of(extents));
  const std::map<std::string, Term> numbers = numbers_of(task);
  for (const Argument& tensor : task.tensors())
    parameters_.push_back({tensor.name, tensor.name, type_name(tensor.type), true});
  for (const std::string& name : task.number_names()) {
    if (find_named(parameters_, name) == nullptr)
      parameters_.push_back({name, name, CodeBlock(context_).type_of(numbers.at(name))});
  }
  for (const FunctionParameter& parameter : parameters_)
    context_.renamed[parameter.name] = claim_name(parameter.name, context_.reserved);
  for (const FunctionParameter& parameter : parameters_) context_.reserved.insert(parameter.name);
  for (const auto& [name, extents] : formula.extents) {
    for (const Term& extent : extents | std::views::drop(1))
      inner_axes_.insert(extent->variables.begin(), extent->variables.end());
  }
  for (const auto& [alias, type] : task.types) add_line(fmt::format("require sizeof({}) == {}", alias, size_of(type)));
  for (const Expression& requirement : formula.requirements) add_line("require " + requirement.text());
}

int KernelFile::generation() const {
  return target_.language == Language::cuda ? std::atoi(target_.architecture.c_str() + std::strlen("sm_")) : 0;
}

double KernelFile::at_target(const Term& size) const { return value_at(size, sizes_); }

Term KernelFile::tune(const std::string& stem, const Choices& values) {
  if (!is_tuned || values.size() == 1) return values.front();
  Strings texts;
  for (const std::int64_t value : values) texts.push_back(std::to_string(value));
  const std::string macro = tune_word(stem, texts);
  sizes_[macro] = values.front();
  const auto [least, most] = std::ranges::minmax(values);
  return size_variable(macro, ValueKind::integer, {static_cast<double>(least), static_cast<double>(most)});
}

std::string KernelFile::tune_word(const std::string& stem, const Strings& values) {
  if (!is_tuned) return values.front();
  const std::string macro = claim_name(stem, context_.reserved);
  add_line(fmt::format("tune {} = {}", macro, join(values)));
  return macro;
}

std::string KernelFile::define(const std::string& stem, const std::string& expression) {
  const std::string macro = claim_name(stem, context_.reserved);
  add_line(fmt::format("define {} = {}", macro, expression));
  return macro;
}

void KernelFile::link_vendor_library() {
  add_line(target_.language == Language::cuda ? "flags -lcublas" : "flags -lopenblas");
  add_header("hone/blas.hpp");
  add_header("hone/math.hpp");
  add_alias("namespace blas = hone::blas;");
  has_entry_ = true;
}

void KernelFile::add_scratch(const ScratchTensor& tensor) {
  const std::string name = context_.renamed[tensor.name] = claim_name(stem_of(tensor.name), context_.reserved);
  element_counts_[tensor.name] = tensor.count;
  const auto first_number = std::ranges::find(parameters_, false, &FunctionParameter::is_tensor);
  parameters_.insert(first_number, {tensor.name, name, type_name(tensor.type), true});
  add_line(fmt::format("scratch {} {}[{}]", to_string(tensor.type), name,
                       to_string(simplified(operate(Operation::max, {tensor.count, 1})))));
}

std::string KernelFile::add_own_scratch(const std::string& stem, Type type, const Term& count) {
  const std::string name = fmt::format("{}#{}", stem, parameters_.size());
  add_scratch({name, type, simplified(count)});
  return name;
}

std::string KernelFile::type_name(Type type) {
  if (!is_floating(type) || size_of(type) >= 4) return type == Type::boolean ? "bool" : c_name(type);
  narrow_types_.insert(type);
  return to_string(type);
}

CodeContext KernelFile::new_context() const { return context_; }

std::string KernelFile::declaration(const FunctionParameter& parameter, const Strings& written) const {
  const std::string& name = context_.renamed.at(parameter.name);
  if (!parameter.is_tensor) return parameter.type + ' ' + name;
  return fmt::format("{}{}* __restrict__ {}", contains(written, parameter.name) ? "" : "const ", parameter.type, name);
}

std::vector<KernelFile::FunctionParameter> KernelFile::parameters_of(const CodeContext& context) const {
  std::vector<FunctionParameter> used = parameters_;
  std::erase_if(used, [&](const FunctionParameter& parameter) { return !context.used.contains(parameter.name); });
  return used;
}

void KernelFile::add_text(const std::string& comment, const std::string& above, const std::string& start,
                          const Strings& declarations, const std::string& body) {
  functions_ += fmt::format("\n{}{}) {{\n{}}}\n", comment_lines(comment) + above,
                            wrapped(start, declarations, ",", "    "), body);
}

/// The compiler then divides by constants and knows how long loops are. The leading axes of tensors stay free.
std::string KernelFile::known_sizes(const CodeContext& context) {
  Strings conditions;
  Strings assignments;
  for (const std::string& axis : inner_axes_) {
    const auto size = static_cast<std::int64_t>(to_real(sizes_.at(axis)));
    conditions.push_back(fmt::format("{} == {}", axis, size));
    if (context.used.contains(axis)) assignments.push_back(fmt::format("{} = {}", context_.renamed.at(axis), size));
  }
  if (assignments.empty()) return "";
  if (at_target_.empty()) at_target_ = define("KNOWN_SIZES", join(conditions, " && "));
  return wrapped(fmt::format("  if ({})", at_target_), assignments, ",", "      ") + ";\n";
}

void KernelFile::add_types_of(const Terms& terms) {
  for (const Term& conversion : parts_of(terms, Operation::convert)) type_name(conversion->type);
}

MapParameter KernelFile::add_map(const std::string& tensor, const std::string& stem, const Terms& extents,
                                 const Term& height, bool is_interleaved) {
  const std::string operand = find_named(parameters_, tensor)->operand;
  const std::string name = claim_name(stem + "_map", context_.reserved);
  Strings sizes;
  for (const Term& extent : extents) sizes.push_back(to_string(extent));
  if (is_interleaved) std::swap(sizes[0], sizes[1]);
  add_line(fmt::format("map {} = {}[{}] in tiles of [{}, {}64]", name, operand, join(sizes), to_string(height),
                       is_interleaved ? "1, " : ""));
  return {fmt::format("tile::Map<{}, 3{}>", to_string(height), is_interleaved ? ", tile::Layers::interleaved" : ""),
          name};
}

void KernelFile::add_function(const FunctionHead& head, const CodeContext& context, const CodeBlock& body) {
  Strings declarations;
  Strings operands;
  for (const MapParameter& map : head.maps) {
    declarations.push_back(fmt::format("const __grid_constant__ {} {}", map.type, map.name));
    operands.push_back(map.name);
  }
  for (const FunctionParameter& parameter : parameters_of(context)) {
    declarations.push_back(declaration(parameter, head.written));
    operands.push_back(has_entry_ ? context_.renamed.at(parameter.name) : parameter.operand);
  }
  used_.insert(context.used.begin(), context.used.end());
  append(written_, head.written);
  const std::string name = claim_name(
      head.stem == "compute" ? "compute_" + context_.renamed.at(head.written.back()) : head.stem, context_.reserved);
  comments_.push_back(head.comment);
  const bool is_long = head.attributes.size() + name.size() > kLongestLine / 2;
  add_text(head.comment, is_long ? head.attributes + '\n' : "", (is_long ? "" : head.attributes + ' ') + name + '(',
           declarations, (head.knows_sizes ? known_sizes(context) : "") + body.text());
  steps_.push_back(step_for(name, head.launch, operands));
}

/// A `launch` line, or a statement of the entry.
std::string KernelFile::step_for(const std::string& name, const std::string& launch, const Strings& operands) {
  if (launch.empty()) return fmt::format("{}({})", name, join(operands));
  if (!has_entry_) return fmt::format("launch {}<<<{}>>>({})", name, launch, join(operands));
  Params in_cpp = {{"cdiv", "blas::cdiv"}, {"min", "blas::min"}, {"max", "blas::max"}};
  for (const Token& token : tokenize(launch)) {
    if (find_named(parameters_, token.text) == nullptr) continue;
    used_.insert(token.text);
    in_cpp.push_back({token.text, context_.renamed.at(token.text)});
  }
  return fmt::format("{}<<<{}, 0, stream>>>({})", name, replace_all(substitute(launch, in_cpp), "dim3(", "::dim3("),
                     join(operands));
}

void KernelFile::add_function(const Fusion& fusion, const std::string& comment, const std::string& attributes,
                              const CodeContext& context, const CodeBlock& body, const std::string& launch) {
  add_types_of(fusion.terms());
  add_function({"compute", comment, attributes, fusion.written(), launch, {}, is_tuned && !launch.empty()}, context,
               body);
}

DeviceFunction KernelFile::add_device_function(const std::string& stem, const std::string& comment,
                                               const CodeContext& context, const CodeBlock& body) {
  DeviceFunction function{claim_name(stem, context_.reserved)};
  Strings declarations;
  for (const FunctionParameter& parameter : parameters_of(context)) {
    declarations.push_back(declaration(parameter, {}));
    function.parameters.push_back(parameter.name);
  }
  add_text(comment, "", fmt::format("__device__ __forceinline__ auto {}(", function.name), declarations, body.text());
  return function;
}

std::string DeviceFunction::call_in(CodeBlock& block) const {
  Strings arguments;
  for (const std::string& parameter : parameters) arguments.push_back(block.tensor(parameter));
  return fmt::format("{}({})", name, join(arguments));
}

std::string KernelFile::entry() const {
  const bool is_cuda = target_.language == Language::cuda;
  Strings declarations;
  Strings operands;
  for (FunctionParameter parameter : parameters_) {
    if (!used_.contains(parameter.name)) continue;
    // The sizes of a launch are worked out in 64 bits.
    if (is_cuda && !parameter.is_tensor && parameter.type == "int") parameter.type = "long";
    declarations.push_back(declaration(parameter, written_));
    operands.push_back(parameter.operand);
  }
  if (is_cuda) {
    declarations.emplace_back("cudaStream_t stream");
    operands.emplace_back("stream");
  }
  std::set<std::string> taken = context_.reserved;
  const std::string name = claim_name("run", taken);
  return fmt::format("\n// hone: entry {}({})\n{}) {{\n  {}{};\n}}\n", name, join(operands),
                     wrapped(fmt::format("extern \"C\" void {}(", name), declarations, ",", "    "),
                     is_cuda ? "blas::use_stream(stream);\n  " : "", join(steps_, ";\n  "));
}

std::string KernelFile::text(const std::string& idea) const {
  static const std::map<Type, std::pair<std::string, std::string>> kInCuda = {
      {Type::f16, {"cuda_fp16.h", "__half"}},
      {Type::bf16, {"cuda_bf16.h", "__nv_bfloat16"}},
      {Type::e4m3, {"cuda_fp8.h", "__nv_fp8_e4m3"}},
      {Type::e5m2, {"cuda_fp8.h", "__nv_fp8_e5m2"}}};
  const bool is_cuda = target_.language == Language::cuda;
  std::string text = comment_lines(idea + " Generated by hone from the task's formula.") + "//\n";
  if (!architecture_.empty()) text += "// hone: arch " + architecture_ + '\n';
  for (const std::string& line : lines_) text += "// hone: " + line + '\n';
  for (const std::string& step : has_entry_ ? Strings() : steps_) text += "// hone: " + step + '\n';
  Strings headers;
  std::string aliases;
  for (const Type type : narrow_types_) {
    add_once(headers, is_cuda ? kInCuda.at(type).first : "hone/narrow.hpp");
    aliases += fmt::format("using {} = {};\n", to_string(type),
                           is_cuda ? kInCuda.at(type).second : "hone::" + to_string(type));
  }
  append(headers, headers_);
  for (const std::string& header : headers) text += fmt::format("#include <{}>\n", header);
  return text + '\n' + join(aliases_, "\n") + '\n' + aliases + functions_ + (has_entry_ ? entry() : "");
}

}  // namespace hone
