// cmake/Operators.cmake writes operators.inc, which has an OPERATOR line for each operator in ops/. `steps`
// is kernel, composite or both.
#include "ops/framework/registry.hpp"

#include "base/texts.hpp"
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
constexpr int kHashBits = 21;
constexpr uint32_t hash_of(Domain domain, const char* name) {
  uint32_t hash = 0x811c9dc5 + static_cast<uint32_t>(domain) * 256;
  for (; *name != '\0'; ++name) hash = (hash ^ static_cast<uint8_t>(*name)) * 0x01000193;
  return (hash ^ hash >> kHashBits) & ((1U << kHashBits) - 1);
}

constexpr int kOpsetBits = 5;
constexpr int kRecordBits = 13;
// Where an operator's record starts in Table::records is split in two, which makes a row 5 bytes in all.
struct Row {
  uint32_t hash : kHashBits;
  uint32_t kept : 1;
  uint32_t first_opset : kOpsetBits;
  uint32_t record_high : kRecordBits - 8;
};

// A record is a byte of traits, then the signature, and for an operator that is kept also its name. One that
// is left out shares the record of an earlier one with the same traits and signature.
template <size_t RecordBytes>
struct Table {
  Row rows[kOperatorCount] = {};
  uint8_t record_low[kOperatorCount] = {};
  char records[RecordBytes] = {};

  constexpr uint32_t record_of(size_t index) const {
    return rows[index].record_high << 8U | record_low[index];
  }

  constexpr explicit Table(size_t& size) {
    const auto append = [&](const char* text) {
      while ((records[size++] = *text) != '\0') ++text;
    };
    for (size_t index = 0; index < kOperatorCount; ++index) {
      const Definition& given = kDefinitions[index];
      size_t first = given.kept ? index : 0;
      while (kDefinitions[first].traits != given.traits ||
             __builtin_strcmp(kDefinitions[first].signature, given.signature) != 0)
        ++first;
      const auto record = static_cast<uint32_t>(first < index ? record_of(first) : size);
      rows[index] = {hash_of(given.domain, given.name), given.kept, static_cast<uint32_t>(given.first_opset),
                     record >> 8};
      record_low[index] = static_cast<uint8_t>(record);
      if (first < index) continue;
      records[size++] = static_cast<char>(given.traits);
      append(given.signature);
      if (given.kept) append(given.name);
    }
  }
};

// A first table, with all the room that a row can address, tells how much the real one needs.
constexpr size_t kRecordBytes = [] {
  size_t size = 0;
  const Table<size_t{1} << kRecordBits> roomy(size);
  return size;
}();
constexpr auto kTable = [] {
  size_t size = 0;
  return Table<kRecordBytes>(size);
}();
static_assert(kLatestOpset < 1 << kOpsetBits);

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
  for (size_t index = 0; index < kOperatorCount; ++index) {
    const Row row = kTable.rows[index];
    if (row.hash != hash) continue;
    const char* record = kTable.records + kTable.record_of(index);
    if (row.kept != 0 && !same(next_text(record + 1), name)) break;
    return {record + 1, static_cast<int16_t>(index), static_cast<uint8_t>(row.first_opset),
            static_cast<uint8_t>(*record)};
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
