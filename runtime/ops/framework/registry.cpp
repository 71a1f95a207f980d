// operators.inc has an OPERATOR line for each WHITTLE_OPERATOR in ops/; cmake/ListOperators.cmake writes it.
#include "ops/framework/registry.hpp"

#include <cc/gates.hpp>
#include <cstring>

#include "operator_domains.inc"

namespace whittle {

#define OPERATOR(family, domain, name, first_opset, signature) Prepare prepare_##name;
#include "operators.inc"
#undef OPERATOR

namespace {

enum Index : uint16_t {
#define OPERATOR(family, domain, name, first_opset, signature) k##name,
#include "operators.inc"
#undef OPERATOR
  kOperatorCount
};

// One string, since a table of pointers costs 32 bytes an entry in a shared library.
constexpr char kNamesAndSignatures[] =
#define OPERATOR(family, domain, name, first_opset, signature) #name "\0" signature "\0"
#include "operators.inc"
#undef OPERATOR
    ;

constexpr int kOpsetBits = 5;
static_assert(kLatestOpset < 1 << kOpsetBits);
constexpr uint8_t kDomainAndOpset[] = {
#define OPERATOR(family, domain, name, first_opset, signature) \
  static_cast<int>(Domain::domain) << kOpsetBits | (first_opset),
#include "operators.inc"
#undef OPERATOR
};

}  // namespace

Operator find_operator(Domain domain, const char* name) {
  const char* entry = kNamesAndSignatures;
  for (int index = 0; index < kOperatorCount; ++index) {
    const char* signature = entry + std::strlen(entry) + 1;
    if (kDomainAndOpset[index] >> kOpsetBits == static_cast<int>(domain) && same(entry, name)) {
      return {index, kDomainAndOpset[index] % (1 << kOpsetBits), signature};
    }
    entry = signature + std::strlen(signature) + 1;
  }
  return {};
}

Prepare* Operator::prepare(cc_impl_site*& gate) const {
  cc::Entry<Prepare> entry{};
  switch (index) {
#define OPERATOR(family, domain, name, first_opset, signature) \
  case k##name: entry = CC_FACTORY(family, #name, prepare_##name); break;
#include "operators.inc"
#undef OPERATOR
    default: return nullptr;
  }
  gate = entry.handle;
  return entry.find();
}

}  // namespace whittle
