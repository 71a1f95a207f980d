#include "annotate/project.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <regex>
#include <set>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/report.hpp"
#include "support/text.hpp"

namespace tools::annotate {
namespace {

constexpr size_t kLogLines = 25;

bool is_c_or_cxx(const fs::path& file) {
  static const std::set<std::string> kOthers = {".s", ".S",   ".asm", ".nasm", ".cu",
                                                ".f", ".f90", ".F90", ".rc"};
  // CMake compiles a precompiled header through a source of its own.
  return !kOthers.contains(file.extension()) && !file.filename().string().starts_with("cmake_pch.");
}

// CMake and Ninja write file names into JSON as they are, which a parser refuses unless they are UTF-8. So
// each byte above ASCII is parsed as the character of that number, and text_in() turns it back.
Json parse_any_bytes(const std::string& text) {
  std::string escaped;
  for (const unsigned char byte : text) {
    if (byte < 0x80) {
      escaped += static_cast<char>(byte);
    } else {
      escaped += fmt::format("\\u{:04x}", byte);
    }
  }
  return Json::parse(escaped);
}

std::string text_in(const Json& entry, const char* key) {
  const auto& utf8 = entry.at(key).get_ref<const std::string&>();
  std::string bytes;
  for (size_t at = 0; at < utf8.size(); ++at) {
    const auto lead = static_cast<unsigned char>(utf8[at]);
    bytes += static_cast<char>(lead < 0x80 ? lead : (lead << 6) | (utf8[++at] & 0x3f));
  }
  return bytes;
}

bool does_without_libc(const std::string& command) {
  const std::vector<std::string> words = split(command, ' ');
  const auto has = [&](const char* word) { return std::ranges::count(words, word) != 0; };
  if (has("-c")) return has("-ffreestanding") || (has("-nostdinc") && !has("-isystem"));
  return (has("-nostdlib") || has("-nodefaultlibs") || has("-nolibc")) && !has("-lc");
}

// CMake does not escape a quote in the name of the output.
std::string without_output(const std::string& command) {
  const size_t start = command.rfind(" -o ");
  const size_t end = command.rfind(" -c ");
  return start < end && end != std::string::npos ? command.substr(0, start) + command.substr(end) : command;
}

}  // namespace

Project::Project(fs::path source, const fs::path& cmake_dir, fs::path build,
                 const std::vector<std::string>& definitions, const fs::path& shown_as)
    : source_(std::move(source)), build_(std::move(build)) {
  std::vector<std::string> arguments = {"cmake", "-S",    source_ / cmake_dir,         "-B", build_,
                                        "-G",    "Ninja", "-DCMAKE_BUILD_TYPE=Release"};
  for (const std::string& definition : definitions) arguments.push_back("-D" + definition);
  arguments.emplace_back("-DCMAKE_EXPORT_COMPILE_COMMANDS=ON");
  std::string log;
  const Exit exit = run_process({.arguments = arguments,
                                 .on_line = [&](std::string_view line) { log.append(line).append("\n"); },
                                 .errors_to_output = true});
  if (!exit.ok()) {
    fail("CMake cannot configure {}:\n{}", shown_as.string(),
         replace_all(last_lines(log, kLogLines), source_.string(), shown_as.string()));
  }
  if (!fs::exists(build_ / "compile_commands.json")) fail("{} compiles no C or C++ file", shown_as.string());
  find_freestanding_code();
}

void Project::find_freestanding_code() {
  std::vector<std::string> outputs;
  for (const Json& step : parse_any_bytes(join(ask_ninja({"compdb"}), "\n"))) {
    if (does_without_libc(text_in(step, "command"))) outputs.push_back(text_in(step, "output"));
  }
  if (outputs.empty()) return;
  // CMake names each rule after its target, and writes a dot in that name as ".2e".
  const std::regex rule(R"((.*): \w+_(?:COMPILER|LINKER)__(.+?)(?:_unscanned|_scanned)?_[^_]*)");
  std::map<std::string, std::string> target_of;
  for (const std::string& line : ask_ninja({"targets", "all"})) {
    if (std::smatch parts; std::regex_match(line, parts, rule))
      target_of[parts[1]] = replace_all(replace_all(parts[2], ".2b", "+"), ".2e", ".");
  }
  std::set<std::string> targets;
  for (const std::string& file : inputs_of(outputs)) {
    if (target_of.contains(file)) targets.insert(target_of.at(file));
  }
  freestanding_targets_.assign(targets.begin(), targets.end());
  freestanding_inputs_ = inputs_of(outputs);
}

std::string Project::name() const {
  constexpr std::string_view kEntry = "\nCMAKE_PROJECT_NAME:STATIC=";
  const std::string cache = read_file(build_ / "CMakeCache.txt");
  const size_t start = cache.find(kEntry) + kEntry.size();
  std::string name = cache.substr(start, cache.find('\n', start) - start);
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 ? "_" + name : name;
}

std::vector<Unit> Project::units() const {
  std::map<fs::path, std::string> obstacles;
  for (const std::string& input : generator_inputs())
    obstacles[(build_ / input).lexically_normal()] = "it is part of a program that the build runs";
  for (const std::string& input : freestanding_inputs_)
    obstacles[(build_ / input).lexically_normal()] = "it is built without the C library";
  std::vector<Unit> units;
  std::set<std::string> seen;
  for (const Json& entry : parse_any_bytes(read_file(build_ / "compile_commands.json"))) {
    Unit unit{text_in(entry, "file"), text_in(entry, "directory"), without_output(text_in(entry, "command"))};
    unit.obstacle = obstacles[unit.file.lexically_normal()];
    if (is_c_or_cxx(unit.file) && seen.insert(unit.command).second) units.push_back(std::move(unit));
  }
  std::ranges::stable_sort(units, {}, &Unit::file);
  return units;
}

bool Project::generate_files() const {
  std::vector<std::string> arguments = generated_files();
  if (arguments.empty()) return false;
  note("running the project's generators, since some sources need their output");
  arguments.insert(arguments.begin(), {"ninja", "-C", build_, "-k", "0"});
  // What is still missing afterwards shows as a file that cannot be parsed.
  run_process({.arguments = arguments, .output_file = "/dev/null", .errors_to_output = true});
  return true;
}

std::vector<std::string> Project::ask_ninja(std::vector<std::string> question) const {
  question.insert(question.begin(), {"ninja", "-C", build_, "-t"});
  std::vector<std::string> lines;
  const Exit exit = run_process(
      {.arguments = question, .on_line = [&](std::string_view line) { lines.emplace_back(line); }});
  if (!exit.ok()) fail("ninja -t {} {}", question[4], exit.describe());
  return lines;
}

std::vector<std::string> Project::inputs_of(const std::vector<std::string>& targets) const {
  if (targets.empty()) return {};
  constexpr std::string_view kLabel = "\" [label=\"";
  std::vector<std::string> question = targets;
  question.insert(question.begin(), "graph");
  std::vector<std::string> inputs;
  for (const std::string& line : ask_ninja(question)) {
    const size_t start = line.find(kLabel) + kLabel.size();
    if (start >= kLabel.size() && line.ends_with("\"]"))
      inputs.push_back(line.substr(start, line.size() - 2 - start));
  }
  return inputs;
}

// The outputs of custom commands that the default build needs.
std::vector<std::string> Project::generated_files() const {
  const std::vector<std::string> inputs = inputs_of({"all"});
  const std::set<std::string> needed(inputs.begin(), inputs.end());
  std::vector<std::string> files = ask_ninja({"targets", "rule", "CUSTOM_COMMAND"});
  std::erase_if(files, [&](const std::string& file) { return !needed.contains(file); });
  return files;
}

// The inputs of the project's own programs that a custom command depends on.
std::vector<std::string> Project::generator_inputs() const {
  std::vector<std::string> question = generated_files();
  if (question.empty()) return {};
  std::set<std::string> programs;
  for (const std::string& line : ask_ninja({"targets", "all"})) {
    if (line.find("_EXECUTABLE_LINKER_") != std::string::npos)
      programs.insert(line.substr(0, line.rfind(": ")));
  }
  question.insert(question.begin(), "query");
  std::vector<std::string> generators;
  bool among_inputs = false;
  for (const std::string& line : ask_ninja(question)) {
    if (!line.starts_with("    ")) among_inputs = line.starts_with("  input:");
    const std::string input = line.substr(std::min(line.find_first_not_of(" |"), line.size()));
    if (among_inputs && programs.contains(input)) generators.push_back(input);
  }
  return inputs_of(generators);
}

}  // namespace tools::annotate
