// The sections and symbols of WebAssembly, PE and Mach-O files.
#pragma once

#include "binary/objects.hpp"

namespace tools::binary {

// Fills in the object from its handle.
void read_other_format(Object& object);
std::vector<Symbol> symbols_of_other_format(const Object& object);

}  // namespace tools::binary
