// Standard error, caches and logs hold times, paths and process ids, but may also hold results, or the only
// sign that a program took another way. So a difference there counts if it comes back when both sides run
// again.
#pragma once

#include <array>
#include <optional>
#include <string>

namespace tools {

// Of two runs with the same build.
using Texts = std::array<std::string, 2>;

// Replaces durations and times of day, which two runs can share by chance.
std::string without_times(std::string_view text);

// Describes a line, or a number in one, that one side wrote in both its runs, and the other in neither.
std::optional<std::string> lasting_difference(const Texts& ours, const Texts& theirs);

}  // namespace tools
