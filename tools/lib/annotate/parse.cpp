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
#include <numeric>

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

std::vector<std::string> arguments_for(const Unit& unit) {
  llvm::BumpPtrAllocator memory;
  llvm::StringSaver saver(memory);
  llvm::SmallVector<const char*> words;
  llvm::cl::TokenizeGNUCommandLine(unit.command, saver, words);
  std::vector<std::string> arguments(words.begin(), words.end());
  // With CC="ccache gcc", the compiler is the last word before the options.
  while (arguments.size() > 1 && !arguments[1].starts_with('-') && !arguments[1].starts_with('@'))
    arguments.erase(arguments.begin());
  clang::tooling::addTargetAndModeForProgramName(arguments, std::string(arguments[0]));
  std::erase_if(arguments, [](const std::string& word) {
    return word.starts_with("-Werror") || word == "-pedantic-errors";
  });
  for (const auto& adjust :
       {clang::tooling::getClangStripOutputAdjuster(), clang::tooling::getClangStripDependencyFileAdjuster(),
        clang::tooling::getClangSyntaxOnlyAdjuster()}) {
    arguments = adjust(arguments, unit.file.string());
  }
  // Clang treats the last four as errors, but gcc 12 only warns of them.
  arguments.insert(arguments.end(), {"-resource-dir", CLANG_RESOURCES, "-w", "-fno-caret-diagnostics",
                                     "-Wno-implicit-function-declaration", "-Wno-implicit-int",
                                     "-Wno-int-conversion", "-Wno-incompatible-function-pointer-types"});
  return arguments;
}

std::string parse_unit(const Unit& unit, std::unique_ptr<clang::FrontendAction> action) {
  // A separate file system object gives each unit its own working folder.
  const llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> disk(llvm::vfs::createPhysicalFileSystem());
  if (const std::error_code error = disk->setCurrentWorkingDirectory(unit.folder.string()))
    return error.message();
  const auto files = llvm::makeIntrusiveRefCnt<clang::FileManager>(clang::FileSystemOptions(), disk);
  clang::tooling::ToolInvocation invocation(arguments_for(unit), std::move(action), files.get());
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
  const auto parse = [&](size_t index) { errors[index] = parse_unit(units[index], make_action(index)); };
  in_parallel(waiting, jobs, parse);
  std::erase_if(waiting, [&](size_t index) { return errors[index].empty(); });
  if (!waiting.empty() && project.generate_files()) in_parallel(waiting, jobs, parse);
  for (std::string& error : errors) error = replace_all(error, (project.source() / "").string(), "");
  return errors;
}

}  // namespace tools::annotate
