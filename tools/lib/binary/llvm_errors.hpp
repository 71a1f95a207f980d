// Turns LLVM's errors into ours.
#pragma once

#include <llvm/Support/Error.h>

#include "support/error.hpp"
#include "support/text.hpp"

namespace tools::binary {

inline void check(llvm::Error error) {
  if (error) fail("it is cut short or damaged: {}", printable(llvm::toString(std::move(error))));
}

template <typename T>
T checked(llvm::Expected<T> result) {
  if (!result) check(result.takeError());
  return std::move(*result);
}

}  // namespace tools::binary
