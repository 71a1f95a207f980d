#include "base/isa.hpp"

#include <cstring>

#include "platform/cpu.hpp"

namespace whittle {
namespace {

using enum platform::CpuFeature;

struct Row {
  char name[11];
  bool built;
  uint32_t features;
};

#define WHITTLE_ROW(name, built, features) {#name, built, features},
constexpr Row kRows[] = {WHITTLE_ISAS(WHITTLE_ROW)};
constexpr int kRowCount = sizeof(kRows) / sizeof(kRows[0]);

Status parse_list(const char* list, unsigned& mask) {
  mask = 0;
  while (*list != '\0') {
    const size_t length = std::strcspn(list, ",");
    int row = 0;
    while (row < kRowCount &&
           (std::strncmp(kRows[row].name, list, length) != 0 || kRows[row].name[length] != '\0'))
      ++row;
    if (row == kRowCount) {
      return fail(Code::invalid_argument, "unknown instruction set '%.*s': use " WHITTLE_KNOWN_ISA_LIST,
                  static_cast<int>(length), list);
    }
    mask |= 1U << row;
    list += length + (list[length] == ',' ? 1 : 0);
  }
  return {};
}

}  // namespace

const char* name_of(Isa isa) { return kRows[static_cast<int>(isa)].name; }

Status choose_isa(const char* allowed, Isa& isa) {
  unsigned wanted = ~0U;
  if (allowed != nullptr && *allowed != '\0') TRY(parse_list(allowed, wanted));
  const uint32_t features = platform::cpu_features();
  const Row* unsupported = nullptr;
  for (int row = kRowCount; row-- > 0;) {
    if (!kRows[row].built || (wanted >> row & 1) == 0) continue;
    isa = static_cast<Isa>(row);
    if ((kRows[row].features & ~features) == 0) return {};
    unsupported = &kRows[row];
  }
  if (unsupported == nullptr)
    return fail(Code::invalid_argument, "this library was built for " WHITTLE_ISA_LIST ", not for %s",
                allowed);
  return fail(Code::unsupported_cpu, "this CPU does not support %s; use a package built without --isa",
              unsupported->name);
}

}  // namespace whittle
