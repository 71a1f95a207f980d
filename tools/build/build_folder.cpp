#include "build/build_folder.hpp"

#include <sched.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "package/package.hpp"
#include "support/command_line.hpp"
#include "support/error.hpp"
#include "support/layout.hpp"
#include "support/report.hpp"
#include "support/sha256.hpp"
#include "support/text.hpp"

namespace tools::build {
namespace {

std::string generator() {
  const bool wants_make = environment_variable("CMAKE_GENERATOR") == "Unix Makefiles";
  return wants_make || find_program("ninja").empty() ? "Unix Makefiles" : "Ninja";
}

std::string job_count() {
  if (std::string given = environment_variable("CMAKE_BUILD_PARALLEL_LEVEL"); !given.empty()) return given;
  cpu_set_t cpus;
  return std::to_string(sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1);
}

// The name covers all that CMake would not notice, or not forget, in a folder it has configured.
fs::path folder_for(const Recipe& recipe) {
  std::vector<std::string> key = {
      tools_version(), layout::prefix(), generator(),     std::to_string(static_cast<int>(recipe.gating)),
      recipe.source,   recipe.isa,       recipe.toolchain};
  if (!recipe.toolchain.empty()) key.push_back(read_file(recipe.toolchain));
  for (const auto& [name, value] : recipe.definitions) key.insert(key.end(), {name, value});
  for (const auto& [name, value] : recipe.environment)
    key.insert(key.end(), {name, value, find_program(value)});
  const std::string digest = sha256(join(key, "\n")).substr(0, 12);
  return layout::cache() / "builds" / (recipe.mode + "-" + digest);
}

std::vector<std::string> lines_of(const fs::path& file) {
  return fs::exists(file) ? split(read_file(file), '\n') : std::vector<std::string>();
}

// Passes on what cc-codegen said as our own messages.
void relay_codegen(const std::vector<std::string>& lines) {
  constexpr std::string_view kWarning = "cc-codegen: warning: ";
  constexpr std::string_view kError = "cc-codegen: error: ";
  for (const std::string& line : lines) {
    if (line.starts_with(kWarning)) warn("{}", line.substr(kWarning.size()));
    if (line.starts_with(kError)) throw Error(line.substr(kError.size()));
  }
}

std::vector<GatedProject> read_projects(const fs::path& file) {
  std::vector<GatedProject> projects;
  for (const std::string& line : lines_of(file)) {
    if (line.starts_with("project=")) projects.emplace_back();
    const size_t equals = line.find('=');
    if (equals != std::string::npos && !projects.empty())
      projects.back()[line.substr(0, equals)] = line.substr(equals + 1);
  }
  return projects;
}

// One "VERSION PATH" line for each file that objects are made from or by.
std::string input_versions(const std::vector<GatedProject>& projects) {
  std::string versions;
  for (const GatedProject& project : projects) {
    versions += read_file(fs::path(project.at("generated")) / "sources.txt");
    for (const fs::path compiler : {project.at("c_compiler"), project.at("cxx_compiler")}) {
      if (!fs::exists(compiler)) continue;
      versions += fmt::format("compiler:{} {}\n", fs::last_write_time(compiler).time_since_epoch().count(),
                              compiler.string());
    }
  }
  const fs::path stubs = fs::canonical(layout::sources() / "itt_stubs");
  for (const fs::path& file : files_under(stubs)) {
    versions += fmt::format("{} {}\n", sha256_of_file(stubs / file), (stubs / file).string());
  }
  return versions;
}

}  // namespace

BuildFolder::BuildFolder(const Recipe& recipe)
    : recipe_(recipe),
      root_(folder_for(recipe)),
      binary_dir_(root_ / "build"),
      driver_dir_(root_ / "driver"),
      lock_(root_),
      log_(root_ / "build.log"),
      environment_(recipe.environment) {
  // A make that runs us has no say in our build. With a base folder, ccache serves other build folders too.
  environment_.insert({{"MAKEFLAGS", ""},
                       {"NINJA_STATUS", "[%f/%t] "},
                       {"CMAKE_INSTALL_MODE", "COPY"},
                       {"CMAKE_TOOLCHAIN_FILE", ""},
                       {"CCACHE_BASEDIR", binary_dir_}});
  std::error_code lost_race;
  fs::remove(root_.parent_path() / "latest", lost_race);
  fs::create_directory_symlink(root_.filename(), root_.parent_path() / "latest", lost_race);
}

Built BuildFolder::build(const std::vector<fs::path>& stats_files) {
  // Until this file is there, the first configuration may have failed or been killed halfway.
  const fs::path versions = root_ / "versions.txt";
  if (!fs::exists(versions)) fs::remove_all(binary_dir_);
  Built built;
  built.projects = configure(stats_files);
  if (objects_are_stale(built.projects)) {
    fs::remove(versions);
    fs::remove_all(binary_dir_);
    built.projects = configure(stats_files);
  }
  relay_codegen(lines_of(driver_dir_ / "messages.txt"));
  built.isa = instruction_sets();
  write_file_atomically(versions, input_versions(built.projects));
  compile();
  built.package = install(built.projects.front().at("objcopy"));
  built.binary_dir = binary_dir_;
  return built;
}

std::vector<GatedProject> BuildFolder::configure(const std::vector<fs::path>& stats_files) {
  fs::remove_all(driver_dir_);
  std::string stats_list;
  for (const fs::path& file : stats_files) stats_list += fs::absolute(file).string() + '\n';
  write_file_atomically(driver_dir_ / "stats.txt", stats_list);

  std::map<std::string, std::string> definitions = recipe_.definitions;
  definitions.insert(
      {{"SELECTIVE_BUILD", recipe_.mode},
       {"CMAKE_BUILD_TYPE", "Release"},
       {"CMAKE_INSTALL_PREFIX", "/usr/local"},
       {"CMAKE_INSTALL_LIBDIR:PATH", "lib"},
       {"CMAKE_BUILD_RPATH_USE_ORIGIN", "ON"},  // or the folder's name changes a program's size
       {"WhittleTools_DIR", layout::prefix() / "lib/cmake/WhittleTools"},
       {"CC_IMPL_CODEGEN", layout::command("cc-codegen")},
       {"CC_IMPL_DRIVER", driver_dir_}});
  if (recipe_.gating != Gating::kByHand) {
    definitions["CMAKE_PROJECT_INCLUDE"] =
        fs::canonical(layout::sources() / "cmake_modules/impl/Annotated.cmake");
    if (recipe_.mode == "on") definitions["CC_IMPL_CUTS"] = cuts_header();
  }
  if (!recipe_.isa.empty()) definitions["WHITTLE_ISA"] = recipe_.isa;
  if (!recipe_.toolchain.empty()) definitions["CMAKE_TOOLCHAIN_FILE"] = recipe_.toolchain;
  for (const char* launcher : {"CMAKE_C_COMPILER_LAUNCHER", "CMAKE_CXX_COMPILER_LAUNCHER"}) {
    const std::string given = environment_variable(launcher);
    definitions.try_emplace(launcher, given.empty() ? find_program("ccache").string() : given);
  }
  std::vector<std::string> arguments = {"cmake", "-S", recipe_.source, "-B", binary_dir_, "-G", generator()};
  for (const auto& [name, value] : definitions) arguments.push_back(fmt::format("-D{}={}", name, value));

  const bool first = !fs::exists(binary_dir_);
  const StepResult result = log_.run(arguments, environment_);
  if (!result.exit.ok()) relay_codegen(lines_of(driver_dir_ / "messages.txt"));
  log_.check(result, "configuring");
  // CMake lists unused variables one a line; only a first run reads all that matter.
  for (const auto& [name, value] : manifest_options(recipe_)) {
    if (first && std::ranges::count(result.lines, "    " + name) != 0)
      warn("the project does not use -D{}", name);
  }
  std::vector<GatedProject> projects = read_projects(driver_dir_ / "projects.txt");
  if (projects.empty())
    fail("{} has no gates: its CMake files never call cc_selective_build()", recipe_.source.string());
  return projects;
}

std::vector<std::string> BuildFolder::instruction_sets() const {
  const fs::path file = binary_dir_ / "whittle-build.json";
  if (fs::exists(file)) return Json::parse(read_file(file)).value("isa", std::vector<std::string>());
  if (!recipe_.isa.empty())
    fail("{} has no choice of instruction sets, so --isa does not apply", recipe_.source.string());
  return {};
}

// Make and Ninja go by times, so they miss a new compiler, and a source replaced by one with an older date,
// as when an archive is unpacked or Whittle is upgraded.
bool BuildFolder::objects_are_stale(const std::vector<GatedProject>& projects) const {
  const fs::path versions = root_ / "versions.txt";
  if (!fs::exists(versions)) return false;
  const std::vector<std::string> lines = lines_of(versions);
  const std::set<std::string> known(lines.begin(), lines.end());
  const auto last_build = fs::last_write_time(versions);
  return std::ranges::any_of(split(input_versions(projects), '\n'), [&](const std::string& line) {
    if (line.empty() || known.contains(line)) return false;
    return line.starts_with("compiler:") ||
           fs::last_write_time(line.substr(line.find(' ') + 1)) <= last_build;
  });
}

void BuildFolder::compile() {
  const StepResult result =
      log_.run({"cmake", "--build", binary_dir_, "--parallel", job_count()}, environment_);
  fs::last_write_time(root_ / "versions.txt", fs::file_time_type::clock::now());
  relay_codegen(result.lines);
  log_.check(result, "compiling");
}

// With DESTDIR, even a rule with an absolute destination stays in our folder, and no file records its name.
fs::path BuildFolder::install(const std::string& objcopy) {
  const fs::path stage = root_ / "stage";
  fs::path package = root_ / "package";
  fs::remove_all(stage);
  fs::remove_all(package);
  Environment environment = environment_;
  environment["DESTDIR"] = stage;
  log_.check(log_.run({"cmake", "--install", binary_dir_, "--strip"}, environment), "installing");
  if (!fs::exists(stage) && recipe_.gating != Gating::kByHand) {
    log_.check(
        log_.run({"cmake", "--install", binary_dir_, "--strip", "--component", "cc_targets"}, environment),
        "installing");
  }

  const auto prefix = recipe_.definitions.find("CMAKE_INSTALL_PREFIX");
  const fs::path installed =
      stage / fs::path(prefix == recipe_.definitions.end() ? "/usr/local" : prefix->second).relative_path();
  if (!fs::is_directory(installed)) {
    fail("{} installs nothing: add install() rules for its targets", recipe_.source.string());
  }
  fs::rename(installed, package);
  // CMake strips no archive, and these hold line tables that the project did not ask for.
  for (const Binary& binary : find_binaries(package)) {
    if (binary.kind != BinaryKind::kStaticLibrary || recipe_.gating == Gating::kByHand ||
        !fs::exists(objcopy))
      continue;
    log_.check(log_.run({objcopy, "--strip-debug", "-D", package / binary.path}, environment), "stripping");
  }
  if (fs::exists(stage)) {
    for (const fs::path& file : files_under(stage))
      warn("/{} is outside the install prefix, and is left out", file.string());
  }
  return package;
}

}  // namespace tools::build
