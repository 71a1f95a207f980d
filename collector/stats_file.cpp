#include "stats_file.hpp"

#include <sys/file.h>

#include <cstdio>
#include <cstring>
#include <string_view>

namespace collector {

StatsFile::StatsFile() {
  file_.descriptor = -1;
  cc_impl_choose_destination(&destination_, "stats");
}

void StatsFile::add(const std::string& row, bool is_gate, std::string (*all_rows)()) {
  cc_impl_journal* const journal = cc_impl_attach_journal(&destination_.journal, destination_.journal_id);
  int error = cannot_create_ != 0 ? cannot_create_ : ENOENT;
  if (!is_gate && owner_ != Owner::kUs) {
    error = 0;
  } else if (is_gate && cannot_create_ == 0 && (owner_ != Owner::kUs || !is_in_place())) {
    error = cannot_create_ = create(all_rows());
  }
  // A process that cannot make a file may still write to the one that it has open, even if that is its
  // parent's.
  if (error != 0 && owner_ != Owner::kNobody) {
    error = cc_impl_append(&file_, row.c_str());
    if (error == 0) written_ += static_cast<off_t>(row.size());
  }
  if (cc_impl_send(journal, "", row.c_str(), error) == 0) report_loss(error);
}

void StatsFile::finish(const std::string& rows) {
  if (rows.empty() || lost_ != 0) return;
  if (owner_ != Owner::kUs || !is_in_place()) {
    if (cannot_create_ == 0) create(rows);
    return;
  }
  cc_impl_file draft{};
  std::string_view(file_.path).copy(draft.path, sizeof draft.path - 1);
  if (cc_impl_create_from_stem(&draft, ".tmp", (CC_IMPL_FILE_START + rows).c_str()) != 0) return;
  if (take_from_children() && rename(draft.path, file_.path) == 0) {
    std::memcpy(draft.path, file_.path, sizeof draft.path);
    adopt(draft);
  } else {
    unlink(draft.path);
    cc_impl_release(&draft);
  }
}

void StatsFile::disown() {
  if (owner_ == Owner::kUs) owner_ = Owner::kParent;
  cannot_create_ = 0;
}

bool StatsFile::is_in_place() const {
  struct stat status{};
  return stat(file_.path, &status) == 0 && cc_impl_same_file(&status, &file_.identity) != 0;
}

int StatsFile::create(const std::string& rows) {
  cc_impl_file file{};
  const int error = cc_impl_create(&file, &destination_, (CC_IMPL_FILE_START + rows).c_str());
  if (error == 0) adopt(file);
  return error;
}

// Takes a shared lock, which lasts while any process has this open file as a descriptor or a mapping.
// take_from_children() uses it to detect forked children.
void StatsFile::adopt(const cc_impl_file& file) {
  cc_impl_release(&file_);
  file_ = file;
  owner_ = Owner::kUs;
  written_ = lseek(file_.descriptor, 0, SEEK_END);
  flock(file_.descriptor, LOCK_SH | LOCK_NB);
}

// Whether the file may be replaced. False if a forked child may still need it, or has changed it.
bool StatsFile::take_from_children() {
  cc_impl_release(&file_);
  const int descriptor = open(file_.path, O_RDWR | O_CLOEXEC);
  if (descriptor < 0) return false;
  const bool is_shared = flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  std::string start(sizeof CC_IMPL_FILE_START - 1, '\0');
  const bool is_marked = read(descriptor, start.data(), start.size()) < 0 || start != CC_IMPL_FILE_START;
  const bool has_grown = lseek(descriptor, 0, SEEK_END) != written_;
  close(descriptor);
  return !is_shared && !is_marked && !has_grown;
}

void StatsFile::report_loss(int error) {
  cc_impl_mark_loss(&file_, &destination_, error);
  if (lost_ == 0) {
    dprintf(STDERR_FILENO, "cc-collect: error: gates are lost: cannot write %s.pid-%d.csv: %s\n",
            destination_.prefix, getpid(), std::strerror(error));
  }
  lost_ = error;
}

}  // namespace collector
