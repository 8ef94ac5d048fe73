#include "kernel/tensor_map.hpp"

namespace hone {
namespace {

constexpr std::size_t kMostMapDimensions = 5;
constexpr std::int64_t kLongestTileSide = 256;

std::vector<Expression> read_sizes(Scanner& in) {
  std::vector<Expression> sizes;
  do sizes.push_back(Expression::parse(in));
  while (in.accept(","));
  in.expect("]");
  return sizes;
}

}  // namespace

int Tiling::swizzle_bytes() const {
  const std::int64_t row_bytes = tile.back() * size_of(type);
  return row_bytes == 32 || row_bytes == 64 || row_bytes == 128 ? static_cast<int>(row_bytes) : 0;
}

TensorMap parse_tensor_map(Scanner& in, const std::vector<Argument>& buffers) {
  TensorMap map{.name = in.name("a name for the map"), .where = in.where()};
  in.expect("=");
  const std::string name = in.name("a tensor's name");
  const Argument* tensor = find_named(buffers, name);
  if (tensor == nullptr) {
    throw BadInput(in.where(), "`map` needs a tensor, or scratch from an earlier line, and '{}' is neither{}", name,
                   suggestion(name, names_of(buffers)));
  }
  map.tensor = *tensor;
  map.extents = in.accept("[") ? read_sizes(in) : tensor->extents;
  if (!(in.accept_word("in") && in.accept_word("tiles") && in.accept_word("of") && in.accept("[")))
    in.fail_expecting("`in tiles of [rows, columns]`");
  map.tile = read_sizes(in);
  const std::size_t dimensions = map.extents.size();
  if (dimensions > kMostMapDimensions) {
    throw BadInput(in.where(), "a map has at most {} dimensions; join some, as in {}[batch * heads, rows, columns]",
                   kMostMapDimensions, name);
  }
  if (map.tile.size() > dimensions)
    throw BadInput(in.where(), "the tile has {}, but {} has {}", count_of(map.tile.size(), "size"), name, dimensions);
  return map;
}

Tiling tiling_of(const TensorMap& map, const Scope& scope) {
  const Argument view{.extents = map.extents};
  Tiling tiling{.type = map.tensor.type, .extents = extents_of(view, scope)};
  const double covered = element_count(view, scope), present = element_count(map.tensor, scope);
  if (covered == 0 || covered > present) {
    throw BadInput(map.where, "the map covers {} elements, but {} has {}; correct its extents", covered,
                   map.tensor.name, present);
  }
  tiling.tile.assign(tiling.extents.size() - map.tile.size(), 1);
  for (const Expression& side : map.tile) {
    tiling.tile.push_back(side.integer(scope));
    if (tiling.tile.back() < 1 || tiling.tile.back() > kLongestTileSide) {
      throw BadInput(map.where, "'{}' is {}, but a tile's side must be 1 to {}", side.text(), tiling.tile.back(),
                     kLongestTileSide);
    }
  }
  if (const std::int64_t row = tiling.tile.back() * size_of(tiling.type); row % 16 != 0)
    throw BadInput(map.where, "a row of the tile has {} bytes, but must have a multiple of 16", row);
  if (const std::int64_t row = tiling.extents.back() * size_of(tiling.type);
      tiling.extents.size() > 1 && row % 16 != 0) {
    throw BadInput(map.where, "a row of {} has {} bytes, but a map needs a multiple of 16; add `require {} % {} == 0`",
                   map.tensor.name, row, map.extents.back().text(), 16 / size_of(tiling.type));
  }
  return tiling;
}

}  // namespace hone
