// While a child runs, the signals that matter are blocked and read from a signalfd. So one poll() waits for
// the child's end, its output, an interrupt and the deadline, and there are no signal handlers.
#include "support/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/input_relay.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

using Clock = std::chrono::steady_clock;

class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
      struct sigaction action{};
      sigaction(signal, nullptr, &action);
      if (action.sa_handler != SIG_IGN) sigaddset(&signals, signal);  // respects nohup
    }
    (void)std::signal(SIGCHLD, SIG_DFL);  // if it is ignored, exit statuses are thrown away
    sigaddset(&signals, SIGCHLD);
    descriptor_ = Descriptor(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
    if (descriptor_.get() < 0) fail("cannot watch for signals: {}", errno_text());
    pthread_sigmask(SIG_BLOCK, &signals, &before_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { unblock(); }

  void unblock() const { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
  [[nodiscard]] int descriptor() const { return descriptor_.get(); }

  // The next pending signal other than SIGCHLD, which only wakes poll().
  [[nodiscard]] std::optional<signalfd_siginfo> take_interrupt() const {
    signalfd_siginfo received{};
    while (read(descriptor(), &received, sizeof received) > 0) {
      if (received.ssi_signo != SIGCHLD) return received;
    }
    return std::nullopt;
  }

 private:
  sigset_t before_{};
  Descriptor descriptor_;
};

struct Pipe {
  Descriptor reader;
  Descriptor writer;
};

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot create a pipe: {}", errno_text());
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

class LineReader {
 public:
  LineReader(Descriptor source, std::function<void(std::string_view)> on_line)
      : source_(std::move(source)), on_line_(std::move(on_line)) {
    if (source_.get() >= 0) fcntl(source_.get(), F_SETFL, O_NONBLOCK);
  }

  [[nodiscard]] int descriptor() const { return source_.get(); }

  // Returns whether it got any bytes.
  bool read_some() {
    if (source_.get() < 0) return false;
    std::array<char, 65536> block{};
    const ssize_t count = read(source_.get(), block.data(), block.size());
    if (count == 0) source_ = Descriptor();
    if (count <= 0) return false;
    for (const char character : std::string_view(block.data(), static_cast<size_t>(count))) {
      if (character == '\n') {
        on_line_(line_);
        line_.clear();
      } else {
        line_ += character;
      }
    }
    return true;
  }

  // Does not wait for the end of the pipe, which a daemon that the child left behind may hold open.
  void finish() {
    while (read_some()) {
    }
    if (!line_.empty()) on_line_(line_);
  }

 private:
  Descriptor source_;
  std::function<void(std::string_view)> on_line_;
  std::string line_;
};

Descriptor open_stream(const fs::path& file, int flags) {
  if (file.empty()) return Descriptor();
  Descriptor descriptor(open(file.c_str(), flags | O_CLOEXEC, 0666));
  if (descriptor.get() < 0) fail("cannot open {}: {}", file.string(), errno_text());
  return descriptor;
}

// Runs in the child. Returns only if the program cannot be started, with errno set.
void become(const Process& process, const std::array<Descriptor, 3>& streams) {
  if (!process.interactive) setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGTERM);  // so that the child ends even if this process gets SIGKILL
  for (int stream = 0; stream < 3; ++stream) {
    if (streams.at(stream).get() >= 0) dup2(streams.at(stream).get(), stream);
  }
  if (process.output_to_stderr) dup2(STDERR_FILENO, STDOUT_FILENO);
  if (process.errors_to_output) dup2(STDOUT_FILENO, STDERR_FILENO);
  if (!process.folder.empty() && chdir(process.folder.c_str()) != 0) return;
  for (const auto& [name, value] : process.environment) setenv(name.c_str(), value.c_str(), 1);
  std::vector<std::string> arguments = process.arguments;
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  execvp(pointers[0], pointers.data());
}

pid_t start(const Process& process, const BlockedSignals& signals, Descriptor input, Descriptor output_pipe) {
  constexpr int kAppend = O_WRONLY | O_CREAT | O_APPEND;
  if (!process.interactive && input.get() < 0) input = open_stream(process.input_file, O_RDONLY);
  if (process.adopts_orphans) prctl(PR_SET_CHILD_SUBREAPER, 1);
  const std::array<Descriptor, 3> streams = {
      std::move(input), process.on_line ? std::move(output_pipe) : open_stream(process.output_file, kAppend),
      open_stream(process.error_file, kAppend)};
  Pipe failure = make_pipe();  // closed by a successful exec
  (void)std::fflush(nullptr);
  const pid_t child = fork();
  if (child < 0) fail("cannot run {}: {}", process.arguments.at(0), errno_text());
  if (child == 0) {
    signals.unblock();
    become(process, streams);
    const int cause = errno;
    _exit(write(failure.writer.get(), &cause, sizeof cause) < 0 ? 126 : 127);
  }
  failure.writer = Descriptor();
  int cause = 0;
  if (read(failure.reader.get(), &cause, sizeof cause) > 0) {
    waitpid(child, nullptr, 0);
    fail("cannot run {}: {}", process.arguments.at(0), std::generic_category().message(cause));
  }
  return child;
}

bool has_ended(const Process& process, pid_t child, int& status) {
  pid_t ended = 0;
  do {
    ended = waitpid(process.adopts_orphans ? -1 : child, &status, WNOHANG);
  } while (ended > 0 && ended != child);
  return ended != 0;
}

// What poll() should wait at most: -1 without a timeout, 0 once it has passed.
int milliseconds_left(const Process& process, Clock::time_point started) {
  if (!process.timeout) return -1;
  const std::chrono::duration<double, std::milli> left = *process.timeout - (Clock::now() - started);
  return left.count() <= 0 ? 0 : static_cast<int>(std::min(left.count(), 1e9)) + 1;
}

}  // namespace

std::string Exit::describe() const {
  if (timed_out) return "timed out";
  if (signal != 0) return fmt::format("was killed by signal {} ({})", signal, strsignal(signal));
  return fmt::format("exited with status {}", status);
}

Exit run_process(const Process& process) {
  const BlockedSignals signals;
  Pipe output = process.on_line ? make_pipe() : Pipe();
  const Clock::time_point started = Clock::now();
  InputRelay input;
  const pid_t child = start(process, signals, process.repeats_input ? input.connect() : Descriptor(),
                            std::move(output.writer));
  const pid_t target = process.interactive ? child : -child;
  LineReader lines(std::move(output.reader), process.on_line);

  Exit exit;
  int interrupt = 0;
  int status = 0;
  while (!has_ended(process, child, status)) {
    const int wait = exit.timed_out ? -1 : milliseconds_left(process, started);
    if (wait == 0) {
      exit.timed_out = true;
      kill(target, SIGKILL);
    }
    std::array<pollfd, 3> watched = {
        {{signals.descriptor(), POLLIN, 0}, {lines.descriptor(), POLLIN, 0}, input.awaited()}};
    poll(watched.data(), watched.size(), wait);
    lines.read_some();
    if (watched.back().revents != 0) input.advance();
    const std::optional<signalfd_siginfo> received = signals.take_interrupt();
    if (!received) continue;
    // The terminal has already sent its signal to a child that shares it.
    if (!process.interactive || received->ssi_code != SI_KERNEL) {
      kill(target, interrupt == 0 ? static_cast<int>(received->ssi_signo) : SIGKILL);
    }
    interrupt = static_cast<int>(received->ssi_signo);
  }
  if (const auto late = signals.take_interrupt()) interrupt = static_cast<int>(late->ssi_signo);
  lines.finish();
  if (interrupt != 0 && (!process.interactive || WIFSIGNALED(status))) throw Interrupted{interrupt};
  exit.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  exit.status = exit.signal != 0 ? 128 + exit.signal : WEXITSTATUS(status);
  return exit;
}

fs::path find_program(const std::string& name) {
  const bool has_folder = name.find('/') != std::string::npos;
  for (const std::string& folder : split(has_folder ? "." : environment_variable("PATH"), ':')) {
    const fs::path program = fs::path(folder) / name;
    if (access(program.c_str(), X_OK) == 0 && fs::is_regular_file(program)) return fs::absolute(program);
  }
  return {};
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace tools
