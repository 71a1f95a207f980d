// Files and onnxruntime pack 2-bit and 4-bit elements, with the first in the lowest bits of a byte. This
// header uses only the standard library, because cc-runner includes it.
#pragma once

#include <string>
#include <string_view>

namespace tools {

// `bytes` holds one element in each byte.
inline std::string pack_elements(std::string_view bytes, size_t bits) {
  std::string packed(((bytes.size() * bits) + 7) / 8, '\0');
  for (size_t i = 0; i < bytes.size(); ++i) {
    const unsigned element = static_cast<unsigned char>(bytes[i]) & ((1U << bits) - 1);
    char& byte = packed[i * bits / 8];
    byte = static_cast<char>(static_cast<unsigned char>(byte) | (element << (i * bits % 8)));
  }
  return packed;
}

inline std::string unpack_elements(std::string_view packed, size_t bits, size_t count) {
  std::string bytes(count, '\0');
  for (size_t i = 0; i < count; ++i) {
    const unsigned byte = static_cast<unsigned char>(packed[i * bits / 8]);
    bytes[i] = static_cast<char>((byte >> (i * bits % 8)) & ((1U << bits) - 1));
  }
  return bytes;
}

}  // namespace tools
