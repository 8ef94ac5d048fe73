#include "source/symbols.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "base/text.hpp"

namespace hone {

std::string demangled(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> plain(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return plain ? plain.get() : symbol;
}

std::string function_name(const std::string& symbol) {
  constexpr std::size_t kLongestName = 100;
  std::string name = replace_all(demangled(symbol), "(anonymous namespace)::", "");
  if (name.starts_with("void ")) name.erase(0, 5);
  // The parameters' own types may hold parentheses, as `Map<(Layers)1>` does.
  std::size_t end = name.size();
  for (int depth = 0; end > 0 && (depth > 0 || (end == name.size() && name.back() == ')'));) {
    const char last = name[--end];
    depth += last == ')' ? 1 : last == '(' ? -1 : 0;
  }
  return printable(name.substr(0, std::min(end, kLongestName)));
}

}  // namespace hone
