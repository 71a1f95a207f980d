// This file is empty except in the instrumented build. That build is a drop-in replacement for the full
// library, so it too may depend only on libc and libm, and has its own SHA-256 (FIPS 180-4).
#include "session/model_record.hpp"

#if CC_MODE == CC_MODE_COLLECT

#include <bit>
#include <cmath>
#include <cstdio>
#include <cstring>

#include "platform/cpu.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace whittle {
namespace {

class Sha256 {
 public:
  // The constants are the first 32 fractional bits of the square and cube roots of the first primes.
  Sha256() {
    const auto fraction = [](double root) {
      return static_cast<uint32_t>((root - std::floor(root)) * 0x1p32);
    };
    for (int found = 0, number = 2; found < kRounds; ++number) {
      int divisor = 2;
      while (number % divisor != 0) ++divisor;
      if (divisor != number) continue;
      if (found < 8) state_[found] = fraction(std::sqrt(number));
      round_constants_[found++] = fraction(std::cbrt(number));
    }
  }

  void digest(Bytes bytes, char (&hex)[65]) {
    const size_t whole = bytes.size() / kBlock * kBlock;
    size_t done = 0;
#if defined(__x86_64__)
    if ((platform::cpu_features() & bit_of(platform::CpuFeature::sha)) != 0) {
      for (; done < whole; done += kBlock) compress_in_hardware(bytes.begin() + done);
    }
#endif
    for (; done < whole; done += kBlock) compress(bytes.begin() + done);
    uint8_t tail[2 * kBlock] = {};
    const size_t rest = bytes.size() - whole;
    copy_bytes(tail, bytes.begin() + whole, rest);
    tail[rest] = 0x80;
    const size_t padded = round_up(rest + 9, kBlock);
    const uint64_t bits = __builtin_bswap64(uint64_t{bytes.size()} * 8);
    copy_bytes(tail + padded - 8, &bits, 8);
    for (size_t at = 0; at < padded; at += kBlock) compress(tail + at);
    for (size_t word = 0; word < 8; ++word) std::snprintf(hex + 8 * word, 9, "%08x", state_[word]);
  }

 private:
  static constexpr int kRounds = 64;
  static constexpr size_t kBlock = 64;

#if defined(__x86_64__)
  // Several times faster. The instructions take the working variables A to H in two vectors, ABEF and CDGH.
  [[gnu::target("sha,ssse3")]] void compress_in_hardware(const uint8_t* block) {
    const auto* state = reinterpret_cast<const int*>(state_);
    __m128i abef = _mm_set_epi32(state[0], state[1], state[4], state[5]);
    __m128i cdgh = _mm_set_epi32(state[2], state[3], state[6], state[7]);
    const __m128i to_big_endian = _mm_set_epi8(12, 13, 14, 15, 8, 9, 10, 11, 4, 5, 6, 7, 0, 1, 2, 3);
    __m128i words[4];
#pragma GCC unroll 16
    for (size_t step = 0; step < kRounds / 4; ++step) {
      __m128i& next = words[step % 4];
      if (step < 4) {
        next =
            _mm_shuffle_epi8(_mm_loadu_si128(reinterpret_cast<const __m128i*>(block) + step), to_big_endian);
      } else {
        const __m128i latest = words[(step + 3) % 4];
        const __m128i seven_back = _mm_alignr_epi8(latest, words[(step + 2) % 4], 4);
        next = _mm_sha256msg2_epu32(
            _mm_add_epi32(_mm_sha256msg1_epu32(next, words[(step + 1) % 4]), seven_back), latest);
      }
      const __m128i sums =
          _mm_add_epi32(next, _mm_loadu_si128(reinterpret_cast<const __m128i*>(round_constants_) + step));
      cdgh = _mm_sha256rnds2_epu32(cdgh, abef, sums);
      abef = _mm_sha256rnds2_epu32(abef, cdgh, _mm_unpackhi_epi64(sums, sums));
    }
    uint32_t lanes[8];
    _mm_storeu_si128(reinterpret_cast<__m128i*>(lanes), abef);
    _mm_storeu_si128(reinterpret_cast<__m128i*>(lanes) + 1, cdgh);
    constexpr int kLaneOfWord[] = {3, 2, 7, 6, 1, 0, 5, 4};
    for (int word = 0; word < 8; ++word) state_[word] += lanes[kLaneOfWord[word]];
  }
#endif

  void compress(const uint8_t* block) {
    using std::rotr;
    uint32_t words[kRounds];
    copy_bytes(words, block, kBlock);
    for (int i = 0; i < 16; ++i) words[i] = __builtin_bswap32(words[i]);
    for (int i = 16; i < kRounds; ++i) {
      const uint32_t early = words[i - 15];
      const uint32_t late = words[i - 2];
      words[i] = words[i - 16] + (rotr(early, 7) ^ rotr(early, 18) ^ early >> 3) + words[i - 7] +
                 (rotr(late, 17) ^ rotr(late, 19) ^ late >> 10);
    }
    uint32_t ring[8];
    copy_bytes(ring, state_, sizeof(ring));
#pragma GCC unroll 64
    for (int round = 0; round < kRounds; ++round) {
      // Instead of shifting the eight working variables in each round, their indices rotate.
      const auto at = [&](int variable) -> uint32_t& { return ring[(variable - round) & 7]; };
      const uint32_t a = at(0);
      const uint32_t e = at(4);
      const uint32_t mixed = at(7) + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & at(5)) ^ (~e & at(6))) +
                             round_constants_[round] + words[round];
      at(3) += mixed;
      at(7) =
          mixed + (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & at(1)) ^ (a & at(2)) ^ (at(1) & at(2)));
    }
    for (int word = 0; word < 8; ++word) state_[word] += ring[word];
  }

  uint32_t state_[8];
  uint32_t round_constants_[kRounds];
};

// Each block of each file is hashed together with the hash so far.
Status add_external_weights(Model& model, char (&hex)[65]) {
  constexpr size_t kBlockSize = 1 << 20;
  if (model.external_files.empty()) return {};
  Span<uint8_t> memory;
  TRY(model.region.array(sizeof(hex) + kBlockSize, memory));
  uint8_t* const buffer = memory.begin();
  List<const File*> done;
  for (const File* file : model.external_files) {
    bool is_new = true;
    for (const File* earlier : done) is_new = is_new && !same(earlier->path(), file->path());
    if (!is_new) continue;
    done.push(model.region, file);
    for (size_t offset = 0; offset < file->size(); offset += kBlockSize) {
      const size_t size = min(kBlockSize, file->size() - offset);
      copy_bytes(buffer, hex, sizeof(hex));
      TRY(file->read(offset, buffer + sizeof(hex), size));
      Sha256().digest({buffer, sizeof(hex) + size}, hex);
    }
  }
  return {};
}

}  // namespace

ModelRecord::ModelRecord(const Origin& origin, uint64_t allowance, RunRecord& runs) {
  // The model is read here only to hash it, so the gates passed are not yet recorded as the model's. If
  // reading fails, the real load says why.
  char hex[65] = "";
  if (cc_impl_unoptimized(1) != 0) {
    Sha256().digest(origin.bytes, hex);
    Model model;
    model.region.allowance = allowance;
    const auto read = [&] {
      TRY(read_model(origin, model));
      return add_external_weights(model, hex);
    };
    model.heap.guard_load(read).discard();
  }
  cc_impl_unoptimized(0);
  // Stats get shared with others, so only the file's name is recorded, without its folder. Links stay
  // unresolved: in a Hugging Face cache they lead to files named by hash.
  char in_memory[32];
  std::snprintf(in_memory, sizeof(in_memory), "memory-%.12s.onnx", hex);
  const char* const path = origin.path != nullptr ? origin.path : in_memory;
  const char* const slash = std::strrchr(path, '/');
  const char* const name = slash != nullptr ? slash + 1 : path;
  cc_impl_model_begin(hex, name);
  runs.note_model(origin, hex, name);
}

}  // namespace whittle

#endif
