// The schedule for element-wise work that reads across the order in which it writes.
#include <algorithm>

#include "formula/simplify.hpp"
#include "generator/cuda_launch.hpp"
#include "generator/layout.hpp"
#include "generator/schedules.hpp"
#include "generator/statements.hpp"

namespace hone {
namespace {

constexpr int kMostStaticSharedBytes = 48 << 10;

}  // namespace

void write_cuda_tiles(KernelFile& file, const Fusion& fusion) {
  const auto [along_reads, all_reads] = transposition_in(fusion).value();
  const Terms reads(all_reads.begin(), all_reads.begin() + std::min<std::ptrdiff_t>(std::ssize(all_reads), 4));
  const Term along_writes = fusion.columns.back();
  const auto is_long = [&](const Term& read) {
    return read->kind == ValueKind::real ? file.real() == Type::f64 : !read->span.fits_int();
  };
  const std::ptrdiff_t words = std::ssize(reads) + std::ranges::count_if(reads, is_long);
  const Term side = file.tune("TILE", words * 4 * 64 * 65 <= kMostStaticSharedBytes ? Choices{64, 32} : Choices{32});
  const Term block = file.tune("BLOCK", {256, 128, 512});
  Terms indices = fusion.columns;
  std::erase_if(indices, [&, &along_reads = along_reads](const Term& index) {
    return index == along_reads || index == along_writes;
  });
  const Term read_tile =
      indices.emplace_back(index_variable("tile_" + along_reads->name, quotient_up(along_reads.extent(), side)));
  const Term write_tile =
      indices.emplace_back(index_variable("tile_" + along_writes->name, quotient_up(along_writes.extent(), side)));

  CodeContext context = file.new_context();
  CodeBlock body(context);
  Terms terms = fusion.terms();
  append(terms, {read_tile, write_tile});
  open_item(body, "hone::block_index()", indices, terms);
  Strings tiles;
  Terms elements;
  for (const Term& read : reads) {
    tiles.push_back(body.claim(stem_of(read->name) + "_tile"));
    elements.push_back(result_variable(tiles.back(), read));
    body.line("__shared__ {0} {1}[{2}][{2} + 1];", body.type_of(read), tiles.back(), to_string(side));
  }
  const Term slow = index_variable("slow#", side);
  const Term fast = index_variable("fast#", side);
  const auto for_each = [&](const std::function<void(CodeBlock&, const std::string&, const std::string&)>& write) {
    CodeBlock each = body.inner();
    const std::string slow_name = each.declare(slow);
    const std::string fast_name = each.declare(fast);
    write(each, slow_name, fast_name);
    body.nest(fmt::format("hone::for_each_in_tile<{}, {}>([&](int {}, int {})", to_string(side), to_string(block),
                          slow_name, fast_name),
              each, ");");
  };
  for_each([&, &along_reads = along_reads](CodeBlock& each, const std::string& row, const std::string& column) {
    each.define(along_reads, clamped(read_tile * side + fast, along_reads.extent()));
    each.define(along_writes, clamped(write_tile * side + slow, along_writes.extent()));
    for (std::size_t i = 0; i < reads.size(); ++i)
      each.line("{}[{}][{}] = {};", tiles[i], row, column, each.code(reads[i]));
  });
  body.line("__syncthreads();");
  for_each([&, &along_reads = along_reads](CodeBlock& each, const std::string& column, const std::string& row) {
    each.define(along_reads, read_tile * side + slow);
    each.define(along_writes, write_tile * side + fast);
    each.line("if ({} >= {} || {} >= {}) return;", each.code(along_reads), each.code(along_reads.extent()),
              each.code(along_writes), each.code(along_writes.extent()));
    for (std::size_t i = 0; i < reads.size(); ++i)
      each.declare(elements[i], fmt::format("{}[{}][{}]", tiles[i], row, column));
    Fusion work = fusion;
    work.transform([&](const Term& term) { return substituted(term, reads, elements); });
    write_elements(each, work.writes);
  });
  file.add_header("hone/team.cuh");
  file.add_function(
      fusion, "Each block turns a tile over in shared memory, so that both its reads and its writes are coalesced.",
      kernel_attributes(block), context, body, launch_sizes(product_of(extents_of(indices)), to_string(block)));
}

}  // namespace hone
