#pragma once

#include <cc/gates.h>

namespace whittle {

// Code that must not pass a gate, because what it reaches depends on inputs. The collector reports any that
// it does pass as late, and the tests fail on those.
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
