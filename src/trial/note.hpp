#pragma once

#include "base/text.hpp"

namespace hone {

/// A remark on a result. The text is for people, and the kind for code.
struct Note {
  enum class Kind {
    other,
    /// Other programs were running, or the device was throttled.
    disturbance,
    /// Ranges of sizes that were not checked.
    sizes,
    /// It names a size of the gate's, which no author of a kernel may learn.
    held_out_size,
    /// The sanitizers did not run.
    sanitizer,
    /// A parameter is narrower than the task's argument.
    width,
  };

  std::string text;
  Kind kind = Kind::other;

  bool operator==(const Note&) const = default;
};

using Notes = std::vector<Note>;

Strings texts_of(const Notes& notes);

bool has_kind(const Notes& notes, Note::Kind kind);

/// What neither a confirm nor the gate after it has checked. The gate has the last word on sizes and sanitizers.
Notes unchecked_by_both(Notes by_confirm, const Notes& by_gate);

}  // namespace hone
