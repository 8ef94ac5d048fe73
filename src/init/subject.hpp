// Which of a file's functions a task is about, and the part of the file that it needs.
#pragma once

#include "init/source_file.hpp"
#include "kernel/kernel.hpp"

namespace hone {

/// The function called `wanted`; or, if that is "", the one that hone would most likely be asked to run.
/// Throws `BadInput` if there is none, or if several are as likely.
const Item& choose_function(const SourceFile& outline, Language language, const std::string& wanted,
                            const Location& where);

/// The function, and those that it names, however indirectly.
std::vector<const Item*> reached_from(const Item& function, const SourceFile& outline);

/// Whether only a GPU can run it, or it launches a kernel or calls CUDA's libraries.
bool uses_the_device(const Item& function, const SourceFile& outline);

/// The only host function that launches the kernel, if it takes just what hone can pass; else the kernel itself.
const Item& launcher_or(const Item& kernel, const SourceFile& outline);

/// A CUDA file without the host code and host headers that the launch form cannot build.
std::string device_part(const std::string& source);

}  // namespace hone
