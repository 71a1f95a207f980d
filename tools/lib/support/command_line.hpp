// The options that every command shares, and the error handling around its main function.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace tools {

// Adds --help, --version and --json. Names are spelled "-o,--output", or "PKG" for a positional argument.
// Targets must outlive run().
class CommandLine {
 public:
  CommandLine(const std::string& name, const std::string& summary, const std::vector<std::string>& examples);
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;
  ~CommandLine();

  void flag(const std::string& names, bool& target, const std::string& help);

  // An option takes one value, also as `-m=VALUE`. With a vector as its target it repeats, and a positional
  // one takes all remaining arguments. T is std::string, std::filesystem::path, a vector of either, int,
  // std::optional<int> or std::optional<double>.
  template <typename T>
  void option(const std::string& names, const std::string& value_name, T& target, const std::string& help);

  // An option that may come without its value, which is then empty.
  void optional_value(const std::string& names, const std::string& value_name,
                      std::optional<std::string>& target, const std::string& help);

  // Makes an option, given by one of its names, mandatory.
  void require(const std::string& name);

  // Everything after the first of `separators` is a program to run, and is not parsed.
  void trailing_command(std::vector<std::string>& target, std::vector<std::string> separators = {"--"});

  [[nodiscard]] bool json() const;
  // The options on the command line, each by its longest name.
  [[nodiscard]] std::vector<std::string> given() const;

  // Parses, calls `body`, reports what it throws and returns the exit status.
  int run(int argc, const char* const* argv, const std::function<int()>& body);

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

const char* tools_version();

}  // namespace tools
