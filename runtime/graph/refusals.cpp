#include "graph/refusals.hpp"

#include <cc/impl/tell.h>

#include <cstring>

namespace whittle {
namespace {

// About twice the number of operators. The limit keeps the cost linear for a file full of made-up names.
constexpr size_t kMostEntries = 512;
constexpr size_t kLongestText = 159;

// The message is built backwards, since within() prepends. Each quote in the path is escaped for the shell as
// '\''.
Status command_that_adds(const char* path, bool unoptimized) {
  Status status = fail(Code::not_in_package, "'%s -o PKG", unoptimized ? " --unoptimized" : "");
  for (size_t at = std::strlen(path); at-- > 0;)
    status = status.within("%s%c", path[at] == '\'' ? "'\\'" : "", path[at]);
  return status.within("To add them: cc-build PKG/share/whittle/manifest.json -m '");
}

}  // namespace

void Refusals::add(Status what, const char* where) {
  const Error& error = *what.error();
  if (error.code == Code::out_of_memory) region_.heap().fail_load(Heap::kNoMemory);
  bool is_new = error.code != Code::out_of_memory && entries_.size() < kMostEntries;
  for (const Entry& entry : entries_) is_new &= std::strncmp(entry.what, error.message, kLongestText) != 0;
  if (is_new) {
    const char* text = region_.copy_text(error.message, min(std::strlen(error.message), kLongestText));
    entries_.grow(region_) = {error.code, text, where};
  }
  what.discard();
}

Status Refusals::prepend_list(Status status, Code code, const char* title) const {
  bool any = false;
  for (size_t index = entries_.size(); index-- > 0;) {
    const Entry& entry = entries_[index];
    if (entry.code != code) continue;
    status = status.within("  %s, at '%.200s'\n", entry.what, entry.where);
    any = true;
  }
  return any ? status.within("%s:\n", title) : status;
}

Status Refusals::report(const char* path) const {
  bool implemented = true;
  for (const Entry& entry : entries_) implemented &= entry.code == Code::not_in_package;
  if (implemented) CC_IMPL_TELL_VERIFIER(entries_[0].what);
  Status status = implemented ? command_that_adds(path, unoptimized)
                              : fail(Code::not_implemented, "No package can run this model.");
  status = prepend_list(status, Code::not_in_package, "the model needs what was left out of this package");
  return prepend_list(status, Code::not_implemented, "the model needs what is not implemented");
}

}  // namespace whittle
