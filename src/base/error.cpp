#include "base/error.hpp"

#include <cerrno>
#include <system_error>

namespace hone {

std::string system_message(int code) { return std::generic_category().message(code); }

void fail_with_errno(const std::string& doing) {
  const int code = errno;
  const std::string message = fmt::format("cannot {}: {}", doing, system_message(code));
  if (code == ENOMEM) throw OutOfMemory(message);
  throw MachineFault(message);
}

}  // namespace hone
