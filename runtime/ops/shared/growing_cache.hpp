// A key-value cache that an application feeds back from one run to the next.
//
// A cache is dense to its user, so a new token moves every head but the first, and no copy could be spared.
// But an application that only hands the cache back never looks at it. So the elements are kept in a store
// that has spare rows after each head's, and the tensor's own memory is written only when Tensor::settle() is
// called. Pasts and presents share a store, whose rows never change while a tensor needs them. If a past is
// fed twice, the first run gets the rows after it, and the second a store of its own. Nobody outside sees a
// store, so writing into a settled tensor affects no other.
//
// An application that does look, as one does that holds numpy arrays, gets dense tensors from then on. Those
// reuse the memory of the step before last, which spares the page faults that would cost more than the copy.
#pragma once

#include "ops/framework/setup.hpp"

namespace whittle {

// Where a tensor's elements are. A lane is all that has one position on the axes before the one that grows.
struct Lanes {
  char* data = nullptr;
  // In bytes.
  int64_t stride = 0;
};

// The lanes of an input that may not be settled. They stay valid until the kernel settles that input.
Lanes lanes_of(const Tensor& tensor, int axis);

// One cache of one node.
class GrowingCache {
 public:
  Status prepare(const Setup& op);

  // Makes an output of `shape`, which is input `past` made longer along `axis`. The caller then writes the
  // new rows through `lanes`. An absent past counts as empty.
  Status extend(Call& call, size_t past, size_t output, const Shape& shape, int axis, Lanes& lanes) const;

 private:
  // Its buffer holds the memory that the last cache to be freed left behind. Caches may outlive the session,
  // so each has a reference to it.
  const Tensor* spare_ = nullptr;
};

}  // namespace whittle
