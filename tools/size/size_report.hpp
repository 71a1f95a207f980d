#pragma once

#include "size/sizes.hpp"

namespace tools {

void print_size_table(const std::vector<LibrarySizes>& sizes, const Package& package,
                      const Package& reference);
void print_size_json(const std::vector<LibrarySizes>& sizes, const Package& package, const Package& reference,
                     bool ok);

}  // namespace tools
