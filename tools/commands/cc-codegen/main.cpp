// cc-codegen uses the standard library alone, so that any host compiler can build it while CMake configures.
#include <getopt.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <sstream>

#include "codegen/gate_records.hpp"
#include "codegen/headers.hpp"
#include "codegen/selection.hpp"
#include "stats/reader.hpp"
#include "stats/writer.hpp"

namespace tools::codegen {
namespace {

namespace fs = std::filesystem;

constexpr const char* kHelp =
    R"(Turns stats into the headers of a selective build. cc_selective_build() runs it for you.

Usage: cc-codegen --project NAME --sources HASH --domains A,B -o FOLDER [STATS...]

  STATS                 Stats files, folders, globs or manifests
  --stats-from FILE     More of them, one a line
  --project NAME        The project's name, as in its stats
  --sources HASH        The hash of its sources now
  --domains A,B         Its gate domains; each gets FOLDER/cc_gates/DOMAIN.h
  -o, --output FOLDER   Where to write
  --check-objects FILE  Instead, warn of gates in FOLDER's stats that the listed object files lack
  --json                Print a report as JSON
  -h, --help            Print this help
  --version             Print the version

Example:
  cc-codegen --project codecs --sources 1f2e3d4c5b6a7988 --domains codec -o generated 'run.pid*.csv'
)";

constexpr const char* kKeptFile = "kept.csv";
constexpr const char* kExpectedFile = "expected.csv";

struct Options {
  Project project;
  std::vector<fs::path> inputs;
  fs::path output;
  fs::path objects;
  bool json = false;
  bool help = false;
  bool version = false;
};

void warn(const std::string& message) { std::fprintf(stderr, "cc-codegen: warning: %s\n", message.c_str()); }

std::string read_bytes(const fs::path& file) {
  const std::ifstream stream(file, std::ios::binary);
  if (!stream) throw stats::Error("cannot read " + file.string() + ": " + std::strerror(errno));
  std::ostringstream bytes;
  bytes << stream.rdbuf();
  return bytes.str();
}

// Leaves an unchanged file alone, so that nothing is recompiled.
bool write_if_changed(const fs::path& file, const std::string& text) {
  if (fs::exists(file) && read_bytes(file) == text) return false;
  fs::create_directories(file.parent_path());
  const std::string temporary = file.string() + ".tmp";
  std::ofstream stream(temporary, std::ios::binary);
  stream << text;
  stream.close();
  if (!stream) throw stats::Error("cannot write " + file.string() + ": " + std::strerror(errno));
  fs::rename(temporary, file);
  return true;
}

std::vector<std::string> non_empty_parts(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) {
    if (!part.empty()) parts.push_back(part);
  }
  return parts;
}

// A domain's name becomes part of a file's name and of a macro's.
std::string checked_domain(const std::string& domain) {
  if (!std::ranges::all_of(domain, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; })) {
    throw stats::Error("the domain " + stats::excerpt(domain) + " is not an identifier");
  }
  return domain;
}

std::string json_string(std::string_view text) {
  std::string json = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') json += '\\';
    json += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
  }
  return json + '"';
}

std::string json_list(const std::set<std::string>& texts) {
  std::string json;
  for (const std::string& text : texts) json += (json.empty() ? "" : ", ") + json_string(text);
  return '[' + json + ']';
}

void parse_options(int argc, char** argv, Options& options) {
  static const option kOptions[] = {
      {"project", required_argument, nullptr, 'p'}, {"sources", required_argument, nullptr, 's'},
      {"domains", required_argument, nullptr, 'd'}, {"stats-from", required_argument, nullptr, 'f'},
      {"output", required_argument, nullptr, 'o'},  {"check-objects", required_argument, nullptr, 'c'},
      {"json", no_argument, nullptr, 'j'},          {"help", no_argument, nullptr, 'h'},
      {"version", no_argument, nullptr, 'v'},       {}};
  for (int code = 0; (code = getopt_long(argc, argv, "o:h", kOptions, nullptr)) != -1;) {
    switch (code) {
      case 'p': options.project.source.project = optarg; break;
      case 's': options.project.source.hash = optarg; break;
      case 'o': options.output = optarg; break;
      case 'c': options.objects = optarg; break;
      case 'j': options.json = true; break;
      case 'h': options.help = true; break;
      case 'v': options.version = true; break;
      case 'd':
        for (const auto& domain : non_empty_parts(optarg, ','))
          options.project.domains.insert(checked_domain(domain));
        break;
      case 'f':
        for (const auto& input : non_empty_parts(read_bytes(optarg), '\n'))
          options.inputs.emplace_back(input);
        break;
      default: throw stats::Error("bad usage; see --help");
    }
  }
  options.inputs.insert(options.inputs.end(), argv + optind, argv + argc);
}

// Returns the members of the JSON report, as does check_objects.
std::string generate(const Options& options) {
  if (options.project.source.project.empty()) throw stats::Error("--project is required; see --help");
  const Selection selection = select_gates(options.project, options.inputs, warn);
  std::set<std::string> rewritten;
  for (const std::string& domain : options.project.domains) {
    const fs::path header = options.output / "cc_gates" / (domain + ".h");
    if (write_if_changed(header, header_text(domain, selection.kept))) rewritten.insert(domain);
  }
  write_if_changed(options.output / kKeptFile, stats::csv_text(selection.kept));
  write_if_changed(options.output / kExpectedFile, stats::csv_text(selection.expected));

  std::set<std::string> kept_domains;
  for (const auto& entry : selection.kept.gates) kept_domains.insert(entry.first.domain);
  return "\"gates\": " + std::to_string(selection.kept.gates.size()) +
         ", \"kept_domains\": " + json_list(kept_domains) +
         ", \"rewritten_domains\": " + json_list(rewritten);
}

std::string check_objects(const Options& options) {
  std::set<stats::Gate> existing;
  for (const std::string& object : non_empty_parts(read_bytes(options.objects), '\n')) {
    // A target that is excluded from `all` may not have been built.
    if (fs::exists(object)) existing.merge(gates_in_object(read_bytes(object)));
  }
  std::set<std::string> unknown;
  for (const auto& [gate, timing] : stats::read_file(options.output / kExpectedFile, warn).gates) {
    // Objects with no gate records at all were built for link-time optimization, which hides them.
    if (!existing.empty() && !existing.contains(gate)) unknown.insert(gate.domain + ' ' + gate.name);
  }
  std::string names;
  for (const std::string& gate : unknown) names += (names.empty() ? "" : ", ") + stats::excerpt(gate);
  if (!unknown.empty()) {
    warn("the stats name gates that this build lacks: " + names + ". If they were renamed, collect again");
  }
  return "\"unknown_gates\": " + json_list(unknown);
}

void run(const Options& options) {
  if (options.help) {
    std::fputs(kHelp, stdout);
  } else if (options.version) {
    std::puts("cc-codegen " WHITTLE_VERSION);
  } else if (options.output.empty()) {
    throw stats::Error("--output is required; see --help");
  } else {
    const std::string report = options.objects.empty() ? generate(options) : check_objects(options);
    if (options.json) std::printf("{\"ok\": true, %s}\n", report.c_str());
  }
}

}  // namespace
}  // namespace tools::codegen

int main(int argc, char** argv) {
  tools::codegen::Options options;
  try {
    parse_options(argc, argv, options);
    run(options);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "cc-codegen: error: %s\n", error.what());
    if (options.json)
      std::printf("{\"ok\": false, \"error\": %s}\n", tools::codegen::json_string(error.what()).c_str());
    return 2;
  }
}
