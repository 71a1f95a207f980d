// A refusal records something that a model needs and this library lacks. Loading goes on after each refusal,
// so that one error can list them all.
#pragma once

#include "base/region.hpp"
#include "base/status.hpp"

namespace whittle {

class Refusals {
 public:
  explicit Refusals(Region& region) : region_(region) {}

  // `what` is an error with Code::not_in_package or Code::not_implemented, which this frees. `where` names a
  // node or tensor. If the same thing is refused again, only the first `where` is kept.
  [[gnu::cold]] void add(Status what, const char* where);
  bool empty() const { return entries_.empty(); }
  // Returns the error that lists the refusals. `path` goes into the cc-build command that the message
  // suggests.
  [[gnu::cold]] Status report(const char* path) const;

  // Set if the model is loaded without passes. The suggested command then needs --unoptimized, to keep the
  // operators that passes would replace.
  bool unoptimized = false;

 private:
  struct Entry {
    Code code;
    const char* what;
    const char* where;
  };

  Status prepend_list(Status status, Code code, const char* title) const;

  Region& region_;
  List<Entry> entries_;
};

}  // namespace whittle
