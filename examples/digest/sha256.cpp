// SHA-256 (FIPS 180-4). It has no gate of its own: the factory entry in digest.cpp stands for the whole file.
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#include "algorithms.hpp"

namespace digest {
namespace {

// The standard's constants: the first 32 bits of the fractions of the roots of the first primes.
template <size_t Count>
std::array<uint32_t, Count> root_fractions(double exponent) {
  std::array<uint32_t, Count> words{};
  for (size_t number = 2, found = 0; found < Count; ++number) {
    size_t divisor = 2;
    while (number % divisor != 0) ++divisor;
    if (divisor != number) continue;
    const double root = std::pow(static_cast<double>(number), exponent);
    words[found++] = static_cast<uint32_t>((root - std::floor(root)) * 0x1p32);
  }
  return words;
}

void add_block(std::array<uint32_t, 8>& state, std::string_view block) {
  using std::rotr;
  static const auto round_constants = root_fractions<64>(1.0 / 3);
  std::array<uint32_t, 64> schedule{};
  for (size_t i = 0; i < 64; ++i) schedule[i / 4] = schedule[i / 4] << 8 | static_cast<uint8_t>(block[i]);
  for (size_t i = 16; i < 64; ++i) {
    const uint32_t early = schedule[i - 15];
    const uint32_t late = schedule[i - 2];
    schedule[i] = schedule[i - 16] + (rotr(early, 7) ^ rotr(early, 18) ^ early >> 3) + schedule[i - 7] +
                  (rotr(late, 17) ^ rotr(late, 19) ^ late >> 10);
  }
  std::array<uint32_t, 8> work = state;
  for (size_t i = 0; i < 64; ++i) {
    const auto [a, b, c, d, e, f, g, h] = work;
    const uint32_t first = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) +
                           round_constants[i] + schedule[i];
    const uint32_t second = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    work = {first + second, a, b, c, d + first, e, f, g};
  }
  for (size_t i = 0; i < 8; ++i) state[i] += work[i];
}

void append_big_endian(std::string& bytes, uint64_t value, size_t size) {
  while (size-- > 0) bytes += static_cast<char>(value >> 8 * size);
}

}  // namespace

std::string sha(int bits, std::string_view data) {
  if (bits != 256) return {};
  std::string padded = std::string(data) + '\x80';
  while (padded.size() % 64 != 56) padded += '\0';
  append_big_endian(padded, data.size() * 8, 8);

  std::array<uint32_t, 8> state = root_fractions<8>(0.5);
  for (size_t at = 0; at < padded.size(); at += 64) add_block(state, std::string_view(padded).substr(at));
  std::string bytes;
  for (const uint32_t word : state) append_big_endian(bytes, word, 4);
  return bytes;
}

}  // namespace digest
