// The gates that this process has reached. The first hit of a gate takes a lock and puts its row on disk;
// later hits only touch atomic counters. Nothing is ever freed, since threads may outlive main.
#pragma once

#include <atomic>
#include <cstdint>

namespace collector {

struct Row;

// Domain and Name have the layout of ITT's handles. libittnotify creates handles of its own before it has
// loaded a collector. Those end after `next`, and their `interned` field, which ITT reserves for collectors,
// starts out null.
struct Domain {
  volatile int flags = 1;  // clients skip a domain whose flags are zero
  const char* text = nullptr;
  const void* wide_text = nullptr;
  int unused = 0;
  std::atomic<Domain*> interned{nullptr};
  Domain* next = nullptr;
};
struct Name {
  const char* text = nullptr;
  const void* wide_text = nullptr;
  int unused = 0;
  std::atomic<Name*> interned{nullptr};
  Name* next = nullptr;
  std::atomic<Row*> rows{nullptr};  // one for each domain that this name was used in
};

struct Row {
  const Domain* domain = nullptr;
  const Name* name = nullptr;
  Row* next = nullptr;
  bool listed = false;               // belongs in the file; guarded by the lock
  std::atomic<bool> reached{false};  // set once the row is written, so no gate runs before it is on disk
  std::atomic<uint64_t> marks{0};
  std::atomic<uint64_t> tasks{0};
  std::atomic<uint64_t> min{UINT64_MAX};
  std::atomic<uint64_t> max{0};
  std::atomic<uint64_t> total{0};

  void add_time(uint64_t nanoseconds);
};

// Equal texts give the same object.
Domain* intern_domain(const char* text);
Name* intern_name(const char* text);

// Both take interned handles.
Row& reach_first(const Domain& domain, Name& name);
inline Row& reach(const Domain& domain, Name& name) {
  for (Row* row = name.rows.load(std::memory_order_acquire); row != nullptr; row = row->next) {
    if (row->domain == &domain && row->reached.load(std::memory_order_acquire)) return *row;
  }
  return reach_first(domain, name);
}

}  // namespace collector
