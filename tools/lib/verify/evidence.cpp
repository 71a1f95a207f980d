#include "verify/evidence.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "package/environment.hpp"
#include "package/stand_in.hpp"
#include "runner/emulation.hpp"
#include "support/layout.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

constexpr const char* kLog = "witness";

bool is_for_web(const Package& package) { return package.target().system() == Target::System::kWeb; }

// libz.so, libz.so.1 and libz.so.1.3 are one library.
std::string library_name(const fs::path& file) {
  if (file.extension() == ".wasm" || file.extension() == ".dll") return file.filename();
  const std::string name = file.filename().string() + ".";
  const size_t suffix = name.find(".so.");
  return suffix == std::string::npos ? "" : name.substr(0, suffix);
}

bool has_library_like(const Package& package, const fs::path& file) {
  return std::ranges::any_of(package.binaries, [&](const Binary& binary) {
    return binary.kind == BinaryKind::kSharedLibrary && library_name(binary.path) == library_name(file);
  });
}

const Binary* own_binary(const Package& package, const fs::path& file) {
  const auto found = std::ranges::find_if(package.binaries, [&](const Binary& binary) {
    std::error_code missing;
    return fs::equivalent(package.root / binary.path, file, missing);
  });
  return found == package.binaries.end() ? nullptr : &*found;
}

// Whether the file is another package's version of one of this package's programs.
bool is_other_packages_program(const Package& package, const fs::path& file) {
  return std::ranges::any_of(package.binaries, [&](const Binary& binary) {
    const std::string name = '/' + binary.path.string();
    return binary.kind == BinaryKind::kProgram && file.native().ends_with(name) &&
           fs::exists(manifest_path(file.native().substr(0, file.native().size() - name.size())));
  });
}

// Returns records in the format of witness.c. The witness cannot be loaded under an emulator, but nothing is
// preloaded there either, so any target binary that was opened counts as used. A web package's script writes
// to the witness's log itself. So does a Windows library when it lacks a gate, which is a record 'G'.
std::vector<std::string> read_records(const Package& package, const Trace& trace, const fs::path& scratch) {
  std::vector<std::string> records;
  for (const std::string& program : trace.records(TraceRecord::kStarted)) records.push_back("L" + program);
  std::ranges::copy(split(read_file(scratch / kLog), '\0'), std::back_inserter(records));
  if (package.runs_here()) {
    // A process that cleared its environment has no witness.
    for (const std::string& file : trace.records(TraceRecord::kLoaded)) records.push_back("L" + file);
    return records;
  }
  for (const std::string& file : trace.records(TraceRecord::kOpened)) {
    if (!is_for_target(file, package)) continue;
    records.push_back("L" + file);
    if (!is_for_web(package)) records.push_back("N" + file);
  }
  return records;
}

// The package's static libraries that the command read, if it also ran something that it had made itself.
std::set<fs::path> linked_archives(const Package& package, const Trace& trace) {
  const std::vector<std::string>& written = trace.records(TraceRecord::kTouched);
  const auto is_new = [&](const std::string& file) { return std::ranges::count(written, file) != 0; };
  std::set<fs::path> archives;
  if (std::ranges::none_of(trace.records(TraceRecord::kStarted), is_new) &&
      std::ranges::none_of(trace.records(TraceRecord::kLoaded), is_new))
    return archives;
  for (const std::string& file : trace.records(TraceRecord::kOpened)) {
    const Binary* own = own_binary(package, file);
    if (own != nullptr && own->kind == BinaryKind::kStaticLibrary) archives.insert(own->path);
  }
  return archives;
}

}  // namespace

void add_witness(const Package& package, Process& process, const fs::path& scratch) {
  write_file(scratch / kLog, "");
  process.environment["CC_WITNESS_LOG"] = scratch / kLog;
  if (!package.runs_here()) return;
  const fs::path witness = path_for_loader(layout::helper("libcc_witness.so"), scratch);
  std::string& auditors = process.environment["LD_AUDIT"];
  auditors = auditors.empty() ? prepended("LD_AUDIT", {witness}) : witness.string() + ":" + auditors;
  process.environment["CC_WITNESS_ROOT"] = package.root;
}

Evidence gather_evidence(const Package& package, const Trace& trace, const fs::path& scratch) {
  Evidence evidence;
  evidence.binaries = linked_archives(package, trace);
  evidence.missing_gates = trace.records(TraceRecord::kGate);
  bool used = !evidence.binaries.empty();
  const std::vector<std::string> records = read_records(package, trace, scratch);
  for (const std::string& record : std::set(records.begin(), records.end())) {
    if (record.empty()) continue;
    const fs::path subject = record.substr(1);
    if (record[0] == 'G') {
      evidence.missing_gates.push_back(subject);
    } else if (record[0] != 'L') {
      used = used || record[0] == 'S' || has_library_like(package, subject);
    } else if (const Binary* own = own_binary(package, subject)) {
      evidence.binaries.insert(own->path);
      // A stand-in is not preloaded, so someone asked for it.
      used = used || own->kind == BinaryKind::kProgram || package.stands_in();
    } else if (package.stands_in() && is_named_like_onnxruntime(subject)) {
      evidence.objection = loaded_real_one(subject);
      evidence.other_onnxruntimes.insert(subject);
    } else if (has_library_like(package, subject)) {
      evidence.objection =
          fmt::format("it loaded {}, which is not from {}", subject.string(), package.root.string());
    } else if (is_other_packages_program(package, subject)) {
      evidence.objection = fmt::format(
          "it ran {}, which is another package's. Name the program without its folder, or start its path "
          "with {{pkg}}",
          subject.string());
    }
  }
  for (const std::string& name : read_displacement(package, scratch).library_names) {
    if (!fs::exists(package.root / "lib" / name))
      evidence.remarks.push_back(
          fmt::format("it asks for {}, so ship lib/libonnxruntime.so under that name", printable(name)));
  }
  // A script that is given the module's bytes may have them from anywhere.
  if (is_for_web(package) && (!used || evidence.binaries.empty()) && !evidence.objection)
    evidence.objection = "it made no session with the package. Have it import {pkg}/js/whittle.mjs";
  if (!used && !evidence.objection) {
    evidence.objection = fmt::format(
        "it used no library or program of {}. An application that is linked statically has to be relinked: "
        "link it with the shared library, or have the command link it with the archive in {{pkg}}/lib and "
        "run it",
        package.root.string());
  }
  return evidence;
}

}  // namespace tools
