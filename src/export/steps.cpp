#include "export/steps.hpp"

namespace hone {
namespace {

std::string map_type_name(Type type) {
  if (type == Type::bf16) return "BFLOAT16";
  return fmt::format("{}{}", type == Type::f16 || type == Type::f32 ? "FLOAT" : "UINT", 8 * size_of(type));
}

class StepWriter {
 public:
  StepWriter(const ExportLayout& layout, const Build& build, CPrinter printer)
      : layout_(layout), build_(build), plan_(build.variant.plan), printer_(std::move(printer)) {
    for (const auto& [name, value] : plan_.constants) printer_.add_constant(name, value);
  }

  Strings write(const Strings& symbols) && {
    write_conditions();
    for (const Argument& scratch : plan_.scratch)
      add("void* const {} = job_reserve(job, {});", c_identifier(scratch.name), c_bytes(scratch, printer_));
    write_setup(symbols);
    if (build_.variant.kernel->runs_host_code()) add("if (!job->running) return;");
    for (std::size_t i = 0; i < plan_.steps.size(); ++i) {
      const ForLoop* loop = plan_.loops.around(i);
      if (loop != nullptr && loop->first == i) open_loop(*loop);
      write_step(plan_.steps[i], symbols[i]);
      if (loop != nullptr) statements_.back().insert(0, "  ");
      if (loop != nullptr && loop->end == i + 1) add("}}");
    }
    return std::move(statements_);
  }

 private:
  template <class... Args>
  void add(fmt::format_string<Args...> format, Args&&... args) {
    statements_.push_back(fmt::format(format, std::forward<Args>(args)...));
  }

  void require(const std::string& condition) { add("if (!job_requires(job, {})) return;", condition); }

  void write_conditions() {
    for (const Size& size : build_.variant.shape.value_or(Shape()))
      require(fmt::format("at->{} == {}", c_identifier(size.name), c_number(size.value)));
    for (const Definition& definition : plan_.defines) {
      const std::string value = printer_.print(definition.value);
      if (const auto compiled = build_.defined.find(definition.name); compiled != build_.defined.end()) {
        require(fmt::format("({}) == {}", value, c_number(compiled->second)));
        printer_.add_constant(definition.name, compiled->second);
      } else if (!printer_.variables.contains(definition.name)) {
        const CPrinter::Variable word{c_identifier(definition.name), definition.value.is_real()};
        add("const {} {} = {};", word.is_real ? "double" : "int64_t", word.text, value);
        printer_.variables[definition.name] = word;
      }
    }
    for (const Expression& requirement : plan_.size_requirements()) require(printer_.print(requirement));
    add("job->alignment = {};", plan_.alignment);
  }

  void write_setup(const Strings& symbols) {
    if (!plan_.has_step(Step::Kind::setup)) return;
    add("if (job_begin_setup(job, at)) {{");
    for (std::size_t i = 0; i < plan_.steps.size(); ++i) {
      if (plan_.steps[i].kind == Step::Kind::setup) add("  {}", call(plan_.steps[i], symbols[i]));
    }
    add("  job_end_setup(job, at);");
    add("}}");
  }

  void open_loop(const ForLoop& loop) {
    const std::string index = c_identifier(loop.name);
    add("for (int64_t {0} = 0; {0} < ({1}); ++{0}) {{", index, printer_.print(loop.extent));
    printer_.variables[loop.name] = {index};
  }

  void write_step(const LaunchPlan::Call& step, const std::string& symbol) {
    if (step.kind == Step::Kind::zero) add("job_zero(job, {});", buffer_and_size(step));
    if (step.kind == Step::Kind::constant) add("job_fill_constant(job, {}, {});", symbol, buffer_and_size(step));
    if (step.kind == Step::Kind::launch) {
      const Strings shape = {symbol, dimensions(step.grid), dimensions(step.block), printer_.print(step.shared_bytes)};
      add("job_launch(job, {});", join(with_operands(shape, step)));
    }
    if (step.kind != Step::Kind::entry) return;
    const bool is_cuda = layout_.language == Language::cuda;
    const bool needs_order = is_cuda && !takes_stream(step);
    const bool is_on_default = keeps_to_default_stream(*build_.variant.kernel);
    if (needs_order) add("{};", is_on_default ? "job_order(job, job_stream(job), nullptr)" : "job_settle(job)");
    add("{}", call(step, symbol));
    if (is_cuda) add("job_check(job, cudaGetLastError());");
    if (needs_order) add("{};", is_on_default ? "job_order(job, nullptr, job_stream(job))" : "job_settle(job)");
  }

  std::string call(const LaunchPlan::Call& step, const std::string& symbol) const {
    if (layout_.language != Language::c) return fmt::format("job_call(job, {});", join(with_operands({symbol}, step)));
    return fmt::format("if (job_is_well(job)) {}({});", symbol, join(with_operands({}, step)));
  }

  std::string dimensions(const std::vector<Expression>& sizes) const {
    return fmt::format("job_dim3(job, {}, {}, {})", printer_.print(sizes[0]), printer_.print(sizes[1]),
                       printer_.print(sizes[2]));
  }

  std::string buffer_and_size(const LaunchPlan::Call& step) const {
    const std::string& name = step.operands[0].name();
    return pointer(name) + ", " + c_bytes(plan_.buffer_named(layout_.task, name), printer_);
  }

  Strings with_operands(Strings list, const LaunchPlan::Call& step) const {
    for (const LaunchPlan::Operand& given : step.operands) list.push_back(operand(step, given));
    return list;
  }

  /// In C++ and CUDA, an overload of `job_pass` in templates/calls.hpp converts it to its parameter's type.
  std::string operand(const LaunchPlan::Call& step, const LaunchPlan::Operand& given) const {
    using Kind = LaunchPlan::Operand::Kind;
    if (given.map) return map_operand(*given.map);
    if (given.kind == Kind::structure) return struct_operand(step, given);
    if (given.offset) {
      return fmt::format("job_offset({}, {} * ({}))", pointer(given.name()),
                         size_of(plan_.buffer_named(layout_.task, given.name()).type), printer_.print(*given.offset));
    }
    if (given.kind == Kind::buffer) return pointer(given.name());
    if (given.kind == Kind::stream && layout_.language == Language::cuda) return "job->stream";
    if (given.kind == Kind::stream || given.kind == Kind::null) return "(void*)0";
    if (is_narrow(given.type)) return narrow_operand(step, given);
    const std::string value = printer_.print(given.value);
    const bool is_float = given.value.is_real() && given.type != Type::f64;
    return is_float && layout_.language == Language::c ? "(float)(" + value + ')' : value;
  }

  std::string pointer(const std::string& buffer) const {
    return (find_named(plan_.scratch, buffer) != nullptr ? "" : "(void*)given->") + c_identifier(buffer);
  }

  std::string struct_operand(const LaunchPlan::Call& step, const LaunchPlan::Operand& given) const {
    Strings names;
    std::string settings;
    for (const LaunchPlan::Operand& member : given.members) {
      names.push_back(fmt::format("job_member_{}", names.size()));
      settings += fmt::format(" job_set(job, {}, {});", names.back(), operand(step, member));
    }
    return fmt::format("job_struct([&](auto& job_whole) {{ auto& [{}] = job_whole;{} }})", join(names), settings);
  }

  std::string map_operand(const TensorMap& map) const {
    Strings extents;
    Strings tile(map.extents.size() - map.tile.size(), "1");
    for (const Expression& extent : map.extents) extents.push_back(printer_.print(extent));
    for (const Expression& side : map.tile) tile.push_back(printer_.print(side));
    return fmt::format("job_map(job, {}, CU_TENSOR_MAP_DATA_TYPE_{}, {}, {{{}}}, {{{}}})", pointer(map.tensor.name),
                       map_type_name(map.tensor.type), size_of(map.tensor.type), join(extents), join(tile));
  }

  std::string narrow_operand(const LaunchPlan::Call& step, const LaunchPlan::Operand& given) const {
    const Argument& scalar = *find_named(layout_.task.arguments, given.name());
    // Before a call there is only the checked value, and a constant is all that can be pinned.
    std::string bits = step.kind == Step::Kind::setup ? std::to_string(encode(scalar.type, scalar.value.real({})))
                                                      : "given->" + c_identifier(scalar.name);
    if (layout_.language == Language::c) return bits;
    return fmt::format("JobNarrow<{}>{{{}, {}}}", c_type(scalar), bits, printer_.print(given.value));
  }

  const ExportLayout& layout_;
  const Build& build_;
  const LaunchPlan& plan_;
  CPrinter printer_;
  Strings statements_;
};

}  // namespace

Strings statements_of(const ExportLayout& layout, const Build& build, const CPrinter& printer, const Strings& symbols) {
  return StepWriter(layout, build, printer).write(symbols);
}

std::string c_bytes(const Argument& tensor, const CPrinter& printer) {
  std::string bytes = std::to_string(size_of(tensor.type));
  for (const Expression& extent : tensor.extents)
    bytes = fmt::format("job_extend(job, {}, {})", bytes, printer.print(extent));
  return bytes;
}

}  // namespace hone
