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

// One string, since a table of pointers costs 32 bytes an entry in a shared library.
constexpr char kNamesAndSignatures[] =
#define OPERATOR(family, domain, name, first_opset, signature, traits, steps) #name "\0" signature "\0"
#include "operators.inc"
#undef OPERATOR
    ;

struct Facts {
  uint8_t domain : 3;
  uint8_t first_opset : 5;
  uint8_t traits;
};

constexpr Facts kFacts[] = {
#define OPERATOR(family, domain, name, first_opset, signature, traits, steps) \
  {static_cast<uint8_t>(Domain::domain), first_opset, traits},
#include "operators.inc"
#undef OPERATOR
};
static_assert(kLatestOpset < 32 && static_cast<int>(Domain::internal) < 8, "they must fit in Facts");

template <Step* Lower, Step* Prepare>
Status lower_or_prepare(Setup& op) {
  return op.node().lowered ? Prepare(op) : Lower(op);
}

#define STEP_kernel(operator_name) prepare_##operator_name
#define STEP_composite(operator_name) lower_##operator_name
#define STEP_both(operator_name) lower_or_prepare<lower_##operator_name, prepare_##operator_name>

}  // namespace

Operator find_operator(Domain domain, const char* name) {
  const char* entry = kNamesAndSignatures;
  for (int index = 0; index < kOperatorCount; ++index) {
    const char* signature = entry + std::strlen(entry) + 1;
    const Facts facts = kFacts[index];
    if (facts.domain == static_cast<int>(domain) && same(entry, name))
      return {index, facts.first_opset, signature, facts.traits};
    entry = signature + std::strlen(signature) + 1;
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
