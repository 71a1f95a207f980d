#include "runner/emulation.hpp"

#include <algorithm>

#include "package/toolchains.hpp"
#include "support/cache_entries.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/process.hpp"
#include "support/report.hpp"
#include "support/sha256.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

// The offset of e_machine in the ELF header.
constexpr size_t kMachineOffset = 18;

std::string machine_of(const fs::path& file) {
  std::error_code missing;
  if (!fs::is_regular_file(file, missing)) return {};
  const MappedFile mapped(file);
  if (mapped.bytes().starts_with("MZ")) return "Windows";
  if (mapped.bytes().starts_with(std::string_view("\0asm", 4))) return "WebAssembly";
  const bool is_elf = mapped.bytes().starts_with("\177ELF") && mapped.bytes().size() > kMachineOffset;
  return std::string(is_elf ? mapped.bytes().substr(kMachineOffset, 2) : "");
}

// Wine gets a folder of its own in the cache, unless the user has named one. Setting that up takes a while.
std::vector<std::string> quiet_wine(const std::vector<std::string>& wine) {
  std::vector<std::string> command = {"env", "WINEDEBUG=-all",
                                      "WINEDLLOVERRIDES=mscoree,mshtml,winedbg.exe=", "LC_ALL=C.UTF-8"};
  const bool has_own = !environment_variable("WINEPREFIX").empty();
  const fs::path folder = layout::cache() / "wine";
  if (!has_own) command.push_back("WINEPREFIX=" + folder.string());
  command.insert(command.end(), wine.begin(), wine.end());
  if (has_own) return command;
  const FileLock lock(folder.string() + ".lock");
  if (fs::exists(folder / "ready")) return command;
  note("setting up wine in {}", folder.string());
  Process boot{.arguments = command, .output_file = "/dev/null", .errors_to_output = true};
  boot.arguments.emplace_back("wineboot");
  if (const Exit exit = run_process(boot); !exit.ok())
    fail("wine cannot start: wineboot {}", exit.describe());
  write_file(folder / "ready", "");
  return command;
}

std::vector<std::string> required_emulator(const Package& package) {
  std::vector<std::string> emulator = find_emulator(package);
  if (emulator.empty()) {
    fail(
        "{} is for {}, and was not built with a toolchain file whose CMAKE_CROSSCOMPILING_EMULATOR is "
        "installed",
        package.root.string(), printable(package.manifest.value().target));
  }
  return fs::path(emulator[0]).filename().string().starts_with("wine") ? quiet_wine(emulator) : emulator;
}

// A Windows program's files are opened by wine's server, of which each prefix has one. With a prefix of its
// own, the command starts a new server, so that the tracer follows that too.
void use_own_wine_server(std::vector<std::string>& wine, Process& process, const fs::path& scratch) {
  const std::string named = environment_variable("WINEPREFIX");
  const fs::path shared = named.empty() ? layout::cache() / "wine" : fs::absolute(named);
  const fs::path own = scratch / "wine";
  create_folder(own);
  for (const char* folder : {"drive_c", "dosdevices"}) fs::create_symlink(shared / folder, own / folder);
  for (const char* file : {"system.reg", "user.reg", "userdef.reg", ".update-timestamp"}) {
    if (fs::exists(shared / file)) fs::copy_file(shared / file, own / file);
  }
  std::erase(wine, "WINEPREFIX=" + shared.string());
  process.environment["WINEPREFIX"] = own;
  process.environment["TMPDIR"] = process.environment["XDG_RUNTIME_DIR"] = scratch;
}

void write_launcher(const fs::path& file, const std::vector<std::string>& words) {
  std::string script = "#!/bin/sh\nexec";
  for (const std::string& word : words) script += " '" + replace_all(word, "'", R"('\'')") + "'";
  write_file_atomically(file, script + " \"$@\"\n");
  fs::permissions(file, fs::perms::owner_exec, fs::perm_options::add);
}

}  // namespace

std::vector<std::string> find_emulator(const Package& package) {
  const Manifest& manifest = package.manifest.value();
  if (manifest.toolchain.empty()) return {};
  if (!has_trusted_toolchain(manifest)) {
    fail(
        "{} is for {}, and its manifest names a toolchain file that you have not used here, which could run "
        "any program. Give cc-verify your own with --toolchain, or a full build from it with --reference",
        package.root.string(), printable(manifest.target));
  }
  static std::map<std::string, std::vector<std::string>> known;
  if (!known.contains(manifest.toolchain)) known[manifest.toolchain] = emulator_of(toolchain_file(manifest));
  std::vector<std::string> emulator = known.at(manifest.toolchain);
  if (emulator.empty() || find_program(emulator[0]).empty()) return {};
  emulator[0] = find_program(emulator[0]);
  return emulator;
}

void cross_compile(const Manifest& manifest, const std::string& what, const fs::path& source,
                   const fs::path& binary_dir) {
  const fs::path log = binary_dir / "log";
  const std::vector<std::vector<std::string>> steps = {
      {"cmake", "-S", source, "-B", binary_dir, "--toolchain", toolchain_file(manifest)},
      {"cmake", "--build", binary_dir}};
  for (const std::vector<std::string>& step : steps) {
    if (run_process({.arguments = step, .output_file = log, .errors_to_output = true}).ok()) continue;
    fail("cannot build {} for {}:\n{}", what, printable(manifest.target), last_lines(read_file(log), 20));
  }
}

std::vector<std::string> runner_command(const Package& package) {
  if (!package.manifest || package.runs_here()) return {layout::helper("cc-runner")};
  const Manifest& manifest = *package.manifest;
  std::vector<std::string> command = required_emulator(package);
  const Target::System system = package.target().system();
  if (system == Target::System::kWeb) {
    command.push_back(layout::sources() / "tools/lib/runner/web_runner.mjs");
    return command;
  }
  static const std::string kVersion = sha256_of_file(layout::helper("cc-runner"));
  const fs::path folder =
      held(layout::cache() / "runners" / sha256(kVersion + manifest.toolchain).substr(0, 16));
  const fs::path name = system == Target::System::kWindows ? "cc-runner.exe" : "cc-runner";
  const FileLock lock(folder.string() + ".lock");
  if (!fs::exists(folder / name)) {
    note("building a runner for {}", printable(manifest.target));
    const TemporaryFolder scratch(folder.parent_path());
    cross_compile(manifest, "a runner", layout::sources() / "tools/lib/runner/cross", scratch.path());
    create_folder(folder);
    fs::rename(scratch.path() / name, folder / name);
  }
  command.push_back(folder / name);
  return command;
}

bool is_for_target(const fs::path& file, const Package& package) {
  const std::string machine = machine_of(file);
  return !machine.empty() && std::ranges::any_of(package.binaries, [&](const Binary& binary) {
    return machine_of(package.root / binary.path) == machine;
  });
}

void emulate(const Package& package, Process& process, const fs::path& scratch) {
  std::vector<std::string> emulator = required_emulator(package);
  // The emulator and the shell would try to load these too.
  process.environment.erase("LD_PRELOAD");
  process.environment.erase("LD_AUDIT");
  if (package.target().system() == Target::System::kWindows) {
    process.environment["WINEPATH"] = package.root / "bin";
    use_own_wine_server(emulator, process, scratch);
  }
  const fs::path launchers = scratch / "launchers";
  if (fs::is_directory(package.root / "bin")) {
    for (const fs::directory_entry& program : fs::directory_iterator(package.root / "bin")) {
      if (!is_for_target(program, package)) continue;
      std::vector<std::string> words = emulator;
      words.push_back(program.path());
      write_launcher(launchers / program.path().filename(), words);
    }
    process.environment["PATH"] = launchers.string() + ":" + process.environment["PATH"];
  }
  std::string& program = process.arguments.at(0);
  if (fs::path(program).has_parent_path() || !fs::exists(launchers / program)) {
    if (const fs::path file = find_program(program); is_for_target(file, package)) {
      program = file;
      process.arguments.insert(process.arguments.begin(), emulator.begin(), emulator.end());
    }
  }
}

}  // namespace tools
