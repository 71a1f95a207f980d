// Decodes x86 code with LLVM's disassembler, to find the addresses that it mentions.
#pragma once

#include <functional>

#include "binary/objects.hpp"

namespace tools::binary {

// `code` starts with an instruction, at `address`. In a program with fixed addresses, any number may be one,
// so all are reported.
void find_x86_operands(const Object& object, std::string_view code, uint64_t address,
                       const std::function<void(Reference)>& report);

}  // namespace tools::binary
