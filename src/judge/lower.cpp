#include "judge/lower.hpp"

#include "base/embedded.hpp"
#include "source/includes.hpp"

namespace hone {
namespace {

Expression product_of(const std::vector<Expression>& factors) {
  Expression product(1);
  for (const Expression& factor : factors) product = Expression::binary(Operation::multiply, factor, product);
  return product;
}

Expression at_least(std::int64_t least, const Expression& value) {
  return Expression::binary(Operation::max, value, Expression(least));
}

/// Builds one stage's wrapper function together with the step that calls it.
class StageWriter {
 public:
  StageWriter(const Task& task, const Kernel& file, const Stage& stage) : task_(task), file_(file), stage_(stage) {
    std::vector<Expression> extents;
    for (const Index& index : stage.indices) extents.push_back(at_least(0, index.extent));
    count_ = product_of({Expression::variable(kCopiesAxis), product_of(extents)});
    pass("long hone_count", count_);
    pass("long hone_each", product_of(extents));
    for (const Index& index : stage.indices) pass("long hone_extent_" + index.name, index.extent);
  }

  std::string function(const std::string& name, bool gives_reason) {
    Strings arguments;
    for (const std::string& parameter : stage_.parameters) arguments.push_back(value_for(parameter));
    std::string call = fmt::format("{}({})", stage_.function, join(arguments));
    if (gives_reason) {
      pass("char* hone_reason", kReasonBuffer);
      call = fmt::format("hone_routine::keep_reason(hone_reason, {}, {})", kLongestReason, call);
    }
    return fmt::format("{}HONE_STAGE void {}({}) {{ HONE_EACH(hone_item, hone_count) {}; }}\n",
                       line_marker(stage_.where), name, join(declarations_), call);
  }

  Step step(const std::string& name, Language language) const {
    Step step{.symbol = name, .arguments = operands_, .where = stage_.where};
    if (language != Language::cuda) return step;
    // Items are often few and long, as rows are: small blocks spread them over all the multiprocessors.
    step.kind = Step::Kind::launch;
    step.grid = {at_least(1, Expression::binary(Operation::cdiv, count_, Expression(64))), Expression(1),
                 Expression(1)};
    step.block = {Expression(64), Expression(1), Expression(1)};
    return step;
  }

 private:
  void pass(const std::string& declaration, const Expression& operand) {
    declarations_.push_back(declaration);
    operands_.push_back(operand);
  }

  void pass(const std::string& declaration, const std::string& name) {
    pass(declaration, Expression::variable(name, stage_.where));
  }

  const Argument* tensor_called(const std::string& name) const {
    if (const Argument* scratch = find_named(file_.scratch, name)) return scratch;
    for (const std::string_view prefix : {"", "expected_", "initial_"}) {
      const Argument* argument =
          name.starts_with(prefix) ? find_named(task_.arguments, name.substr(prefix.size())) : nullptr;
      if (argument != nullptr) return argument->is_tensor() ? argument : nullptr;
    }
    return nullptr;
  }

  /// The last index varies fastest.
  std::string index_value(const Index& index) const {
    std::string value = "hone_item % hone_each";
    for (const Index* later = &stage_.indices.back(); later != &index; --later)
      value += " / hone_extent_" + later->name;
    return &index == stage_.indices.data() ? value : value + " % hone_extent_" + index.name;
  }

  std::string value_for(const std::string& name) {
    if (const Index* index = find_named(stage_.indices, name)) return index_value(*index);
    std::string local = "hone_given_" + name;
    if (const Argument* tensor = tensor_called(name)) {
      pass("void* " + local, name);
      pass("long hone_stride_" + name, product_of(tensor->extents));
      return fmt::format("hone_routine::Tensor<{}>{{{}, hone_item / hone_each * hone_stride_{}}}",
                         is_floating(tensor->type) ? "real" : c_name(tensor->type), local, name);
    }
    if (!contains(task_.number_names(), name) && find_named(file_.loops.all(), name) == nullptr) {
      pass("const unsigned long* " + local, kSeedBuffer);
      return "*" + local;
    }
    const Argument* scalar = find_named(task_.arguments, name);
    pass((scalar != nullptr && is_floating(scalar->type) ? "double " : "long ") + local, name);
    return local;
  }

  const Task& task_;
  const Kernel& file_;
  const Stage& stage_;
  Expression count_;
  Strings declarations_;
  std::vector<Expression> operands_;
};

}  // namespace

KernelRef lower(const Task& task, const Routine& routine, Language language, Type real, bool gives_reason) {
  Kernel kernel = routine.file;
  if (kernel.language == Language::python) {
    // Python binds by name as it is, and loops by itself.
    Step step{.symbol = routine.stages.front().function, .where = routine.stages.front().where};
    for (const Argument& argument : task.arguments)
      step.arguments.push_back(Expression::variable(argument.name, step.where));
    kernel.steps = {step};
    return std::make_shared<Kernel>(std::move(kernel));
  }
  kernel.language = language;
  kernel.source = fmt::format("{}using real = {};\n{}{}", shipped("src/judge/routine_prelude.hpp"), c_name(real),
                              line_marker({kernel.name, 1}), kernel.source);
  for (const Stage& stage : routine.stages) {
    const std::string name = fmt::format("hone_stage_{}", kernel.steps.size());
    StageWriter writer(task, routine.file, stage);
    kernel.source += writer.function(name, gives_reason);
    kernel.steps.push_back(writer.step(name, language));
  }
  for (Argument& scratch : kernel.scratch) scratch.extents.push_back(Expression::variable(kCopiesAxis));
  return std::make_shared<Kernel>(std::move(kernel));
}

}  // namespace hone
