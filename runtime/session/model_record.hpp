#pragma once

#include <cc/gates.h>

#include "base/file.hpp"

namespace whittle {

// In an instrumented build, the gates that this thread passes in the record's lifetime are recorded as needed
// by this model. `path` may be null.
class ModelRecord {
 public:
#if CC_MODE == CC_MODE_COLLECT
  ModelRecord(Bytes bytes, const char* path);
  ~ModelRecord() { cc_impl_model_end(); }
#else
  ModelRecord(Bytes /*bytes*/, const char* /*path*/) {}
#endif
  ModelRecord(const ModelRecord&) = delete;
  ModelRecord& operator=(const ModelRecord&) = delete;
};

}  // namespace whittle
