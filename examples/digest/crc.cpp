// CRC-16/ARC, the CRC-32 of zip and the CRC-64 of xz. Shows a switch over types and an optional fast path.
#include <array>
#include <cc/gates.hpp>
#include <cstdint>

#include "algorithms.hpp"

#include CC_DOMAIN(crc)

namespace digest {
namespace {

template <class WordType, WordType Polynomial, WordType Inversion>
struct Crc {
  using Word = WordType;
  static constexpr Word inversion = Inversion;

  static constexpr Word add_byte(Word state, uint8_t byte) {
    state ^= byte;
    for (int bit = 0; bit < 8; ++bit) state = (state >> 1) ^ ((state & 1) != 0 ? Polynomial : 0);
    return state;
  }
};

constexpr size_t kSlice = 8;

// tables[k][b] is the state after the byte b and k zero bytes. These are most of the library's size.
template <class Variant>
constexpr auto kTables = [] {
  std::array<std::array<typename Variant::Word, 256>, kSlice> tables{};
  for (size_t byte = 0; byte < 256; ++byte) {
    tables[0][byte] = Variant::add_byte(0, static_cast<uint8_t>(byte));
    for (size_t k = 1; k < kSlice; ++k) tables[k][byte] = Variant::add_byte(tables[k - 1][byte], 0);
  }
  return tables;
}();

template <class Variant>
std::string checksum(std::string_view data) {
  typename Variant::Word state = Variant::inversion;
  if (data.size() >= 8 * kSlice && CC_OPTIONAL(crc, "tables")) {
    for (; data.size() >= kSlice; data.remove_prefix(kSlice)) {
      const uint64_t before = state;
      state = 0;
      for (size_t i = 0; i < kSlice; ++i) {
        state ^= kTables<Variant>[kSlice - 1 - i][static_cast<uint8_t>(data[i] ^ (before >> 8 * i))];
      }
    }
  }
  for (const char byte : data) state = Variant::add_byte(state, static_cast<uint8_t>(byte));
  state ^= Variant::inversion;

  std::string bytes;
  for (size_t i = sizeof state; i-- > 0;) bytes += static_cast<char>(state >> 8 * i);
  return bytes;
}

}  // namespace

std::string crc(int bits, std::string_view data) {
  std::string bytes;
  const auto run = [&](auto one_case) { bytes = checksum<typename decltype(one_case)::type>(data); };
  CC_OPTIONAL_SWITCH(crc, "crc", bits, run,                         //
                     cc::Case<16, "16", Crc<uint16_t, 0xa001, 0>>,  //
                     cc::Case<32, "32", Crc<uint32_t, 0xedb88320, UINT32_MAX>>,
                     cc::Case<64, "64", Crc<uint64_t, 0xc96c5795d7870f42, UINT64_MAX>>);
  return bytes;
}

}  // namespace digest
