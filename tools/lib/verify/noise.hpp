// Standard error, caches and logs contain noise such as times, paths and process ids. They may also contain
// results, or the only sign that a program took a different path. So a difference there counts only if it
// recurs when both builds run again.
#pragma once

#include <array>
#include <optional>
#include <string>

namespace tools {

// The texts from two runs with the same build.
using Texts = std::array<std::string, 2>;

// Masks durations and times of day, which could match in two runs by chance and so look stable.
std::string without_times(std::string_view text);

// Describes a line, or a number in one, that one side wrote in both its runs, and the other in neither.
std::optional<std::string> lasting_difference(const Texts& ours, const Texts& theirs);

}  // namespace tools
