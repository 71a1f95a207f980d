// What an object's debug information says of where its code and variables were written.
#pragma once

#include <unordered_map>

#include "binary/objects.hpp"
#include "binary/ranges.hpp"

namespace tools::binary {

struct SourceMap {
  Ranges code;                                    // from the line tables
  std::unordered_map<uint64_t, Label> variables;  // by address
  std::vector<Label> units;                       // the files that were compiled
};

// `symbols` tell live code from the remains of what the linker dropped. Damaged parts are left out.
SourceMap read_source_map(const Object& object, const Ranges& symbols);

}  // namespace tools::binary
