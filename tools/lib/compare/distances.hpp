// Element-wise distances between two arrays of numbers. distances.cpp is the only file that compiles xtensor.
#pragma once

#include <span>
#include <vector>

namespace tools {

struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

struct Distances {
  // |actual - expected|. Zero between two NaNs or equal infinities, infinite between either and anything
  // else.
  std::vector<long double> errors;
  // Where the error is over absolute + relative * |expected|, as in numpy.isclose.
  std::vector<unsigned char> too_far;
};

Distances measure_distances(std::span<const long double> actual, std::span<const long double> expected,
                            const Tolerance& tolerance);

}  // namespace tools
