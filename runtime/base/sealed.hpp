#pragma once

#include <cc/gates.h>

namespace whittle {

// Marks a scope that must not pass a gate, because which code runs in it depends on the inputs. The collector
// reports a gate that is passed in such a scope as late, and the tests fail on late gates.
class Sealed {
 public:
  Sealed() { change(1); }
  ~Sealed() { change(-1); }
  Sealed(const Sealed&) = delete;
  Sealed& operator=(const Sealed&) = delete;

 private:
  static void change([[maybe_unused]] int depth) {
#if CC_MODE == CC_MODE_COLLECT
    cc_impl_seal(depth);
#endif
  }
};

}  // namespace whittle
