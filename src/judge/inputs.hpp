#pragma once

#include <map>

#include "judge/case.hpp"
#include "judge/file_input.hpp"
#include "judge/trusted.hpp"

namespace hone {

/// The masks that a task has an answer for in one input.
enum class Masks { none, infinity, infinity_and_lowest };

/// Draws a task's input tensors.
class InputDrawer {
 public:
  explicit InputDrawer(TaskRef task);

  /// Until this is called, no input gets masks.
  void allow_masks(const std::string& input, Masks masks);

  bool has_files() const { return !files_.empty(); }

  /// False if no input could take the distribution's pattern.
  bool can_draw(const Distribution& distribution) const;

  /// The inputs of a case, in order, in the session's private memory.
  Buffers draw(const Case& set, DeviceSession& session) const;

  /// The kinds of value that some inputs never get, in words.
  Strings not_drawn() const;

 private:
  Strings takers_of(Pattern pattern) const;
  bool is_varied(const InputRule& file) const;
  void fill(Device& device, const Buffer& input, const Case& set, const Scope& scope) const;
  void plant(Device& device, const Buffer& input, const Case& set, const Scope& scope) const;
  Pattern pattern_for(const std::string& input, const Case& set) const;

  TaskRef task_;
  std::map<const InputRule*, FileInput> files_;
  std::map<std::string, Masks> masks_;
};

/// Lets the task's `generate` amend a case's inputs, which lie on `judged`.
void amend_inputs(const Task& task, Trusted& generate, const Case& set, DeviceSession& judged, double timeout_s);

}  // namespace hone
