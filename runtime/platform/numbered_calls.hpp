// Many functions that differ only in the number that they pass on. As C++ they would take over 20 bytes each
// with their addresses, and in x86-64 assembly they take 4.
#pragma once

#include <cstddef>
#include <utility>

// The includer defines this, and every numbered function returns its result.
extern "C" void* whittle_numbered_call(unsigned number);

namespace whittle::platform {

inline constexpr unsigned kNumberedCalls = 9 * 28;

#if defined(__x86_64__) && defined(__ELF__) && !defined(__CET__)

// Each group has 28 functions that set the low byte of the argument, and jump to the group's end for the
// rest.
__asm__(R"(
  .pushsection .text.whittle_numbered_calls, "ax", @progbits
  .local whittle_numbered_calls
whittle_numbered_calls:
  .set .Lfirst, 0
  .rept 9
    .set .Lstep, 0
    .rept 28
      .byte 0xb0, .Lstep, 0xeb, (27 - .Lstep) * 4  # mov $step, %al; jmp to the end
      .set .Lstep, .Lstep + 1
    .endr
    .byte 0x0f, 0xb6, 0xf8, 0x81, 0xc7             # movzbl %al, %edi; add $first, %edi
    .long .Lfirst
    .byte 0xe9                                     # jmp
    .long whittle_numbered_call - . - 4
    .set .Lfirst, .Lfirst + 28
  .endr
  .size whittle_numbered_calls, . - whittle_numbered_calls
  .popsection
)");
extern "C" [[gnu::visibility("hidden")]] char whittle_numbered_calls[];

inline void fill_with_numbered_calls(void** table) {
  constexpr size_t kInGroup = 28;
  constexpr size_t kGroupEnd = 14;
  for (size_t number = 0; number < kNumberedCalls; ++number)
    table[number] = whittle_numbered_calls + (4 * number) + (number / kInGroup * kGroupEnd);
}

#else

template <unsigned Number>
void* numbered_call() {
  return whittle_numbered_call(Number);
}

inline void fill_with_numbered_calls(void** table) {
  [table]<unsigned... Numbers>(std::integer_sequence<unsigned, Numbers...>) {
    const bool done[] = {(table[Numbers] = reinterpret_cast<void*>(&numbered_call<Numbers>), true)...};
    static_cast<void>(done);
  }(std::make_integer_sequence<unsigned, kNumberedCalls>());
}

#endif

}  // namespace whittle::platform
