// Names of sections, sources and symbols. A large program repeats each of them many times, so each is stored
// once, for as long as the process runs.
#pragma once

#include <string_view>

namespace tools {

using Label = std::string_view;

Label label(std::string_view text);

// A symbol's name as its source spells it, without the parts that change from one build to the next.
Label symbol_label(std::string_view mangled);

}  // namespace tools
