// Finds which code and data use the strings and constants of an object, since those have no symbols.
#pragma once

#include "binary/objects.hpp"
#include "binary/ranges.hpp"

namespace tools::binary {

// Whether a compiler put the section's contents there, rather than a linker its tables.
bool holds_constants(const Section& section);

// The references into such sections, sorted by where they lead. An object file lists them. In a linked one
// they come from the loader's relocations and from decoding, which starts anew at each of the `symbols`.
std::vector<Reference> find_references(const Object& object, const Ranges& symbols);

}  // namespace tools::binary
