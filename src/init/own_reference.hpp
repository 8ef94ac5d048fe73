// The CPU function that a file checks its kernel against, as a task's portable reference.
#pragma once

#include "base/error.hpp"
#include "init/plain_type.hpp"

namespace hone {

struct OwnReference {
  const Item* function = nullptr;
  /// For each of its parameters, the one of the subject that it stands for.
  Strings arguments;
};

/// The function called `wanted`; or, if that is "", one whose name says that it is a reference. Its parameters must be
/// among the subject's, by their names or else in their order. Throws `BadInput` if the wanted one does not fit.
std::optional<OwnReference> find_reference(const SourceFile& outline, const Item& subject, const std::string& wanted,
                                           const Location& where);

/// The function, and the macros, constants and functions that it needs, with `real` for each floating-point type.
/// `source` is the text that `outline` was read from.
std::string reference_text(const OwnReference& reference, const SourceFile& outline, const std::string& source);

}  // namespace hone
