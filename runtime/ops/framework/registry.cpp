// cmake/Operators.cmake writes operators.inc, which has an OPERATOR line for each operator in ops/. `steps`
// is kernel, composite or both.
#include "ops/framework/registry.hpp"

#include <cstring>

#include "operator_domains.inc"
#include "ops/framework/setup.hpp"

namespace whittle {

#define OPERATOR(family, domain, name, first_opset, signature, traits, steps) \
  Step lower_##domain##_##name, prepare_##domain##_##name;
#include "operators.inc"
#undef OPERATOR

namespace {

enum Index : uint16_t {
#define OPERATOR(family, domain, name, first_opset, signature, traits, steps) k_##domain##_##name,
#include "operators.inc"
#undef OPERATOR
  kOperatorCount
};

// Only for the compiler, which makes the smaller tables below from it.
struct Definition {
  Domain domain;
  const char* name;
  int first_opset;
  const char* signature;
  uint8_t traits;
  bool kept;
};
constexpr Definition kDefinitions[] = {
#define OPERATOR(family, domain, name, first_opset, signature, traits, steps) \
  {Domain::domain, #name, first_opset, signature, traits, cc::Gate<CC_DOMAIN_OF(family), #name>::kept},
#include "operators.inc"
#undef OPERATOR
};

// The names of all operators would be a twentieth of a small package. One that is left out only has to be
// told from one that is not implemented, for the wording of an error, and a hash (FNV-1a) will do for that.
constexpr uint32_t hash_of(Domain domain, const char* name) {
  uint32_t hash = 0x811c9dc5 + static_cast<uint32_t>(domain) * 256;
  for (; *name != '\0'; ++name) hash = (hash ^ static_cast<uint8_t>(*name)) * 0x01000193;
  return hash;
}

struct Row {
  uint32_t hash;
  // Its place in Table::signatures.
  uint16_t signature;
  uint8_t first_opset : 7;
  uint8_t kept : 1;
  uint8_t traits;
};

// Texts that follow each other, since a table of pointers costs 32 bytes an entry in a shared library.
template <size_t Capacity>
struct Texts {
  char chars[Capacity] = {};

  constexpr size_t append(size_t& size, const char* text) {
    const size_t start = size;
    while ((chars[size++] = *text) != '\0') ++text;
    return start;
  }
};

template <size_t SignatureBytes, size_t NameBytes>
struct Table {
  Row rows[kOperatorCount] = {};
  Texts<SignatureBytes> signatures;
  // Of the operators that are kept, in the order of their rows.
  Texts<NameBytes> names;

  constexpr Table(size_t& signature_bytes, size_t& name_bytes) {
    for (size_t index = 0; index < kOperatorCount; ++index) {
      const Definition& given = kDefinitions[index];
      // Many operators share a signature.
      size_t first = 0;
      while (__builtin_strcmp(kDefinitions[first].signature, given.signature) != 0) ++first;
      const size_t signature =
          first < index ? rows[first].signature : signatures.append(signature_bytes, given.signature);
      rows[index] = {hash_of(given.domain, given.name), static_cast<uint16_t>(signature),
                     static_cast<uint8_t>(given.first_opset), given.kept, given.traits};
      if (given.kept) names.append(name_bytes, given.name);
    }
  }
};

// A first table with room to spare tells how much the real one needs.
struct Sizes {
  size_t signatures = 0;
  size_t names = 0;
};
constexpr Sizes kSizes = [] {
  Sizes sizes;
  const Table<size_t{32} * kOperatorCount, size_t{48} * kOperatorCount> roomy(sizes.signatures, sizes.names);
  return sizes;
}();
constexpr auto kTable = [] {
  Sizes sizes;
  return Table<kSizes.signatures, kSizes.names + 1>(sizes.signatures, sizes.names);
}();

constexpr bool hashes_differ() {
  for (size_t index = 0; index < kOperatorCount; ++index) {
    for (size_t other = 0; other < index; ++other) {
      if (kTable.rows[index].hash == kTable.rows[other].hash) return false;
    }
  }
  return true;
}
static_assert(hashes_differ(), "two operators have one hash: start hash_of() from another number");

template <Step* Lower, Step* Prepare>
Status lower_or_prepare(Setup& op) {
  return op.node().lowered ? Prepare(op) : Lower(op);
}

#define STEP_kernel(operator_name) prepare_##operator_name
#define STEP_composite(operator_name) lower_##operator_name
#define STEP_both(operator_name) lower_or_prepare<lower_##operator_name, prepare_##operator_name>

}  // namespace

Operator find_operator(Domain domain, const char* name) {
  const uint32_t hash = hash_of(domain, name);
  const char* kept_name = kTable.names.chars;
  for (int index = 0; index < kOperatorCount; ++index) {
    const Row& row = kTable.rows[index];
    if (row.hash == hash && (row.kept == 0 || same(kept_name, name)))
      return {index, row.first_opset, kTable.signatures.chars + row.signature, row.traits};
    if (row.kept != 0) kept_name += std::strlen(kept_name) + 1;
  }
  return {};
}

cc::Entry<Step> Operator::entry() const {
  switch (index) {
#define OPERATOR(family, domain, name, first_opset, signature, traits, steps) \
  case k_##domain##_##name: return CC_FACTORY(family, #name, STEP_##steps(domain##_##name));
#include "operators.inc"
#undef OPERATOR
    default: return {};
  }
}

}  // namespace whittle
