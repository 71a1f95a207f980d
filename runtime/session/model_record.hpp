#pragma once

#include <cc/gates.h>

#include "onnx/reader.hpp"
#include "session/run_record.hpp"

namespace whittle {

// In an instrumented build, the gates that this thread passes in the record's lifetime are recorded as needed
// by this model. `allowance` limits what reading it may cost.
class ModelRecord {
 public:
#if CC_MODE == CC_MODE_COLLECT
  ModelRecord(const Origin& origin, uint64_t allowance, RunRecord& runs);
  ~ModelRecord() { cc_impl_model_end(); }
#else
  ModelRecord(const Origin& /*origin*/, uint64_t /*allowance*/, RunRecord& /*runs*/) {}
#endif
  ModelRecord(const ModelRecord&) = delete;
  ModelRecord& operator=(const ModelRecord&) = delete;
};

}  // namespace whittle
