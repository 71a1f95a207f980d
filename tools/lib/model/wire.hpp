// Protobuf reading by protobuf's own rules, without copying. Generated code would hold a second copy of every
// weight, and protozero's reader refuses groups and does not merge.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tools::wire {

enum class Type : uint8_t { kVarint, kFixed64, kBytes, kGroupStart, kGroupEnd, kFixed32 };

struct Field {
  uint32_t number = 0;
  Type type = Type::kVarint;
  uint64_t varint = 0;
  std::string_view bytes{};    // what a field of any other type holds
  std::string_view encoded{};  // the whole field, with its tag

  [[nodiscard]] bool is(uint32_t wanted_number, Type wanted_type) const {
    return number == wanted_number && type == wanted_type;
  }
  // These two read a repeated field, packed or not. A field of any other wire type yields nothing.
  void for_each_integer(const std::function<void(uint64_t)>& visit) const;
  [[nodiscard]] std::string_view fixed_numbers(Type element) const;
};

// A field with an unexpected wire type is skipped as unknown. If a non-repeated number or string occurs
// several times, the last one wins. Every function throws protozero::exception for damaged bytes.
class Message {
 public:
  Message() = default;
  explicit Message(std::string_view bytes) : parts_{bytes} {}

  // False for a child that its parent does not have.
  [[nodiscard]] bool present() const { return !parts_.empty(); }
  // Adds a later occurrence of the same field.
  void merge(std::string_view part) { parts_.push_back(part); }
  void for_each(const std::function<void(const Field&)>& visit) const;
  // The occurrences one after another, which is the merged message's encoding.
  [[nodiscard]] std::string bytes() const;

  // All occurrences of the field, merged.
  [[nodiscard]] Message child(uint32_t number) const;
  [[nodiscard]] std::vector<Message> children(uint32_t number) const;
  [[nodiscard]] std::string_view text(uint32_t number) const;
  [[nodiscard]] std::vector<std::string_view> texts(uint32_t number) const;
  [[nodiscard]] std::optional<int64_t> integer(uint32_t number) const;
  [[nodiscard]] std::vector<int64_t> integers(uint32_t number) const;

 private:
  std::vector<std::string_view> parts_;
};

}  // namespace tools::wire
