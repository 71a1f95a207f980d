#include "annotate/parse.hpp"

#include <clang/Basic/Diagnostic.h>
#include <clang/Basic/FileManager.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Driver/DriverDiagnostic.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Tooling/ArgumentsAdjusters.h>
#include <clang/Tooling/Tooling.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/StringSaver.h>
#include <llvm/Support/Threading.h>
#include <llvm/Support/VirtualFileSystem.h>
#include <llvm/Support/thread.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <numeric>

#include "support/layout.hpp"
#include "support/process.hpp"
#include "support/report.hpp"
#include "support/text.hpp"

namespace tools::annotate {
namespace {

// Generated code nests expressions thousands deep.
constexpr unsigned kStackBytes = 256U << 20;
constexpr size_t kProgressSteps = 10;

class FirstError : public clang::DiagnosticConsumer {
 public:
  void HandleDiagnostic(clang::DiagnosticsEngine::Level level, const clang::Diagnostic& diagnostic) override {
    if (level < clang::DiagnosticsEngine::Error || !text_.empty()) return;
    // The project's own compiler may know options that Clang does not.
    const unsigned id = diagnostic.getID();
    if (id >= clang::diag::DIAG_START_DRIVER && id < clang::diag::DIAG_START_FRONTEND &&
        id != clang::diag::err_drv_no_such_file)
      return;
    llvm::SmallString<256> message;
    diagnostic.FormatDiagnostic(message);
    if (diagnostic.hasSourceManager() && diagnostic.getLocation().isValid()) {
      const clang::PresumedLoc place = diagnostic.getSourceManager().getPresumedLoc(diagnostic.getLocation());
      text_ = fmt::format("{}:{}: ", place.getFilename(), place.getLine());
    }
    text_ += message.str().str();
  }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

// The folder of the headers that come with gcc, such as quadmath.h and omp.h. Empty for Clang.
std::string headers_of(const std::string& compiler) {
  std::string folder;
  if (compiler.find("clang") != std::string::npos) return folder;
  run_process({.arguments = {compiler, "-print-file-name=include"},
               .on_line = [&](std::string_view line) { folder = line; },
               .error_file = "/dev/null"});
  return folder;
}

std::vector<std::string> words_of(const Unit& unit) {
  llvm::BumpPtrAllocator memory;
  llvm::StringSaver saver(memory);
  llvm::SmallVector<const char*> words;
  llvm::cl::TokenizeGNUCommandLine(unit.command, saver, words);
  llvm::cl::ExpansionContext expansion(memory, llvm::cl::TokenizeGNUCommandLine);
  // A response file that cannot be read stays among the words, where Clang reports it.
  llvm::consumeError(expansion.setCurrentDir(unit.folder.native()).expandResponseFiles(words));
  return {words.begin(), words.end()};
}

// A precompiled header is read as text: it has not been compiled yet, or was by another compiler.
void avoid_precompiled_headers(std::vector<std::string>& arguments) {
  for (auto word = arguments.begin() + 1; arguments.end() - word > 2;) {
    if (*word == "-include-pch" && word[-1] == "-Xclang") {
      word = arguments.erase(word - 1, word + 3);
    } else if (*word == "-include" && word[-1] != "-Xclang") {
      word = arguments.insert(arguments.insert(word + 1, "-Xclang") - 1, "-Xclang") + 4;
    } else {
      ++word;
    }
  }
}

std::vector<std::string> arguments_for(const Unit& unit, std::map<std::string, std::string>& headers) {
  std::vector<std::string> arguments = words_of(unit);
  // With CC="ccache gcc", the compiler is the last word before the options.
  while (arguments.size() > 1 && !arguments[1].starts_with('-') && !arguments[1].starts_with('@'))
    arguments.erase(arguments.begin());
  avoid_precompiled_headers(arguments);
  // These come after Clang's own headers. Some give the attribute malloc arguments, which Clang does not
  // take.
  if (!headers.contains(arguments[0])) headers[arguments[0]] = headers_of(arguments[0]);
  if (const std::string& folder = headers.at(arguments[0]); !folder.empty())
    arguments.insert(arguments.end(), {"-idirafter", folder, "-D__malloc__(...)=__malloc__"});
  clang::tooling::addTargetAndModeForProgramName(arguments, std::string(arguments[0]));
  std::erase_if(arguments, [](const std::string& word) {
    return word.starts_with("-Werror") || word == "-pedantic-errors";
  });
  for (const auto& adjust :
       {clang::tooling::getClangStripOutputAdjuster(), clang::tooling::getClangStripDependencyFileAdjuster(),
        clang::tooling::getClangSyntaxOnlyAdjuster()}) {
    arguments = adjust(arguments, unit.file.string());
  }
  // A wheel carries Clang's own headers.
  const std::filesystem::path carried = layout::prefix() / "lib/whittle/clang";
  const std::string resources = std::filesystem::exists(carried) ? carried.string() : CLANG_RESOURCES;
  // Clang treats the last four as errors, but gcc 12 only warns of them.
  arguments.insert(arguments.end(), {"-resource-dir", resources, "-w", "-fno-caret-diagnostics",
                                     "-Wno-implicit-function-declaration", "-Wno-implicit-int",
                                     "-Wno-int-conversion", "-Wno-incompatible-function-pointer-types"});
  return arguments;
}

std::string parse_unit(const Unit& unit, const std::vector<std::string>& arguments,
                       std::unique_ptr<clang::FrontendAction> action) {
  // A separate file system object gives each unit its own working folder.
  const llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> disk(llvm::vfs::createPhysicalFileSystem());
  if (const std::error_code error = disk->setCurrentWorkingDirectory(unit.folder.string()))
    return error.message();
  const auto files = llvm::makeIntrusiveRefCnt<clang::FileManager>(clang::FileSystemOptions(), disk);
  clang::tooling::ToolInvocation invocation(arguments, std::move(action), files.get());
  FirstError error;
  invocation.setDiagnosticConsumer(&error);
  const bool parsed = invocation.run();
  return parsed || !error.text().empty() ? error.text() : "Clang does not take its command line";
}

void in_parallel(const std::vector<size_t>& indices, int jobs, const std::function<void(size_t)>& work) {
  std::atomic<size_t> started = 0;
  std::atomic<size_t> finished = 0;
  const auto take_turns = [&] {
    for (size_t turn = started++; turn < indices.size(); turn = started++) {
      work(indices[turn]);
      const size_t done = ++finished;
      if (done * kProgressSteps / indices.size() > (done - 1) * kProgressSteps / indices.size()) {
        note("parsed {} of {}", done, counted(indices.size(), "file"));
      }
    }
  };
  const size_t count =
      std::min<size_t>(indices.size(), jobs > 0 ? jobs : llvm::hardware_concurrency().compute_thread_count());
  std::vector<llvm::thread> threads;
  while (threads.size() < count) threads.emplace_back(std::optional(kStackBytes), take_turns);
  for (llvm::thread& thread : threads) thread.join();
}

}  // namespace

std::vector<std::string> parse_units(const Project& project, const std::vector<Unit>& units, int jobs,
                                     const MakeAction& make_action) {
  std::vector<std::string> errors(units.size());
  std::vector<size_t> waiting(units.size());
  std::iota(waiting.begin(), waiting.end(), 0);
  std::map<std::string, std::string> headers;  // by compiler
  const auto parse_waiting = [&] {
    // The arguments are made beforehand, since only the main thread can wait for a compiler's answer.
    std::vector<std::vector<std::string>> arguments(units.size());
    for (const size_t index : waiting) arguments[index] = arguments_for(units[index], headers);
    in_parallel(waiting, jobs, [&](size_t index) {
      errors[index] = parse_unit(units[index], arguments[index], make_action(index));
    });
  };
  parse_waiting();
  std::erase_if(waiting, [&](size_t index) { return errors[index].empty(); });
  if (!waiting.empty() && project.generate_files()) parse_waiting();
  for (std::string& error : errors) error = replace_all(error, (project.source() / "").string(), "");
  return errors;
}

}  // namespace tools::annotate
