#include "binary/references.hpp"

#include <elf.h>

#include <array>
#include <optional>
#include <tuple>

#include "binary/x86_operands.hpp"

namespace tools::binary {
namespace {

using Report = std::function<void(Reference)>;

uint64_t word_at(std::string_view bytes, size_t at, size_t size, bool little_endian) {
  uint64_t word = 0;
  for (size_t i = 0; i < size; ++i)
    word |= uint64_t{static_cast<uint8_t>(bytes[at + (little_endian ? i : size - 1 - i)])} << (8 * i);
  return word;
}

// Reports each aligned word, in case it is an address.
void find_pointers(const Object& object, std::string_view bytes, uint64_t address, const Report& report) {
  const size_t size = object.pointer_bytes;
  for (size_t at = -address % size; at + size <= bytes.size(); at += size)
    report({address + at, word_at(bytes, at, size, object.is_little_endian)});
}

// AArch64 makes an address in two steps: ADRP gives the page, and an ADD or a load the offset within it.
void find_aarch64_operands(std::string_view code, uint64_t address, const Report& report) {
  std::array<std::optional<uint64_t>, 32> pages{};  // by register
  for (size_t at = 0; at + 4 <= code.size(); at += 4) {
    const uint64_t word = word_at(code, at, 4, true);
    const auto bits = [&](int first, int count) { return (word >> first) & ((uint64_t{1} << count) - 1); };
    const uint64_t here = address + at;
    const std::optional<uint64_t> page = pages.at(bits(5, 5));
    if (bits(24, 5) == 0b10000) {  // ADR or ADRP
      const uint64_t offset = ((bits(5, 19) << 2) | bits(29, 2)) - (bits(23, 1) << 21);
      if (bits(31, 1) == 0) report({here, here + offset});
      pages.at(bits(0, 5)) =
          bits(31, 1) == 0 ? std::nullopt : std::optional((here & ~uint64_t{0xfff}) + (offset << 12));
    } else if (page && bits(22, 10) == 0b1001000100) {  // ADD of a 12-bit number
      report({here, *page + bits(10, 12)});
      pages.at(bits(0, 5)).reset();
    } else if (page && bits(27, 3) == 0b111 && bits(24, 2) == 0b01) {  // an offset in units of the access
      const bool is_vector = bits(26, 1) != 0;
      report({here, *page + (bits(10, 12) << (is_vector && bits(23, 1) != 0 ? 4 : bits(30, 2)))});
      if (!is_vector && bits(22, 2) != 0) pages.at(bits(0, 5)).reset();
    }
  }
}

void find_in_code(const Object& object, const Section& section, const Ranges& symbols, const Report& report) {
  const uint64_t end = section.address + section.contents.size();
  for (uint64_t at = section.address, next = 0; at < end; at = next) {
    next = std::min(symbols.at(at).end, end);
    const std::string_view code = section.contents.substr(at - section.address, next - at);
    if (object.machine == EM_X86_64 || object.machine == EM_386) {
      find_x86_operands(object, code, at, report);
    } else if (object.machine == EM_AARCH64) {
      find_aarch64_operands(code, at, report);
    } else if (object.has_fixed_addresses) {
      find_pointers(object, code, at, report);  // 32-bit Arm keeps them after each function
    }
  }
}

}  // namespace

bool holds_constants(const Section& section) {
  const auto has = [&](std::string_view part) { return section.name.find(part) != std::string::npos; };
  return section.loaded && !section.is_code &&
         (has("data") || has("bss") || has("__c") || section.is_variable);
}

std::vector<Reference> find_references(const Object& object, const Ranges& symbols) {
  std::vector<Range> wanted;
  for (const Section& section : object.sections) {
    if (holds_constants(section))
      wanted.push_back({section.address, section.address + section.size, "wanted"});
  }
  const Ranges targets(std::move(wanted));
  std::vector<Reference> found;
  const Report report = [&](Reference reference) {
    if (!targets.at(reference.to).source.empty()) found.push_back(reference);
  };
  std::ranges::for_each(object.relocations(), report);
  // Unless a table of relocations has them, the addresses in data stand where they are used.
  const bool has_plain_pointers = object.find(".rela.dyn") == nullptr || object.find(".relr.dyn") != nullptr;
  for (const Section& section : object.sections) {
    if (!object.is_linked || !section.loaded) continue;
    if (section.is_code) {
      find_in_code(object, section, symbols, report);
    } else if (holds_constants(section) &&
               (object.has_fixed_addresses || (has_plain_pointers && section.name != ".rodata"))) {
      find_pointers(object, section.contents, section.address, report);
    }
  }
  std::ranges::sort(found, {},
                    [](const Reference& reference) { return std::tie(reference.to, reference.from); });
  return found;
}

}  // namespace tools::binary
