// What a tile of a product need not multiply: the zeros of a triangular or banded factor, and all of the depth where a
// mask discards the result.
#pragma once

#include "formula/code.hpp"
#include "generator/product.hpp"

namespace hone {

/// Declares the function that gives a `hone::DepthRange` for the `hone::Corners` of a tile, and returns its name; or "" if
/// every tile needs all of the depth. With `is_swapped`, the tile's rows are the product's columns.
std::string declare_needed_depth(CodeBlock& body, const Fusion& fusion, const Product& product,
                                 bool is_swapped = false);

}  // namespace hone
