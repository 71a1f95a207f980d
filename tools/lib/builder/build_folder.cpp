#include "builder/build_folder.hpp"

#include <sched.h>
#include <sys/stat.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <span>

#include "binary/ordered_objects.hpp"
#include "builder/compiler_cache.hpp"
#include "builder/object_inputs.hpp"
#include "package/environment.hpp"
#include "package/package.hpp"
#include "sources/copy.hpp"
#include "support/cache_entries.hpp"
#include "support/error.hpp"
#include "support/layout.hpp"
#include "support/report.hpp"
#include "support/sha256.hpp"
#include "support/text.hpp"

namespace tools::build {
namespace {

std::string job_count() {
  if (std::string given = environment_variable("CMAKE_BUILD_PARALLEL_LEVEL"); !given.empty()) return given;
  cpu_set_t cpus;
  return std::to_string(sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1);
}

// A user's project has one folder for all modes, so that a package and its full build see the same paths. The
// runtime's binaries contain no paths, so it gets a folder for each recipe, and those can be built side by
// side.
fs::path folder_for(const Recipe& recipe) {
  std::vector<std::string> key = {sources::origin_of(recipe.source)};
  const bool by_recipe = recipe.kind->is_runtime();
  if (by_recipe) {
    key.insert(key.end(), {recipe.isa, recipe.toolchain});
    for (const auto& [name, value] : recipe.definitions) key.insert(key.end(), {name, value});
    for (const auto& [name, value] : recipe.environment) key.insert(key.end(), {name, value});
  }
  const std::string digest = sha256(join(key, "\n")).substr(0, 12);
  return held(layout::cache() / "builds" / ((by_recipe ? recipe.mode : "project") + "-" + digest));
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

// A digest that changes when the compilers do, when PATH leads to other compilers of the same names, or when
// an entry appears in /usr/local/include, which is searched before the system's headers.
std::string compilers_of(const GatedProject& project) {
  std::string digests;
  for (const fs::path compiler : {project.at("c_compiler"), project.at("cxx_compiler")}) {
    digests += compiler_digest(compiler);
    const fs::path on_path = find_program(compiler.filename());
    if (!on_path.empty()) digests += sha256_of_file(on_path);
  }
  std::set<std::string> local;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator("/usr/local/include", absent))
    local.insert(entry.path());
  return sha256(digests + join({local.begin(), local.end()}, "\n"));
}

std::map<std::string, std::string> with_release(std::map<std::string, std::string> definitions) {
  definitions.try_emplace("CMAKE_BUILD_TYPE", "Release");
  return definitions;
}

// Sets the umask to 022 while in scope. Archives keep the modes of a package's folders, and those must not
// depend on who built it.
class UsualUmask {
 public:
  UsualUmask() = default;
  UsualUmask(const UsualUmask&) = delete;
  UsualUmask& operator=(const UsualUmask&) = delete;
  ~UsualUmask() { umask(before_); }

 private:
  mode_t before_ = umask(S_IWGRP | S_IWOTH);
};

// Moves what the project installed outside its prefix into the package. `prefix` has already been moved out
// of `stage`, so those are the files that remain there.
void keep_outside_files(const fs::path& stage, const fs::path& prefix, const fs::path& package) {
  for (fs::path folder = prefix.parent_path();
       sources::is_within(folder, stage) && fs::exists(folder) && fs::is_empty(folder);
       folder = folder.parent_path()) {
    fs::remove(folder);
  }
  if (fs::exists(stage)) fs::rename(stage, package / kOutsidePrefix);
}

}  // namespace

BuildFolder::BuildFolder(const Recipe& recipe)
    : recipe_(recipe),
      root_(folder_for(recipe)),
      binary_dir_(root_ / "build"),
      driver_dir_(root_ / "driver"),
      lock_(root_),
      log_(root_ / (recipe.mode + "-build.log")),
      environment_(recipe.environment) {
  // Ignore the settings of any make that started this process. The toolchain file and the build type come
  // from the recipe, not from the environment.
  environment_.insert({{"MAKEFLAGS", ""},
                       {"NINJA_STATUS", "[%f/%t] "},
                       {"CMAKE_INSTALL_MODE", "COPY"},
                       {"CMAKE_TOOLCHAIN_FILE", ""},
                       {"CMAKE_BUILD_TYPE", ""}});
  environment_.merge(ccache_settings(recipe, binary_dir_));
  std::error_code lost_race;
  fs::remove(root_.parent_path() / "latest", lost_race);
  fs::create_directory_symlink(root_.filename(), root_.parent_path() / "latest", lost_race);
}

Built BuildFolder::build(const Kept& kept) {
  // This file holds the compilers' digest and then the lines of object_inputs(). It exists only while the
  // folder holds a finished build.
  const fs::path record = root_ / "object-inputs.txt";
  const bool keeps_objects = reads_only_system_files(recipe_) && generator() == "Ninja";
  const std::vector<std::string> recorded = keeps_objects ? lines_of(record) : std::vector<std::string>();
  fs::remove(record);

  Built built;
  std::string compilers;
  if (const auto earlier = read_projects(driver_dir_ / "projects.txt"); !recorded.empty() && !earlier.empty())
    compilers = compilers_of(earlier.front());
  bool reuses = !compilers.empty() && recorded.front() == compilers;
  if (reuses) {
    built = configure(kept, with_release(definitions()));
    reuses = std::ranges::includes(std::span(recorded).subspan(1), object_inputs(binary_dir_));
  }
  if (reuses) {
    fs::remove_all(binary_dir_ / "lib");  // so that the linker reads its own inputs again
  } else {
    built = configure_afresh(kept);
    compilers = compilers_of(built.projects.front());
  }
  relay_codegen(lines_of(driver_dir_ / "messages.txt"));
  read_runtime_facts(built);
  if (recipe_.mode != "off" && !recipe_.kind->calls_selective_build())
    gate_fetched_sources(recipe_.source, binary_dir_);
  compile(compilers);
  if (keeps_objects) write_file_atomically(record, compilers + '\n' + join(object_inputs(binary_dir_), "\n"));
  built.package = install();
  if (kept.cuts) make_provable_cuts(*kept.cuts, built);
  if (!recipe_.kind->calls_selective_build()) strip_archives(built);
  built.binary_dir = binary_dir_;
  return built;
}

Built BuildFolder::configure_afresh(const Kept& kept) {
  // Release is the default only where neither the user nor the project has one.
  if (!recipe_.definitions.contains("CMAKE_BUILD_TYPE") && !recipe_.kind->is_runtime() &&
      (has_own_toolchain(recipe_) || may_choose_build_type(recipe_.source))) {
    fs::remove_all(binary_dir_);
    Built built = configure(kept, definitions());
    if (!built.projects.front().at("build_type").empty()) return built;
  }
  fs::remove_all(binary_dir_);
  return configure(kept, with_release(definitions()));
}

std::map<std::string, std::string> BuildFolder::definitions() const {
  std::map<std::string, std::string> definitions = recipe_.definitions;
  definitions.erase(kCmakeDirOption);
  definitions.insert(
      {{"SELECTIVE_BUILD", recipe_.mode},
       {"CMAKE_INSTALL_PREFIX", "/usr/local"},
       {"CMAKE_INSTALL_LIBDIR", "lib"},
       {"CMAKE_BUILD_RPATH_USE_ORIGIN", "ON"},  // or the folder's name changes a program's size
       {"WhittleTools_DIR", layout::prefix() / "lib/cmake/WhittleTools"},
       {"CC_IMPL_CODEGEN", layout::command("cc-codegen")},
       {"CC_IMPL_DRIVER", driver_dir_}});
  recipe_.kind->add_definitions(recipe_, driver_dir_ / "cuts.h", definitions);
  if (!recipe_.isa.empty()) definitions["WHITTLE_ISA"] = recipe_.isa;
  if (!recipe_.toolchain.empty()) definitions["CMAKE_TOOLCHAIN_FILE"] = recipe_.toolchain;
  for (const char* launcher : {"CMAKE_C_COMPILER_LAUNCHER", "CMAKE_CXX_COMPILER_LAUNCHER"}) {
    const std::string given = environment_variable(launcher);
    definitions.try_emplace(launcher, given.empty() ? find_program("ccache").string() : given);
  }
  return definitions;
}

Built BuildFolder::configure(const Kept& kept, const std::map<std::string, std::string>& definitions) {
  fs::remove_all(driver_dir_);
  create_folder(driver_dir_);
  std::string stats_list;
  for (const fs::path& file : kept.stats_files) stats_list += fs::absolute(file).string() + '\n';
  write_file(driver_dir_ / "stats.txt", stats_list);
  if (kept.cuts) {
    write_file(driver_dir_ / "cuts.h", kept.cuts->header());
  } else if (recipe_.mode == "collect" && !recipe_.kind->calls_selective_build()) {
    write_file(driver_dir_ / "cuts.h", recording_header(policy::read_gate_map(recipe_.source)));
  }
  if (!recipe_.kind->is_runtime()) {
    stand_in_.emplace(recipe_.source,
                      recipe_.mode == "off" ? sources::Gates::kRemoved : sources::Gates::kAsGiven,
                      layout::cache() / "trees");
  }

  const fs::path& source = stand_in_ ? stand_in_->path() : recipe_.source;
  std::vector<std::string> arguments = {"cmake", "-S",       source / recipe_.cmake_dir, "-B", binary_dir_,
                                        "-G",    generator()};
  if (!recipe_.kind->calls_selective_build()) arguments.push_back("-DCC_IMPL_TREE=" + source.string());
  // If the folder is being reused, clear our cached options. What CMake detected about the compilers stays.
  if (fs::exists(binary_dir_)) arguments.emplace_back("-UWHITTLE_*");
  for (const auto& [name, value] : definitions) {
    // Without its type, CMake would make this relative path an absolute one.
    arguments.push_back(fmt::format("-D{}{}={}", name, name == "CMAKE_INSTALL_LIBDIR" ? ":PATH" : "", value));
  }
  const StepResult result = log_.run(arguments, environment_);
  if (!result.exit.ok()) relay_codegen(lines_of(driver_dir_ / "messages.txt"));
  log_.check(result, "configuring");

  Built built;
  // CMake lists unused variables one a line.
  for (const auto& [name, value] : manifest_options(recipe_)) {
    if (std::ranges::count(result.lines, "    " + name) != 0) built.unused_options.push_back(name);
  }
  built.projects = read_projects(driver_dir_ / "projects.txt");
  if (built.projects.empty())
    fail("{} has no gates: its CMake files never call cc_selective_build()", recipe_.source.string());
  return built;
}

void BuildFolder::read_runtime_facts(Built& built) const {
  const fs::path file = binary_dir_ / "whittle-build.json";
  if (fs::exists(file)) {
    const Json facts = Json::parse(read_file(file));
    built.isa = facts.value("isa", built.isa);
    built.isa_unused = facts.value("isa_unused", built.isa_unused);
    built.id = facts.value("id", "");
  } else if (!recipe_.isa.empty()) {
    fail("{} has no choice of instruction sets, so --isa does not apply", recipe_.source.string());
  }
}

void BuildFolder::compile(const std::string& compilers) {
  // ccache hashes only the program that it starts, which may be a driver or a script, so give it the digest
  // of the whole compiler too.
  write_file(driver_dir_ / "compilers.txt", compilers);
  Environment environment = environment_;
  environment["CCACHE_EXTRAFILES"] = prepended("CCACHE_EXTRAFILES", {driver_dir_ / "compilers.txt"});
  std::vector<std::string> arguments = {"cmake", "--build", binary_dir_, "--parallel", job_count()};
  // Links may be repeated, and their response files are needed for that.
  if (!recipe_.kind->calls_selective_build() && generator() == "Ninja")
    arguments.insert(arguments.end(), {"--", "-d", "keeprsp"});
  const StepResult result = log_.run(arguments, environment);
  relay_codegen(result.lines);
  log_.check(result, "compiling");
}

// DESTDIR keeps even a rule with an absolute destination inside the build folder, and the staging path does
// not end up in any installed file.
fs::path BuildFolder::install() {
  const fs::path stage = root_ / "stage";
  fs::path package = root_ / "package";
  fs::remove_all(stage);
  fs::remove_all(package);
  const UsualUmask usual;
  Environment environment = environment_;
  environment["DESTDIR"] = stage;
  log_.check(log_.run({"cmake", "--install", binary_dir_, "--strip"}, environment), "installing");
  if (!fs::exists(stage) && !recipe_.kind->calls_selective_build()) {
    log_.check(
        log_.run({"cmake", "--install", binary_dir_, "--strip", "--component", "cc_targets"}, environment),
        "installing");
  }

  const auto prefix = recipe_.definitions.find("CMAKE_INSTALL_PREFIX");
  const fs::path root = fs::absolute(prefix == recipe_.definitions.end() ? "/usr/local" : prefix->second);
  const fs::path installed = (stage / root.relative_path() / "").lexically_normal().parent_path();
  if (!fs::is_directory(installed)) {
    fail("{} installs nothing: add install() rules for its targets", recipe_.source.string());
  }
  fs::rename(installed, package);
  keep_outside_files(stage, installed, package);
  recipe_.kind->tidy(recipe_, package);
  return package;
}

void BuildFolder::make_provable_cuts(const Cuts& cuts, Built& built) {
  const GatedProject& project = built.projects.front();
  const Installed installed{built.package, driver_dir_ / "links", project.at("objcopy"), project.at("ar")};
  std::vector<fs::path> objects;
  for (const fs::path& folder : {binary_dir_, built.package}) {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
      const fs::path extension = entry.path().extension();
      if ((extension == ".o" || extension == ".a") && fs::is_regular_file(entry.symlink_status()))
        objects.push_back(entry);
    }
  }
  keep_link_order(objects);
  // The archives come first: they are made from links whose results are still unchanged.
  const std::vector<fs::path> archives = add_archives(installed);
  if (recipe_.users.empty()) {
    if (cuts.policy == policy::kNone) built.with_app = try_trimming(installed, cuts.reached_functions());
    return;
  }
  built.trimmed = trim(installed, recipe_.users);
  const fs::path earlier = driver_dir_ / "untrimmed";
  fs::rename(built.package, earlier);
  install();
  for (const fs::path& archive : archives) fs::rename(earlier / archive, built.package / archive);
  leave_out(built.package, built.trimmed);
}

// CMake does not strip static libraries, and these hold line tables that the project did not ask for. Code
// for link-time optimization refers to debug sections of its own, which have to stay.
void BuildFolder::strip_archives(const Built& built) {
  const std::string& objcopy = built.projects.front().at("objcopy");
  for (const Binary& binary : find_binaries(built.package)) {
    if (binary.kind != BinaryKind::kStaticLibrary || !fs::exists(objcopy)) continue;
    const fs::path file = built.package / binary.path;
    std::vector<std::string> arguments = {objcopy, "--strip-debug", "-D", file};
    const MappedFile mapped(file);
    const auto holds = [&](const char* text) { return mapped.bytes().find(text) != std::string_view::npos; };
    if (recipe_.is_for_release && !holds("__gnu_lto_slim")) {
      arguments.insert(arguments.end(), {"-R", ".gnu.lto_*", "-R", ".gnu.debuglto_*", "-R", ".llvm.lto"});
    } else if (holds(".gnu.debuglto_")) {
      arguments[1] = "--remove-section=.debug_*";
    }
    arguments.insert(arguments.end(), {"-R", std::string(kHiddenLtoSections) + '*'});
    log_.check(log_.run(arguments, environment_), "stripping");
  }
}

}  // namespace tools::build
