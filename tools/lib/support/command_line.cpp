#include "support/command_line.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <cstdio>

#include "support/error.hpp"
#include "support/report.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

// Added to an argument in brackets, which CLI11 would split as a list. No real argument can hold it.
constexpr char kNoList = '\0';

template <typename T>
constexpr bool kRepeats = false;
template <typename T>
constexpr bool kRepeats<std::vector<T>> = true;

template <typename Number>
Number number_for(const std::string& option, const std::string& text) {
  const std::optional<Number> number = parse_number<Number>(text);
  if (!number) {
    fail("{} needs a {}number, not '{}'", option, std::is_integral_v<Number> ? "whole " : "", text);
  }
  return *number;
}

template <typename T>
void store(T& target, const std::string& option, const std::string& text) {
  if constexpr (kRepeats<T>) {
    target.emplace_back(text);
  } else if constexpr (std::is_same_v<T, int> || std::is_same_v<T, std::optional<int>>) {
    target = number_for<int>(option, text);
  } else if constexpr (std::is_same_v<T, std::optional<double>>) {
    target = number_for<double>(option, text);
  } else {
    target = text;
  }
}

// CLI11 never sees the trailing command, so it would leave it out of the usage line.
class UsageWithCommand : public CLI::Formatter {
 public:
  std::string make_usage(const CLI::App* app, std::string name) const override {
    std::string usage = Formatter::make_usage(app, std::move(name));
    return usage.insert(usage.find_last_not_of(" \n") + 1, " [-- COMMAND...]");
  }
};

}  // namespace

struct CommandLine::Parser {
  CLI::App app;
  bool json = false;
  std::vector<std::string>* command = nullptr;
  std::vector<std::string> separators;

  void parse(std::vector<std::string> arguments) {
    const auto separator = std::ranges::find_first_of(arguments, separators);
    if (separator != arguments.end()) {
      command->assign(separator + 1, arguments.end());
      if (command->empty()) fail("a command must follow '{}'", *separator);
      arguments.erase(separator, arguments.end());
    }
    for (std::string& argument : arguments) {
      // CLI11 would take the value of `-m=MODEL` to be "=MODEL".
      if (argument.size() > 3 && argument[0] == '-' && argument[1] != '-' && argument[2] == '=') {
        argument.erase(2, 1);
      }
      if (argument.starts_with('[') && argument.ends_with(']')) argument += kNoList;
    }
    // Known before parsing, so that a usage error is reported as JSON too.
    json = std::ranges::find(arguments, "--json") != arguments.end();
    std::ranges::reverse(arguments);
    app.parse(arguments);
  }

  [[nodiscard]] int report_error(const std::string& message, int status) const {
    note("error: {}", message);
    if (json) print_json_error(message);
    return status;
  }
};

CommandLine::CommandLine(const std::string& name, const std::string& summary,
                         const std::vector<std::string>& examples)
    : parser_(std::make_unique<Parser>()) {
  set_command_name(name);
  CLI::App& app = parser_->app;
  app.name(name)->description(summary);
  app.footer(fmt::format("Example{}:\n  {}", examples.size() == 1 ? "" : "s", join(examples, "\n  ")));
  app.set_help_flag("-h,--help", "Print this help");
  app.set_version_flag("--version", fmt::format("{} {}", name, tools_version()), "Print the version");
  app.add_flag("--json")->description("Print the report as JSON");
}

CommandLine::~CommandLine() = default;

void CommandLine::flag(const std::string& names, bool& target, const std::string& help) {
  parser_->app.add_flag_callback(names, [&target] { target = true; }, help);
}

template <typename T>
void CommandLine::option(const std::string& names, const std::string& value_name, T& target,
                         const std::string& help) {
  const CLI::callback_t take = [&target, names](const CLI::results_t& values) {
    for (std::string value : values) {
      if (value.ends_with(kNoList)) value.pop_back();
      if (value.empty()) fail("{} has an empty value", names);
      store(target, names, value);
    }
    return true;
  };
  CLI::Option* option = parser_->app.add_option(names, take, help)->type_name(value_name);
  if constexpr (kRepeats<T>) {
    option->take_all();
    if (option->get_positional()) option->expected(1, -1)->allow_extra_args();
  }
}

using Path = std::filesystem::path;
using Text = const std::string&;
template void CommandLine::option(Text, Text, std::string&, Text);
template void CommandLine::option(Text, Text, Path&, Text);
template void CommandLine::option(Text, Text, std::vector<std::string>&, Text);
template void CommandLine::option(Text, Text, std::vector<Path>&, Text);
template void CommandLine::option(Text, Text, int&, Text);
template void CommandLine::option(Text, Text, std::optional<int>&, Text);
template void CommandLine::option(Text, Text, std::optional<double>&, Text);

void CommandLine::optional_value(const std::string& names, const std::string& value_name,
                                 std::optional<std::string>& target, const std::string& help) {
  const CLI::callback_t take = [&target](const CLI::results_t& values) {
    target = values.empty() ? "" : values.back();
    if (target->ends_with(kNoList)) target->pop_back();
    return true;
  };
  parser_->app.add_option(names, take, help)->type_name("[" + value_name + "]")->expected(0, 1);
}

void CommandLine::require(const std::string& name) { parser_->app.get_option(name)->required(); }

void CommandLine::trailing_command(std::vector<std::string>& target, std::vector<std::string> separators) {
  parser_->app.formatter(std::make_shared<UsageWithCommand>());
  parser_->command = &target;
  parser_->separators = std::move(separators);
}

bool CommandLine::json() const { return parser_->json; }

std::vector<std::string> CommandLine::given() const {
  std::vector<std::string> names;
  for (const CLI::Option* option : parser_->app.parse_order()) names.push_back(option->get_name());
  return names;
}

int CommandLine::run(int argc, const char* const* argv, const std::function<int()>& body) {
  try {
    parser_->parse({argv + 1, argv + argc});
    const int status = body();
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      note("error: cannot write the report to standard output");
      return kBadInput;
    }
    return status;
  } catch (const CLI::Success& success) {
    return parser_->app.exit(success);
  } catch (const CLI::ParseError& error) {
    return parser_->report_error(fmt::format("{} (see {} --help)", error.what(), parser_->app.get_name()),
                                 kBadInput);
  } catch (const Error& error) {
    return parser_->report_error(error.what(), error.status());
  } catch (const std::bad_alloc&) {
    return parser_->report_error("out of memory", kBadInput);
  } catch (const std::exception& error) {
    return parser_->report_error(error.what(), kBadInput);
  } catch (const Interrupted& interrupted) {
    // Dying of the signal, rather than exiting, makes a calling shell script stop too.
    (void)std::raise(interrupted.signal);
    return 128 + interrupted.signal;
  }
}

const char* tools_version() { return WHITTLE_VERSION; }

}  // namespace tools
