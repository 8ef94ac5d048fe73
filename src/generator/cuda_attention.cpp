// The schedule for attention on Hopper. include/hone/tile/attention.cuh is the kernel.
#include <algorithm>

#include "formula/simplify.hpp"
#include "generator/attention.hpp"
#include "generator/cuda_panels.hpp"
#include "generator/schedules.hpp"

namespace hone {
namespace {

constexpr std::int64_t kWidestHead = 256;

std::optional<PanelFormat> attention_format(const KernelFile& file, const Attention& attention) {
  const Terms operands = {attention.of_query, attention.of_key, attention.outer.right};
  const bool is_f16 =
      std::ranges::all_of(operands, [](const Term& operand) { return is_exact_in(operand, Type::f16); });
  if (is_f16 && (file.precision() == "f16" || file.precision() == "bf16")) return PanelFormat{"f16", 64, Type::f16};
  return file.precision() == "bf16" ? std::optional(PanelFormat{"bf16", 64, Type::bf16}) : std::nullopt;
}

/// Divisions by what is the same for all scores become multiplications.
Term with_reciprocals(const Term& score) {
  return rewritten(score, [](const Term& part) {
    if (!part.is(Operation::divide) || part[1]->varies || !part->varies) return part;
    return part[0] * labelled(operate(Operation::divide, {real_constant(1), part[1]}), "reciprocal");
  });
}

}  // namespace

bool can_attend(const KernelFile& file, const Fusion& fusion) {
  const std::optional<Attention> attention = attention_in(fusion, file.sizes());
  return attention && file.generation() == 90 && attention_format(file, *attention) &&
         std::max(file.at_target(count_of_all(attention->depth)),
                  file.at_target(count_of_all(attention->outer.columns))) <= kWidestHead;
}

void write_cuda_attention(KernelFile& file, const Fusion& fusion) {
  const Attention attention = attention_in(fusion, file.sizes()).value();
  const Terms& columns = attention.outer.columns;
  const PanelFormat format = attention_format(file, attention).value();
  PanelOperands operands(file, fusion, format,
                         {{"queries", attention.of_query, {attention.layers, {attention.query}, attention.depth}},
                          {"keys", attention.of_key, {attention.key_layers, {attention.key}, attention.depth}},
                          {"values", attention.outer.right, {attention.key_layers, {attention.key}, columns}}});
  for (PanelOperand& operand : operands.all) {
    if (!operand.lies_in_panels(format)) operands.add_panels(operand);
  }
  operands.pack("");

  const auto padded = [&](const std::string& stem, const Term& size) {
    if (size->span.high > kWidestHead) file.add_line(fmt::format("require {} <= {}", to_string(size), kWidestHead));
    const Term whole = simplified(64 * operate(Operation::max, {quotient_up(size, 64), 1}));
    return whole.whole_constant() ? to_string(whole) : file.define(stem, to_string(whole));
  };
  const std::string depth = padded("DEPTH", count_of_all(attention.depth));
  const std::string width = padded("WIDTH", count_of_all(columns));
  const std::string most_keys = to_string(file.tune("MOST_KEYS", {128, 64}));
  const Term keys = size_variable(
      file.define("KEYS", fmt::format("max({}, {}) > 128 ? 64 : {}", depth, width, most_keys)), ValueKind::integer);
  FunctionHead head{"compute", "Attention in one pass: the scores of 128 queries never leave their block's registers.",
                    "__global__ void __launch_bounds__(384, 1)", fusion.written(), "SM_COUNT, 384, 227 << 10"};
  for (const PanelOperand& operand : operands.all)
    head.maps.push_back(operands.map_of(operand, head.maps.empty() ? 64 : keys));

  CodeContext context = file.new_context();
  context.has_coarse_tanh = context.is_fast;
  CodeBlock body(context);
  const LineIndices by_query{attention.layers, {attention.query}, {attention.key}};
  Strings sizes;
  for (const Terms& indices : {attention.layers, {attention.query}, {attention.key}, columns})
    sizes.push_back(fmt::format("int({})", body.code(count_of_all(indices))));
  Strings arguments = names_of(head.maps);
  arguments.push_back(body.claim("sizes"));
  body.line("const tile::AttentionSizes {} = {{{}}};", arguments.back(), join(sizes));
  arguments.push_back(declare_for_line(body, "key_layer", "{}",
                                       {offset_of(attention.key_layers, extents_of(attention.key_layers))},
                                       {attention.layers}));
  arguments.push_back(
      declare_for_line(body, "span", "tile::KeySpan{{{}}}", {attention.begin, attention.end}, by_query));
  const std::optional<Term> scale = scale_in(attention.score, attention.dot);
  arguments.push_back(scale ? fmt::format("tile::Scaled{{{}}}", body.code(labelled(*scale, "factor")))
                            : declare_score(body, with_reciprocals(attention.score), attention.dot, by_query));
  context.has_coarse_tanh = false;
  const Term result = result_variable("result#", attention.outer.sum);
  Fusion epilogue = fusion;
  epilogue.transform([&](const Term& term) { return substituted(term, {attention.outer.sum}, {result}); });
  arguments.push_back(declare_epilogue(body, epilogue.writes, result, {attention.layers, columns, {attention.query}}));
  body.line("tile::attend<{}, {}, {}, {}, tile::Blind::{}>(", operands.format_name(), depth, width, to_string(keys),
            attention.is_safe ? "zero" : "nan");
  body.line("    {});", join(arguments));
  file.add_header("hone/tile/attention.cuh");
  file.add_function(head, context, body);
}

}  // namespace hone
