// Shows factory entries and scope gates.
#include "digest.hpp"

#include <cc/gates.hpp>
#include <charconv>

#include "algorithms.hpp"

#include CC_DOMAIN(crc)
#include CC_DOMAIN(sha)
#include CC_DOMAIN(encoding)

namespace digest {
namespace {

struct Family {
  std::string_view prefix;
  cc::Entry<std::string(int, std::string_view)> entry;
};

// A removed entry does not refer to its function, so CMakeLists.txt can leave the function's file out.
constexpr Family kFamilies[] = {{"crc", CC_FACTORY(crc, "crc", crc)}, {"sha", CC_FACTORY(sha, "sha", sha)}};

std::string encode(std::string_view bytes, std::string_view alphabet, unsigned bits_per_letter) {
  std::string text;
  unsigned pending = 0;
  unsigned pending_bits = 0;
  for (const unsigned char byte : bytes) {
    pending = pending << 8 | byte;
    for (pending_bits += 8; pending_bits >= bits_per_letter;) {
      pending_bits -= bits_per_letter;
      text += alphabet[(pending >> pending_bits) % alphabet.size()];
    }
  }
  if (pending_bits != 0) text += alphabet[(pending << (bits_per_letter - pending_bits)) % alphabet.size()];
  return text;
}

std::string hex(std::string_view bytes) {
  CC_SCOPE(encoding, "hex");
  return encode(bytes, "0123456789abcdef", 4);
}

std::string base64(std::string_view bytes) {
  CC_SCOPE(encoding, "base64");
  std::string text = encode(bytes, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", 6);
  while (text.size() % 4 != 0) text += '=';
  return text;
}

}  // namespace

std::optional<std::string> compute(std::string_view algorithm, std::string_view data, Encoding encoding) {
  for (const Family& family : kFamilies) {
    if (!algorithm.starts_with(family.prefix)) continue;
    int bits = 0;
    const char* const end = algorithm.data() + algorithm.size();
    if (std::from_chars(algorithm.data() + family.prefix.size(), end, bits).ptr != end) break;
    auto* const function = family.entry.find();
    const std::string bytes = function != nullptr ? function(bits, data) : "";
    if (!bytes.empty()) return encoding == Encoding::hex ? hex(bytes) : base64(bytes);
  }
  return std::nullopt;
}

}  // namespace digest
