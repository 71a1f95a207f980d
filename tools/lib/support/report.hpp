// What a command says: messages on stderr, its report on stdout.
#pragma once

#include <fmt/format.h>

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace tools {

using Json = nlohmann::ordered_json;

void set_command_name(std::string name);

// Prints "<command>: <text>" on stderr.
void print_message(std::string_view text);

// While it lives, no message is printed. It is for a step whose progress and warnings would only confuse.
class Silence {
 public:
  Silence();
  Silence(const Silence&) = delete;
  Silence& operator=(const Silence&) = delete;
  ~Silence();
};

template <typename... Args>
void note(fmt::format_string<Args...> format, Args&&... args) {
  print_message(fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  print_message("warning: " + fmt::format(format, std::forward<Args>(args)...));
}

// Indented, with a final newline. Names come from models, so bytes that are not UTF-8 are replaced.
std::string json_text(const Json& json);

void print_json(const Json& report);

// The report of a command that stopped: {"ok": false, "error": message}.
void print_json_error(std::string_view message);

}  // namespace tools
