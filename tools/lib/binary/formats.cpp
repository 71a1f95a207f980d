#include "binary/formats.hpp"

#include <llvm/Support/LEB128.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <utility>

namespace tools {
namespace {

using namespace std::string_view_literals;

bool is_windows_image(std::string_view bytes) {
  constexpr size_t kHeaderOffsetAt = 0x3c;
  uint32_t header = 0;
  if (!bytes.starts_with("MZ") || bytes.size() < kHeaderOffsetAt + sizeof header) return false;
  std::memcpy(&header, &bytes[kHeaderOffsetAt], sizeof header);
  return header < bytes.size() && bytes.substr(header).starts_with("PE\0\0"sv);
}

// A Java class file has the same magic number, but a version of 45 or more where Mach-O has its count of
// architectures.
bool is_universal_mach_o(std::string_view bytes) {
  return bytes.starts_with("\xca\xfe\xba\xbe\0\0\0"sv) && bytes.size() > 7 &&
         static_cast<uint8_t>(bytes[7]) < 45;
}

}  // namespace

bool is_readable_code(std::string_view bytes) {
  return is_elf(bytes) || is_windows_image(bytes) || bytes.starts_with("\0asm"sv) ||
         bytes.starts_with("\xcf\xfa\xed\xfe") || bytes.starts_with("\xce\xfa\xed\xfe");
}

bool has_whole_wasm_sections(std::string_view bytes) {
  constexpr size_t kHeaderBytes = 8;
  if (!bytes.starts_with("\0asm"sv)) return false;
  const auto* const data = reinterpret_cast<const uint8_t*>(bytes.data());
  uint64_t at = kHeaderBytes;
  // A section is a byte for its kind, its size, and its contents.
  while (at < bytes.size()) {
    unsigned length = 0;
    const char* error = nullptr;
    const uint64_t size = llvm::decodeULEB128(data + at + 1, &length, data + bytes.size(), &error);
    if (error != nullptr || size > bytes.size()) return false;
    at += 1 + length + size;
  }
  return at == bytes.size();
}

bool suits_extension(std::string_view bytes, std::string_view extension) {
  if (extension == ".dll" || extension == ".exe") return is_windows_image(bytes);
  if (extension == ".dylib") return other_code_format(bytes) == "Mach-O";
  return extension != ".wasm" || bytes.starts_with("\0asm"sv);
}

std::string_view other_code_format(std::string_view bytes) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kFormats = {{
      {"BC\xc0\xde", "LLVM bitcode for LTO"},
      {"\xde\xc0\x17\x0b", "LLVM bitcode for LTO"},
      {"\0asm"sv, "WebAssembly"},
      {"\xcf\xfa\xed\xfe", "Mach-O"},
      {"\xce\xfa\xed\xfe", "Mach-O"},
  }};
  for (const auto& [start, name] : kFormats) {
    if (bytes.starts_with(start)) return name;
  }
  if (is_universal_mach_o(bytes)) return "Mach-O";
  return is_windows_image(bytes) ? "a Windows program or library" : "";
}

}  // namespace tools
