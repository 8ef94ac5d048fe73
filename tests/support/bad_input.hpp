// Making bad input, and seeing how it is refused.
#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <string>

#include "base/error.hpp"
#include "base/random.hpp"

namespace hone {

/// The message of the `BadInput` that `action` throws, or "" if it throws none. Other exceptions pass.
std::string refusal_of(const std::function<void()>& action);

/// `text` after a few edits: a byte changed, or a piece dropped or repeated elsewhere.
std::string mutated(std::string text, Random& random);

/// An input, and a part of the message that must refuse it.
struct Refused {
  std::string input;
  std::string message;
};

}  // namespace hone
