#include "recorder.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "stats/row.hpp"
#include "stats_file.hpp"

namespace collector {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

struct State {
  std::mutex mutex;
  std::map<std::string, Domain, std::less<>> domains;
  std::map<std::string, Name, std::less<>> names;
  std::deque<Row> rows;
  StatsFile file;
  pid_t owner = getpid();
};

State& state() {
  static auto* const the_state = new State;
  return *the_state;
}

// Holds the lock with signals blocked, as a handler may pass a gate too, and leaves errno as it was.
class Exclusive {
 public:
  Exclusive() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &signals_);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation_);
    state().mutex.lock();
  }
  Exclusive(const Exclusive&) = delete;
  Exclusive& operator=(const Exclusive&) = delete;
  ~Exclusive() {
    state().mutex.unlock();
    pthread_setcancelstate(cancellation_, nullptr);
    pthread_sigmask(SIG_SETMASK, &signals_, nullptr);
    errno = errno_;
  }

 private:
  int errno_ = errno;
  int cancellation_ = 0;
  sigset_t signals_{};
};

template <class Value>
Value* intern(std::map<std::string, Value, std::less<>>& table, std::string_view text) {
  const Exclusive exclusive;
  auto entry = table.find(text);
  if (entry == table.end()) {
    entry = table.try_emplace(std::string(text)).first;
    entry->second.text = entry->first.c_str();
  }
  return &entry->second;
}

// Whether the row names a project's sources instead of a gate. Such a row does not start a stats file, and a
// forked child keeps it.
bool describes_sources(const Row& row) { return std::string_view(row.domain->text) == "cc.source"; }

std::string row_text(const Row& row) {
  const uint64_t tasks = row.tasks.load(kRelaxed);
  const uint64_t total = row.total.load(kRelaxed);
  const uint64_t max = row.max.load(kRelaxed);
  const uint64_t marks = describes_sources(row) ? 1 : row.marks.load(kRelaxed);
  return tools::stats::row_text(row.domain->text, row.name->text,
                                {.min = std::min(row.min.load(kRelaxed), max),
                                 .max = max,
                                 .total = total,
                                 .count = tasks != 0 ? tasks : std::max<uint64_t>(marks, 1)});
}

// Sorted by domain and name. Empty if nothing but sources were recorded.
std::string all_rows() {
  std::map<std::pair<std::string_view, std::string_view>, std::string> sorted;
  bool recorded = false;
  for (const Row& row : state().rows) {
    if (!row.listed) continue;
    sorted[{row.domain->text, row.name->text}] = row_text(row);
    recorded = recorded || !describes_sources(row);
  }
  if (!recorded) return {};
  std::string text;
  for (const auto& entry : sorted) text += entry.second;
  return text;
}

void start_afresh() {
  for (Row& row : state().rows) {
    if (describes_sources(row)) continue;
    row.reached = row.listed = false;
    row.marks = row.tasks = row.max = row.total = 0;
    row.min = UINT64_MAX;
  }
  state().file.disown();
  state().owner = getpid();
}

__attribute__((constructor)) void on_load() {
  state();
  pthread_atfork([] { state().mutex.lock(); }, [] { state().mutex.unlock(); },
                 [] {
                   start_afresh();
                   state().mutex.unlock();
                 });
}

__attribute__((destructor)) void on_unload() {
  const Exclusive exclusive;
  if (state().owner == getpid()) state().file.finish(all_rows());
}

}  // namespace

void Row::add_time(uint64_t nanoseconds) {
  total.fetch_add(nanoseconds, kRelaxed);
  for (uint64_t seen = min.load(kRelaxed); nanoseconds < seen;) {
    if (min.compare_exchange_weak(seen, nanoseconds, kRelaxed)) break;
  }
  for (uint64_t seen = max.load(kRelaxed); nanoseconds > seen;) {
    if (max.compare_exchange_weak(seen, nanoseconds, kRelaxed)) break;
  }
}

Domain* intern_domain(const char* text) { return intern(state().domains, text); }

Name* intern_name(const char* text) { return intern(state().names, text); }

Row& reach_first(const Domain& domain, Name& name) {
  const Exclusive exclusive;
  State& all = state();
  // A child made by clone() has run no fork handler.
  if (all.owner != getpid()) start_afresh();

  Row* row = name.rows.load(kRelaxed);
  while (row != nullptr && row->domain != &domain) row = row->next;
  if (row == nullptr) {
    row = &all.rows.emplace_back();
    row->domain = &domain;
    row->name = &name;
    row->next = name.rows.load(kRelaxed);
    name.rows.store(row, std::memory_order_release);
  }
  if (std::exchange(row->listed, true)) return *row;

  all.file.add(row_text(*row), !describes_sources(*row), all_rows);
  row->reached.store(true, std::memory_order_release);
  return *row;
}

}  // namespace collector
