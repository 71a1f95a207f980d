#include "codegen/gate_records.hpp"

#include "stats/row.hpp"

namespace tools::codegen {

std::set<stats::Gate> gates_in_object(std::string_view bytes) {
  using namespace std::string_view_literals;
  constexpr std::string_view kTag = "\177cc-gate\0"sv;
  const auto take_string = [&] {
    std::string text(bytes.substr(0, bytes.find('\0')));
    bytes.remove_prefix(text.size() < bytes.size() ? text.size() + 1 : bytes.size());
    return text;
  };
  std::set<stats::Gate> gates;
  for (size_t at = bytes.find(kTag); at != std::string_view::npos; at = bytes.find(kTag)) {
    bytes.remove_prefix(at + kTag.size());
    gates.insert({.domain = take_string(), .name = stats::usable_name(take_string())});
  }
  return gates;
}

}  // namespace tools::codegen
