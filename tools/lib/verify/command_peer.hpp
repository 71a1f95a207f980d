// Compares a program's run with a stand-in against its run with the real onnxruntime. The two round
// differently, so numbers get a tolerance wherever they can be read: in text, numpy's files and WAV files.
#pragma once

#include <functional>

#include "verify/check.hpp"
#include "verify/side.hpp"

namespace tools {

// `again` runs the program on onnxruntime once more, to tell a difference from randomness.
Check compare_command_with_peer(const Side& ours, const Side& real, const std::function<Side()>& again,
                                const std::vector<std::string>& command,
                                const std::optional<Tolerance>& tolerance);

}  // namespace tools
