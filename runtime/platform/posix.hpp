// What posix.cpp shares with the files of single systems.
#pragma once

#include <ctime>

#include "platform/system.hpp"

namespace whittle::platform {

inline uint64_t nanoseconds(const timespec& time) {
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

inline uint64_t read_clock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return nanoseconds(now);
}

}  // namespace whittle::platform
