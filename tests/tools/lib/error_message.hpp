#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "support/error.hpp"

namespace tools {

// Whether the action throws an Error whose message has these words.
inline testing::AssertionResult fails_with(const std::string& words, const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string(error.what()).find(words) != std::string::npos) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the message is: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace tools
