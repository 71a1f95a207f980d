#include "support/sha256.hpp"

#include <openssl/evp.h>

#include <array>

#include "support/error.hpp"
#include "support/files.hpp"

namespace tools {

std::string sha256(std::string_view bytes) {
  std::array<unsigned char, 32> digest{};
  if (EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, EVP_sha256(), nullptr) != 1) {
    fail("OpenSSL cannot compute SHA-256");
  }
  std::string text;
  for (const unsigned char byte : digest) text += fmt::format("{:02x}", byte);
  return text;
}

std::string sha256_of_file(const std::filesystem::path& file) { return sha256(MappedFile(file).bytes()); }

}  // namespace tools
