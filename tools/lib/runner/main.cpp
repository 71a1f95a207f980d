// cc-runner runs models in one library on behalf of the commands, so that two builds never share a process
// and a crash can be reported like any other failure. See protocol.hpp.
#include <algorithm>
#include <cstdio>
#include <deque>

#if defined(_WIN32)
#include <fcntl.h>
#include <io.h>

#include <filesystem>
#endif

#include "runner/onnxruntime.hpp"
#include "runner/protocol.hpp"
#include "runner/runtime.hpp"
#include "runner/value_file.hpp"

namespace tools {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kBenchTime{2};
constexpr int kFewestBenchRuns = 5;
constexpr int kMostBenchRuns = 10000;

void answer(std::string line) {
  std::ranges::replace(line, '\n', kEscapedNewline);
  std::puts(line.c_str());
  (void)std::fflush(stdout);
}

std::string nanoseconds(std::chrono::nanoseconds time) { return std::to_string(time.count()); }

class Runner {
 public:
  explicit Runner(std::deque<std::string> arguments) : arguments_(std::move(arguments)) {
    if (const std::string first = next(); first != kOnnxRuntimeFlag) {
      engine_ = std::make_unique<Runtime>(first);
      return;
    }
    OnnxRuntime peer = open_onnxruntime(next());
    engine_ = std::move(peer.engine);
    answer("version " + peer.version);
  }

  void take_steps() {
    answer("library " + engine_->code_file());
    while (!arguments_.empty()) {
      try {
        take_step(next());
      } catch (const RuntimeError& error) {
        answer("failed " + std::to_string(error.code) + " " + error.what());
      }
    }
  }

 private:
  std::string next() {
    if (arguments_.empty())
      throw std::runtime_error("an argument is missing; cc-runner is not for direct use");
    std::string argument = std::move(arguments_.front());
    arguments_.pop_front();
    return argument;
  }

  void take_step(const std::string& step) {
    if (step == "option") {
      options_.push_back(next());
    } else if (step == "load") {
      load(next());
    } else if (step == "run" || step == "retry") {
      const std::string input_file = next();
      const std::string output_file = next();
      if (loaded_ && (step == "run" || !ran_)) run(input_file, output_file);
    } else if (step == "bench") {
      if (ran_) bench();
    } else {
      throw std::runtime_error("unknown step " + step);
    }
  }

  void load(const std::string& model) {
    loaded_ = ran_ = false;
    const Clock::time_point start = Clock::now();
    const std::string isa = engine_->load(model, options_);
    answer("loaded " + nanoseconds(Clock::now() - start) + " " + isa);
    loaded_ = true;
  }

  void run(const std::string& input_file, const std::string& output_file) {
    ran_ = false;
    inputs_ = load_values(input_file);
    const Engine::Result result = engine_->run(inputs_);
    save_values(output_file, result.outputs);
    answer("ran " + nanoseconds(result.time));
    ran_ = true;
  }

  // Sends the times only after all runs, since each answer wakes the parent process, which then competes for
  // a core.
  void bench() {
    std::vector<std::chrono::nanoseconds> times;
    const Clock::time_point end = Clock::now() + kBenchTime;
    for (int runs = 0; runs < kFewestBenchRuns || (runs < kMostBenchRuns && Clock::now() < end); ++runs) {
      times.push_back(engine_->run(inputs_).time);
    }
    for (const std::chrono::nanoseconds time : times) answer("timed " + nanoseconds(time));
  }

  std::deque<std::string> arguments_;
  std::unique_ptr<Engine> engine_;
  std::vector<std::string> options_;
  Values inputs_;
  bool loaded_ = false;
  bool ran_ = false;
};

int serve(std::deque<std::string> arguments) {
  try {
    Runner(std::move(arguments)).take_steps();
    return 0;
  } catch (const std::exception& error) {
    answer(std::string("fatal ") + error.what());
    return 2;
  }
}

}  // namespace
}  // namespace tools

#if defined(_WIN32)
int wmain(int argc, wchar_t** argv) {
  _setmode(_fileno(stdout), _O_BINARY);
  std::deque<std::string> arguments;
  for (int index = 1; index < argc; ++index) {
    const std::u8string text = std::filesystem::path(argv[index]).u8string();
    arguments.emplace_back(text.begin(), text.end());
  }
  return tools::serve(std::move(arguments));
}
#else
int main(int argc, char** argv) { return tools::serve({argv + 1, argv + argc}); }
#endif
