#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace tools {

// 64 lower-case hexadecimal digits.
std::string sha256(std::string_view bytes);
std::string sha256_of_file(const std::filesystem::path& file);

}  // namespace tools
