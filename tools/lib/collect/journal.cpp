#include "collect/journal.hpp"

#include <cc/impl/journal.h>
#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "stats/formats.hpp"
#include "stats/row.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/report.hpp"

namespace tools {
namespace {

constexpr std::chrono::seconds kGrace(5);
constexpr std::chrono::milliseconds kPollInterval(10);

// A cc-collect that was killed leaves its journal behind.
void remove_if_abandoned(int key) {
  shmid_ds status{};
  const int id = cc_impl_journal_at(key, 0);
  if (id >= 0 && shmctl(id, IPC_STAT, &status) == 0 && status.shm_nattch == 0) shmctl(id, IPC_RMID, nullptr);
}

bool has_children() {
  pid_t ended = 0;
  while ((ended = waitpid(-1, nullptr, WNOHANG)) > 0) {
  }
  return ended == 0;
}

std::string rows_of(const std::string& record) {
  const std::string domain = record.substr(0, record.find('\0'));
  const size_t start = std::min(domain.size() + 1, record.size());
  const std::string name = record.substr(start, record.find('\0', start) - start);
  return domain.empty() ? name : stats::row_text(domain, name, {.count = 1});
}

}  // namespace

Journal::Journal() {
  // Only root's children can switch to another user, so only root opens the journal to everyone. That is
  // harmless, since it holds nothing but gate names.
  const int mode = geteuid() == 0 ? 0666 : 0600;
  for (int choice = 0; choice < CC_IMPL_JOURNAL_KEYS && id_ < 0; ++choice) {
    key_ = cc_impl_journal_key(getpid(), choice);
    remove_if_abandoned(key_);
    id_ = shmget(key_, sizeof(cc_impl_journal), IPC_CREAT | IPC_EXCL | mode);
  }
  if (cc_impl_attach_journal(&shared_, id_) != nullptr) return;
  const std::string cause = errno_text();
  shmctl(id_, IPC_RMID, nullptr);
  fail("cannot create the shared memory that guards against lost gates: {}", cause);
}

Journal::~Journal() {
  __atomic_store_n(&shared_->closed, 1, __ATOMIC_SEQ_CST);
  shmctl(id_, IPC_RMID, nullptr);
  shmdt(shared_);
}

bool Journal::has_other_users() const {
  shmid_ds status{};
  return shmctl(id_, IPC_STAT, &status) == 0 && status.shm_nattch > 1;
}

void Journal::wait_for_stragglers() const {
  const auto deadline = std::chrono::steady_clock::now() + kGrace;
  while ((has_children() || has_other_users()) && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(kPollInterval);
}

stats::Stats Journal::close() {
  __atomic_store_n(&shared_->closed, 1, __ATOMIC_SEQ_CST);
  const uint64_t used =
      std::min<uint64_t>(__atomic_load_n(&shared_->used, __ATOMIC_SEQ_CST), CC_IMPL_JOURNAL_WORDS);
  std::string text(stats::kHeader);
  for (uint64_t at = 0; at < used;) {
    // A process that is killed while adding a record leaves zeros or an incomplete record. Both are skipped.
    const uint32_t first = __atomic_load_n(&shared_->words[at], __ATOMIC_SEQ_CST);
    const uint64_t words = std::clamp<uint64_t>(first % CC_IMPL_RECORD_IS_WHOLE, 1, used - at);
    if ((first & CC_IMPL_RECORD_IS_WHOLE) != 0)
      text +=
          rows_of({reinterpret_cast<const char*>(shared_->words + at + 1), (words - 1) * sizeof(uint32_t)});
    at += words;
  }
  return stats::parse_csv(text, "the journal", [](const std::string& message) { warn("{}", message); });
}

void Journal::check_nothing_was_lost() const {
  if (const int error = __atomic_load_n(&shared_->lost, __ATOMIC_SEQ_CST); error != 0) {
    throw Error("gates were lost: a process could not write its stats file: " +
                    std::generic_category().message(error),
                kCheckFailed);
  }
  if (has_other_users() && __atomic_load_n(&shared_->needed, __ATOMIC_SEQ_CST) != 0) {
    throw Error(
        "gates may be lost: the command left an instrumented process running, and not all of its processes "
        "can write "
        "stats files. Make the command stop what it starts",
        kCheckFailed);
  }
}

}  // namespace tools
