// cc-tracer follows the system calls of a command and all its descendants, and saves each file before they
// change it. Unlike comparing a folder before and after, this finds results wherever they are written, and
// never mistakes another program's file for the command's. See trace_records.hpp.
#include <cc/impl/tell.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "runner/trace_records.hpp"

namespace tools {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLongestText = 4096;
constexpr int kMostLinks = 40;
constexpr int kSecondsForStragglers = 5;
constexpr std::array kInterrupts = {SIGINT, SIGTERM, SIGHUP};

bool is_under(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

bool belongs_to_kernel(const fs::path& path) {
  return is_under(path, "/proc") || is_under(path, "/sys") ||
         (is_under(path, "/dev") && !is_under(path, "/dev/shm"));
}

class Records {
 public:
  Records(fs::path folder, std::vector<fs::path> ignored)
      : folder_(std::move(folder)), ignored_(std::move(ignored)) {}

  // Returns false for a repeat. The file is not kept open, so the command does not inherit it.
  bool add(TraceRecord kind, const std::string& text) {
    const std::string record = static_cast<char>(kind) + text + '\0';
    if (!known_.insert(record).second) return false;
    if (!(std::ofstream(folder_ / kTraceRecords, std::ios::app) << record << std::flush))
      throw std::runtime_error("cannot write to " + folder_.string());
    return true;
  }

  [[nodiscard]] bool is_scratch(const fs::path& path) const {
    const fs::path inside = path.lexically_relative(ignored_.at(1));
    return is_under(inside, "trees") || inside.string().starts_with("builds/project-");
  }

  [[nodiscard]] bool follows_appends() const { return !appends_.empty(); }

  void count_append(const fs::path& path, uint64_t bytes) {
    if (const auto found = appends_.find(path); found != appends_.end()) found->second.bytes += bytes;
  }

  void write_appends() const {
    for (const auto& [path, append] : appends_)
      std::ofstream(append.copy.string() + kAppendedSuffix) << append.bytes;
  }

  void save(const fs::path& path, bool appends = false) {
    if (!appends) appends_.erase(path);
    if (path.empty() || std::ranges::any_of(ignored_, [&](const fs::path& in) { return is_under(path, in); }))
      return;
    if (!seen_.insert(path).second) return;
    std::error_code missing;
    const fs::file_status status = fs::symlink_status(path, missing);
    const fs::path copy = folder_ / std::to_string(saved_);
    fs::remove(copy);  // what an attempt that failed has left
    if (fs::is_symlink(status)) {
      fs::copy_symlink(path, copy);
    } else if (fs::is_directory(status)) {
      fs::create_directory(copy, path);
    } else if (fs::is_regular_file(status)) {
      fs::copy_file(path, copy);
      std::ofstream(copy.string() + kInodeSuffix) << inode_of(path);
      fs::last_write_time(copy, fs::last_write_time(path));
    } else if (status.type() != fs::file_type::not_found) {
      return;  // a pipe or a device has no contents to lose
    }
    if (appends) appends_[path].copy = copy;
    add(TraceRecord::kTouched, path);
    ++saved_;
  }

  // Saves both ends of a rename and, for a folder, everything inside it.
  void save_move(const fs::path& from, const fs::path& to) {
    save(from);
    save(to);
    std::error_code missing;
    if (to.empty() || !fs::is_directory(fs::symlink_status(from, missing))) return;
    for (const fs::directory_entry& entry : fs::directory_iterator(from))
      save_move(entry.path(), to / entry.path().filename());
  }

 private:
  struct Append {
    fs::path copy;
    uint64_t bytes = 0;
  };

  std::map<fs::path, Append> appends_;
  fs::path folder_;
  std::vector<fs::path> ignored_;
  std::set<std::string> known_;
  std::set<fs::path> seen_;
  size_t saved_ = 0;
};

// A thread of the command, while it is stopped.
class Thread {
 public:
  Thread(pid_t id, Records& records) : id_(id), records_(records) {}

  [[nodiscard]] fs::path program() const { return link("exe"); }

  void enter(uint64_t call, std::span<const uint64_t, 6> arg) {
    const auto here = static_cast<uint64_t>(AT_FDCWD);
    switch (call) {
      case SYS_write:
        if (static_cast<int>(arg[0]) == CC_IMPL_VERIFIER) records_.add(TraceRecord::kGate, text(arg[1]));
        [[fallthrough]];
      case SYS_pwrite64: return count_append(arg[0], arg[2]);
      case SYS_writev:
        for (uint64_t part = 0; records_.follows_appends() && part < std::min<uint64_t>(arg[2], IOV_MAX);
             ++part)
          count_append(arg[0], word(arg[1] + (part * sizeof(iovec)) + offsetof(iovec, iov_len)));
        return;
      case SYS_mmap:
        if ((arg[2] & PROT_EXEC) != 0 && (arg[3] & MAP_ANONYMOUS) == 0)
          records_.add(TraceRecord::kLoaded, file_of(arg[4]));
        return;
      case SYS_openat: return open(arg[0], arg[1], arg[2]);
      case SYS_openat2: return open(arg[0], arg[1], word(arg[2]));
      case SYS_truncate: return open(here, arg[0], O_WRONLY);
      case SYS_mkdirat:
      case SYS_mknodat:
      case SYS_unlinkat: return records_.save(path(arg[0], arg[1]));
      case SYS_symlinkat: return records_.save(path(arg[1], arg[2]));
      case SYS_linkat: return records_.save(path(arg[2], arg[3]));
#ifdef SYS_renameat
      case SYS_renameat:
#endif
      case SYS_renameat2: return records_.save_move(path(arg[0], arg[1]), path(arg[2], arg[3]));
#ifdef SYS_open  // newer architectures have only the calls above
      case SYS_open: return open(here, arg[0], arg[1]);
      case SYS_creat: return open(here, arg[0], O_WRONLY);
      case SYS_mkdir:
      case SYS_mknod:
      case SYS_rmdir:
      case SYS_unlink: return records_.save(path(here, arg[0]));
      case SYS_link:
      case SYS_symlink: return records_.save(path(here, arg[1]));
      case SYS_rename: return records_.save_move(path(here, arg[0]), path(here, arg[1]));
#endif
      default: return;
    }
  }

 private:
  [[nodiscard]] fs::path file_of(uint64_t descriptor) const {
    return link("fd/" + std::to_string(static_cast<int>(descriptor)));
  }

  void count_append(uint64_t descriptor, uint64_t bytes) {
    if (records_.follows_appends()) records_.count_append(file_of(descriptor), bytes);
  }

  void open(uint64_t folder, uint64_t name, uint64_t flags) {
    if ((flags & O_DIRECTORY) != 0) return;
    fs::path file = path(folder, name);
    std::error_code missing;
    for (int links = 0; links < kMostLinks && fs::is_symlink(file, missing); ++links)
      file = in_real_folder(file.parent_path() / fs::read_symlink(file));
    if ((flags & (O_ACCMODE | O_CREAT | O_TRUNC)) != O_RDONLY) {
      records_.save(file, (flags & (O_APPEND | O_TRUNC)) == O_APPEND);
    } else if (records_.is_scratch(file) && fs::is_regular_file(file, missing)) {
      records_.add(TraceRecord::kScratch, file);
    } else if (fs::is_regular_file(file, missing) &&
               (file.filename().string().find(".so") != std::string::npos || file.extension() == ".a" ||
                file.extension() == ".wasm" || file.extension() == ".dll" ||
                access(file.c_str(), X_OK) == 0)) {
      records_.add(TraceRecord::kOpened, file);
    }
  }

  // Empty if the call is going to fail, or the file is not on a disk.
  static fs::path in_real_folder(fs::path path) {
    if (!path.has_filename()) path = path.parent_path();
    if (belongs_to_kernel(path) || path.filename() == "." || path.filename() == "..") return {};
    std::error_code missing;
    const fs::path folder = fs::canonical(path.parent_path(), missing);
    return missing || belongs_to_kernel(folder) ? fs::path() : folder / path.filename();
  }

  [[nodiscard]] fs::path path(uint64_t folder, uint64_t address) const {
    const fs::path name = text(address);
    if (name.empty()) return {};
    const fs::path start = name.is_absolute()                     ? link("root")
                           : static_cast<int>(folder) == AT_FDCWD ? link("cwd")
                                                                  : file_of(folder);
    return start.is_absolute() ? in_real_folder(start / name.relative_path()) : fs::path();
  }

  [[nodiscard]] fs::path link(const std::string& name) const {
    std::error_code error;
    fs::path target = fs::read_symlink(fs::path("/proc") / std::to_string(id_) / name, error);
    if (error == std::errc::permission_denied)
      records_.add(TraceRecord::kGap, "a process of it does not let itself be inspected");
    return target;
  }

  [[nodiscard]] uint64_t word(uint64_t address) const {
    errno = 0;
    const long value = ptrace(PTRACE_PEEKDATA, id_, address, nullptr);
    if (errno == 0) return static_cast<uint64_t>(value);
    static_cast<void>(program());  // records a gap if the cause is that the process cannot be inspected
    return 0;
  }

  // Whole words are read, and aligned ones never reach into the next page.
  [[nodiscard]] std::string text(uint64_t address) const {
    std::string result;
    for (uint64_t at = address - (address % sizeof(uint64_t)); result.size() < kLongestText;) {
      for (const char byte : std::bit_cast<std::array<char, sizeof(uint64_t)>>(word(at))) {
        if (at++ < address) continue;
        if (byte == '\0') return result;
        result += byte;
      }
    }
    return result;
  }

  pid_t id_;
  Records& records_;
};

// For the signal handlers.
pid_t first_parent;
pid_t command_id;
volatile std::sig_atomic_t time_is_up;

void handle(int signal, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  sigaction(signal, &action, nullptr);
}

class Tracer {
 public:
  explicit Tracer(Records& records) : records_(records) {}

  // Returns the command's status, as waitpid() gives it.
  int run(std::span<char*> variables, char** command) {
    first_parent = getppid();
    start(variables, command);
    // The command already gets these signals through its process group. Forward only the one that is sent
    // when our parent dies.
    for (const int interrupt : kInterrupts) {
      handle(interrupt, [](int signal) {
        if (getppid() != first_parent) kill(command_id, signal);
      });
    }
    handle(SIGALRM, [](int) { time_is_up = 1; });
    int result = 0;
    while (time_is_up == 0) {
      int status = 0;
      const pid_t id = waitpid(-1, &status, __WALL);
      if (id < 0 && errno == ECHILD) return result;
      if (id > 0 && WIFSTOPPED(status)) {
        resume(id, status);
      } else if (id == command_id) {
        result = status;
        const itimerval patience = {.it_interval = {1, 0}, .it_value = {kSecondsForStragglers, 0}};
        setitimer(ITIMER_REAL, &patience, nullptr);
      }
    }
    records_.add(TraceRecord::kGap, "it left a process running");
    return result;
  }

 private:
  void start(std::span<char*> variables, char** command) {
    std::array<int, 2> ready{};
    if (pipe2(ready.data(), O_CLOEXEC) != 0 || (command_id = fork()) < 0)
      throw std::runtime_error(std::strerror(errno));
    if (command_id == 0) {
      close(ready[1]);
      char nothing = 0;
      if (read(ready[0], &nothing, 1) < 0) _exit(127);
      for (char* variable : variables) putenv(variable);
      execvp(command[0], command);
      records_.add(TraceRecord::kNotRun, std::strerror(errno));
      _exit(127);
    }
    const long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE |
                         PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
    if (ptrace(PTRACE_SEIZE, command_id, nullptr, options) != 0)
      records_.add(TraceRecord::kGap, std::string("ptrace is not allowed here: ") + std::strerror(errno));
    close(ready[1]);
  }

  void resume(pid_t id, int status) {
    const int event = status >> 16;
    const int signal = WSTOPSIG(status);
    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
      ptrace(PTRACE_LISTEN, id, nullptr, nullptr);  // stopped by job control
      return;
    }
    const bool is_call = signal == (SIGTRAP | 0x80);
    Thread thread(id, records_);
    if (is_call) look_at_call(id, thread);
    if (event == PTRACE_EVENT_EXEC) records_.add(TraceRecord::kStarted, thread.program());
    if (signal == SIGABRT) records_.add(TraceRecord::kAborted, thread.program().filename());
    ptrace(PTRACE_SYSCALL, id, nullptr, static_cast<long>(is_call || event != 0 ? 0 : signal));
  }

  void look_at_call(pid_t id, Thread& thread) {
    __ptrace_syscall_info call{};
    if (ptrace(PTRACE_GET_SYSCALL_INFO, id, sizeof call, &call) < 0) {
      if (errno != ESRCH) records_.add(TraceRecord::kGap, "that takes Linux 5.3 or later");
      return;
    }
    if (call.op != PTRACE_SYSCALL_INFO_ENTRY) return;
    if ((call.arch & __AUDIT_ARCH_64BIT) == 0) {
      records_.add(TraceRecord::kGap, "it ran a 32-bit program");
      return;
    }
    try {
      thread.enter(call.entry.nr, call.entry.args);
    } catch (const fs::filesystem_error& error) {
      records_.add(TraceRecord::kGap,
                   "cannot save " + error.path1().string() + ": " + error.code().message());
    }
  }

  Records& records_;
};

int trace(std::span<char*> arguments) {
  const auto is_separator = [](const char* word) { return std::strcmp(word, "--") == 0; };
  const auto first = std::ranges::find_if(arguments, is_separator);
  const auto second =
      first == arguments.end() ? first : std::find_if(first + 1, arguments.end(), is_separator);
  if (first - arguments.begin() < 2 || arguments.end() - second < 2)
    throw std::runtime_error("an argument is missing; cc-tracer is not for direct use");
  Records records(arguments[0], {arguments.begin(), first});
  const int status = Tracer(records).run({first + 1, second}, &second[1]);
  records.write_appends();
  if (!WIFSIGNALED(status)) return WEXITSTATUS(status);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  handle(WTERMSIG(status), SIG_DFL);
  (void)std::raise(WTERMSIG(status));
  return 128 + WTERMSIG(status);
}

}  // namespace
}  // namespace tools

int main(int argc, char** argv) {
  try {
    return tools::trace({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "cc-tracer: %s\n", error.what());
    return 2;
  }
}
