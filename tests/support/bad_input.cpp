#include "support/bad_input.hpp"

namespace hone {

std::string refusal_of(const std::function<void()>& action) {
  try {
    action();
    return "";
  } catch (const BadInput& error) {
    return error.what();
  }
}

std::string mutated(std::string text, Random& random) {
  for (std::uint64_t edits = 1 + random.below(3); edits > 0 && !text.empty(); --edits) {
    const std::size_t at = random.below(text.size());
    const std::string piece = text.substr(random.below(text.size()), 1 + random.below(8));
    const std::uint64_t kind = random.below(4);
    if (kind == 0) text[at] = static_cast<char>(random.bits());
    if (kind == 1) text[at] = piece[0];
    if (kind == 2) text.erase(at, piece.size());
    if (kind == 3) text.insert(at, piece);
  }
  return text;
}

}  // namespace hone
