// Picks the best boxes of each class that do not overlap too much.
#include <algorithm>

#include "ops/framework/operator.hpp"
#include "ops/shared/pacer.hpp"

#include CC_DOMAIN(ops_suppression)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_suppression);
namespace {

struct Box {
  float low[2];
  float high[2];

  // From a centre and a size, or from any two opposite corners.
  static Box read(const float* numbers, bool centred) {
    Box box;
    for (int axis = 0; axis < 2; ++axis) {
      const float a = numbers[axis];
      const float b = numbers[axis + 2];
      box.low[axis] = centred ? a - b / 2 : min(a, b);
      box.high[axis] = centred ? a + b / 2 : max(a, b);
    }
    return box;
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  float intersection_over_union(const Box& other) const {
    float shared = 1;
    for (int axis = 0; axis < 2; ++axis)
      shared *= max(min(high[axis], other.high[axis]) - max(low[axis], other.low[axis]), 0);
    return shared > 0 ? shared / (area() + other.area() - shared) : 0;
  }
};

struct Candidate {
  float score;
  int64_t index;

  bool operator<(const Candidate& other) const {
    return score != other.score ? score < other.score : index > other.index;
  }
};

struct Selector {
  int64_t box_count = 0;
  int64_t most = 0;
  double overlap_limit = 0;
  // NaN lets every score through.
  double score_limit = __builtin_nan("");
  bool centred = false;
  Candidate* candidates = nullptr;
  Box* kept = nullptr;

  // Writes the index of each selected box to every third element of `indices`, and returns their number.
  int64_t select(const float* boxes, const float* scores, int64_t* indices, Pacer& pacer) const {
    Candidate* end = candidates;
    for (int64_t index = 0; index < box_count; ++index) {
      if (!__builtin_isnan(scores[index]) && !(scores[index] <= score_limit)) *end++ = {scores[index], index};
    }
    // A heap is cheaper than sorting, since usually only a few of the candidates are looked at.
    std::make_heap(candidates, end);
    int64_t count = 0;
    for (; end != candidates && count < most && !pacer.stop(count + 1); --end) {
      const int64_t index = candidates->index;
      std::pop_heap(candidates, end);
      const Box box = Box::read(boxes + 4 * index, centred);
      int64_t rival = 0;
      while (rival < count && !(box.intersection_over_union(kept[rival]) > overlap_limit)) ++rival;
      if (rival < count) continue;
      kept[count] = box;
      indices[3 * count++] = index;
    }
    return count;
  }
};

Status suppress(Call& call, bool centred) {
  const Tensor& boxes = call.in(0);
  const Tensor& scores = call.in(1);
  REQUIRE(scores.rank() == 3 && boxes.shape() == Shape({scores.dim(0), scores.dim(2), 4}),
          "boxes of shape %s do not fit scores of shape %s", boxes.shape().text().chars,
          scores.shape().text().chars);
  Selector selector{.box_count = scores.dim(2), .centred = centred};
  TRY(call.scalar(2, selector.most));
  TRY(call.scalar(3, selector.overlap_limit));
  TRY(call.scalar(4, selector.score_limit));
  REQUIRE(selector.overlap_limit >= 0 && selector.overlap_limit <= 1, "iou_threshold must be from 0 to 1");
  selector.most = clamp(selector.most, 0, selector.box_count);

  const int64_t classes = scores.dim(1);
  const int64_t lists = selector.most > 0 ? scores.dim(0) * classes : 0;
  int64_t* rows = nullptr;
  TRY(call.scratch(3 * lists * selector.most, rows));
  TRY(call.scratch(selector.box_count, selector.candidates));
  TRY(call.scratch(selector.most, selector.kept));
  int64_t total = 0;
  Pacer pacer(call.workers());
  for (int64_t list = 0; list < lists && !pacer.stop(selector.box_count); ++list) {
    const int64_t batch = list / classes;
    const int64_t end = total + selector.select(boxes.data<float>() + 4 * batch * selector.box_count,
                                                scores.data<float>() + list * selector.box_count,
                                                rows + 3 * total + 2, pacer);
    for (; total < end; ++total) {
      rows[3 * total] = batch;
      rows[3 * total + 1] = list % classes;
    }
  }
  TRY(call.allocate(0, {total, 3}));
  copy_bytes(call.out().data(), rows, call.out().bytes());
  return {};
}

}  // namespace

WHITTLE_OPERATOR(onnx, NonMaxSuppression, 10, "ff|lff:l", kCostly) {
  return op.bind([centred = op.flag("center_point_box")](Call& call) { return suppress(call, centred); });
}

}  // namespace whittle
