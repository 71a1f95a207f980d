#include "support/report.hpp"

#include <cstdio>
#include <nlohmann/json.hpp>

namespace tools {
namespace {

std::string& command_name() {
  static std::string name = "whittle";
  return name;
}

int silences = 0;

}  // namespace

Silence::Silence() { ++silences; }
Silence::~Silence() { --silences; }

void set_command_name(std::string name) { command_name() = std::move(name); }

void print_message(std::string_view text) {
  if (silences != 0) return;
  // Keeps report and messages in order when both go to one log.
  (void)std::fflush(stdout);
  const std::string line = fmt::format("{}: {}\n", command_name(), text);
  (void)std::fwrite(line.data(), 1, line.size(), stderr);
}

std::string json_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

void print_json(const Json& report) { fmt::print("{}", json_text(report)); }

void print_json_error(std::string_view message) { print_json({{"ok", false}, {"error", message}}); }

}  // namespace tools
