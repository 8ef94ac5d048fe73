#pragma once

#include <string>

namespace hone {

/// `void ns::f<3>(float*)` for its symbol. Any other text stays as it is.
std::string demangled(const std::string& symbol);

/// `ns::f<3>` for either.
std::string function_name(const std::string& symbol);

}  // namespace hone
