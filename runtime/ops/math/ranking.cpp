// Operators that put elements in order. Each element is mapped to an unsigned key of the same order, so all
// types share the code that sorts. NaN is above everything and equal to itself, and the two zeros are equal.
#include <algorithm>
#include <bit>

#include "kernels/simd/folds.hpp"
#include "kernels/strided.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/leniency.hpp"
#include "ops/shared/pacer.hpp"

#include CC_DOMAIN(ops_ranking)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_ranking);
namespace {

using Key = uint64_t;
using KeyAt = Key (*)(const void* elements, int64_t at);

template <class T>
Key key_at(const void* elements, int64_t at) {
  constexpr Key kSign = Key{1} << 63;
  const T element = static_cast<const T*>(elements)[at];
  if constexpr (std::is_floating_point_v<T>) {
    if (__builtin_isnan(element)) return ~Key{0};
    // Adding zero turns -0 into 0. Negative numbers have all of their bits flipped, others only the sign.
    const auto bits = std::bit_cast<int64_t>(element + 0.0);
    return bits ^ ((bits >> 63) | kSign);
  } else {
    return std::is_signed_v<T> ? static_cast<Key>(element) ^ kSign : element;
  }
}

// Negative, zero or positive, as element `a` is below, equal to or above element `b`.
using Compare = int (*)(const void* elements, int64_t a, int64_t b);

template <class T>
int compare(const void* elements, int64_t a, int64_t b) {
  const auto order = [](uint64_t left, uint64_t right) { return left < right ? -1 : left > right ? 1 : 0; };
  if constexpr (std::is_same_v<T, StringRef>) {
    const String left = static_cast<const T*>(elements)[a].get();
    const String right = static_cast<const T*>(elements)[b].get();
    const size_t common = min(left.size, right.size);
    const int difference = common == 0 ? 0 : __builtin_memcmp(left.data, right.data, common);
    return difference != 0 ? difference : order(left.size, right.size);
  } else {
    return order(key_at<T>(elements, a), key_at<T>(elements, b));
  }
}

// A tensor seen as [outer, length, inner]. Line i runs along the middle axis.
struct Lines {
  int64_t outer;
  int64_t length;
  int64_t inner;

  // The middle axis stands for the axes in [from, to).
  Lines(const Shape& shape, int from, int to)
      : outer(shape.count(0, from)), length(shape.count(from, to)), inner(shape.count(to)) {}
  int64_t count() const { return outer * inner; }
  int64_t start(int64_t line) const { return line / inner * length * inner + line % inner; }
};

struct Entry {
  Key key;
  int64_t index;

  WHITTLE_INLINE bool operator<(const Entry& other) const {
    return key != other.key ? key < other.key : index < other.index;
  }
};

// A stable merge sort that, unlike std::sort, gives up and returns false if the run is stopped. `spare` has
// room for half of the items, and `work` is the cost of a comparison.
template <class Item, class Less>
bool sort_paced(Item* items, Item* spare, int64_t count, const Less& less, int64_t work, Pacer& pacer) {
  if (count < 2) return true;
  const int64_t half = count / 2;
  if (!sort_paced(items, spare, half, less, work, pacer) ||
      !sort_paced(items + half, spare, count - half, less, work, pacer))
    return false;
  copy_bytes(spare, items, half * sizeof(Item));
  for (int64_t left = 0, right = half; left < half;) {
    if (pacer.stop(work)) return false;
    Item& next = items[left + right - half];
    next = right < count && less(items[right], spare[left]) ? items[right++] : spare[left++];
  }
  return true;
}

// The output is always sorted, and among equal elements the lower index comes first.
struct TopK {
  KeyAt key_of;
  int64_t given_axis;
  // XORed into each key: all ones to take the largest elements, or 0 for the smallest.
  Key flip;
  // For f32: FoldKernels::find(), which skips the elements that cannot be among the best.
  size_t (*find)(const float* x, size_t count, float sign, float bound) = nullptr;

  Status operator()(Call& call) const {
    const Tensor& x = call.in(0);
    int axis = 0;
    int64_t k = -1;
    TRY(resolve_axis(given_axis, x.rank(), axis));
    TRY(call.scalar(1, k));
    REQUIRE(k >= 0 && k <= x.dim(axis), "k is missing or out of range for axis %d of %s", axis,
            x.shape().text().chars);
    Shape shape = x.shape();
    shape[axis] = k;
    TRY(call.allocate(0, shape));
    TRY(call.allocate(1, shape));
    if (shape.count() == 0) return {};

    const Lines from(x.shape(), axis, axis + 1);
    const Lines to(shape, axis, axis + 1);
    const size_t size = size_of(x.type());
    Entry* candidates = nullptr;
    TRY(call.scratch(capacity(k) * call.workers().count(), candidates));
    const int64_t grain = kElementGrain / from.length + 1;
    call.workers().run(ceil_div(from.count(), grain), [&](int64_t task, int worker) {
      Entry* best = candidates + worker * capacity(k);
      Pacer pacer(call.workers());
      for (int64_t line = task * grain; line < min((task + 1) * grain, from.count()); ++line) {
        const char* elements = x.data() + from.start(line) * size;
        if (!select(elements, from, best, k, pacer)) return;
        for (int64_t rank = 0, at = to.start(line); rank < k; ++rank, at += to.inner) {
          copy_bytes(call.out(0).data() + at * size, elements + best[rank].index * from.inner * size, size);
          call.out(1).data<int64_t>()[at] = best[rank].index;
        }
      }
    });
    return {};
  }

  // Room for the k best so far, and for enough further candidates that weeding them out is rare.
  static int64_t capacity(int64_t k) { return 2 * k + 16; }

  // Leaves the k best entries in `best`, in order. Returns false if the run was stopped.
  bool select(const char* elements, const Lines& lines, Entry* best, int64_t k, Pacer& pacer) const {
    int64_t count = 0;
    // After a weeding, the worst of the k that remain.
    const Entry* bar = nullptr;
    const auto weed = [&] {
      std::nth_element(best, best + k - 1, best + count);
      count = k;
      bar = &best[k - 1];
    };
    for (int64_t index = 0; index < lines.length; ++index) {
      if (pacer.stop()) return false;
      if (bar != nullptr && lines.inner == 1 && find != nullptr) {
        const auto* x = reinterpret_cast<const float*>(elements);
        const float sign = flip != 0 ? 1 : -1;
        index += static_cast<int64_t>(find(x + index, lines.length - 1 - index, sign, sign * x[bar->index]));
      }
      best[count] = {key_of(elements, index * lines.inner) ^ flip, index};
      if ((bar == nullptr || best[count].key < bar->key) && ++count == capacity(k)) weed();
    }
    weed();
    return sort_paced(best, best + k, k, [](const Entry& a, const Entry& b) { return a < b; }, 1, pacer);
  }
};

struct Hardmax {
  KeyAt key_of;
  const void* one;
  int64_t given_axis;
  // Before opset 13, the axes from `given_axis` on count as one.
  bool flatten;

  Status operator()(Call& call) const {
    const Tensor& x = call.in(0);
    int axis = 0;
    TRY(resolve_axis(given_axis, x.rank(), axis));
    TRY(call.allocate(0, x.shape()));
    zero_bytes(call.out().data(), x.bytes());
    const Lines lines(x.shape(), axis, flatten ? x.rank() : axis + 1);
    const size_t size = size_of(x.type());
    Pacer pacer(call.workers());
    for (int64_t line = 0; line < lines.count() && lines.length > 0 && !pacer.stop(lines.length); ++line) {
      Entry best{0, 0};
      for (int64_t index = 0, at = lines.start(line); index < lines.length; ++index, at += lines.inner) {
        if (const Key key = key_of(x.data(), at); key > best.key) best = {key, at};
      }
      copy_bytes(call.out().data() + best.index * size, one, size);
    }
    return {};
  }
};

// A group of equal slices: the position of the first in the input, and their range in the sorted order.
struct Group {
  int64_t first;
  int64_t begin;
  int64_t end;
};

struct Unique {
  Compare compare_elements;
  // Empty to flatten the input.
  Ints given_axis;
  bool sorted;

  Status operator()(Call& call) const {
    const Tensor& x = call.in(0);
    Shape shape = given_axis.empty() ? Shape{x.count()} : x.shape();
    int axis = 0;
    if (!given_axis.empty()) TRY(resolve_axis(given_axis[0], x.rank(), axis));
    Lines slices(shape, axis, axis + 1);
    if (slices.length == 0 || slices.inner == 0) slices.outer = 0;

    int64_t* order = nullptr;
    Group* groups = nullptr;
    TRY(call.scratch(slices.length, order));
    TRY(call.scratch(slices.length, groups));
    Pacer pacer(call.workers());
    const int64_t count = shape[axis] = find_groups(x, slices, order, groups, pacer);
    if (!sorted) {
      Group* spare = nullptr;
      TRY(call.scratch(count / 2, spare));
      sort_paced(
          groups, spare, count, [](const Group& a, const Group& b) { return a.first < b.first; }, 1, pacer);
    }
    TRY(call.workers().check());

    TRY(call.allocate(0, shape));
    const size_t bytes = slices.inner * size_of(x.type());
    for (int64_t at = 0; at < slices.outer * count; ++at) {
      copy_bytes(call.out().data() + at * bytes,
                 x.data() + (at / count * slices.length + groups[at % count].first) * bytes, bytes);
    }
    enum : size_t { kIndices = 1, kInverse, kCounts };
    for (size_t output = kIndices; output < call.output_count(); ++output) {
      TRY(call.allocate(output, {output == kInverse ? slices.length : count}));
      auto* numbers = call.out(output).data<int64_t>();
      for (int64_t index = 0; index < count; ++index) {
        const Group& group = groups[index];
        if (output == kInverse) {
          for (int64_t member = group.begin; member < group.end; ++member) numbers[order[member]] = index;
        } else {
          numbers[index] = output == kIndices ? group.first : group.end - group.begin;
        }
      }
    }
    return {};
  }

  int64_t find_groups(const Tensor& x, const Lines& slices, int64_t* order, Group* groups,
                      Pacer& pacer) const {
    const auto compare_slices = [&](int64_t a, int64_t b) {
      for (int64_t line = 0; line < slices.count(); ++line) {
        const int64_t start = line == 0 ? 0 : slices.start(line);
        const int difference = compare_elements(x.data(), start + a * slices.inner, start + b * slices.inner);
        if (difference != 0) return difference;
      }
      return 0;
    };
    for (int64_t index = 0; index < slices.length; ++index) order[index] = index;
    const auto less = [&](int64_t a, int64_t b) { return compare_slices(a, b) < 0; };
    // Strings may be long, so comparing them counts as more work, and the pacer checks for a stop more often.
    const int64_t work = slices.count() * (x.type() == DType::string ? 256 : 1);
    // The memory of `groups` is not in use yet, so it serves as the sort's spare room.
    if (!sort_paced(order, reinterpret_cast<int64_t*>(groups), slices.length, less, work, pacer)) return 0;
    int64_t count = 0;
    for (int64_t at = 0; at < slices.length && !pacer.stop(work); ++at) {
      if (at == 0 || compare_slices(order[at - 1], order[at]) != 0) groups[count++] = {order[at], at, at};
      ++groups[count - 1].end;
    }
    return count;
  }
};

}  // namespace

WHITTLE_OPERATOR(onnx, TopK, 1, "~T|l:Tl") {
  op.attribute_to_input("k", 1);
  // The attribute is ignored: the output is always sorted, which sorted=0 allows too.
  op.flag("sorted");
  const int64_t axis = op.node().get_int("axis", -1);
  const Key flip = is_one(op, "largest", true) ? ~Key{0} : 0;
  return op.dispatch(kNumbers, [&]<class T>() {
    TopK top{key_at<T>, axis, flip};
    if constexpr (std::is_same_v<T, float>) top.find = WHITTLE_SIMD(op.isa(), FoldKernels, find);
    return op.bind(top);
  });
}

WHITTLE_OPERATOR(onnx, Hardmax, 1, "~T:T") {
  const bool flatten = op.opset() < 13;
  const int64_t axis = op.node().get_int("axis", flatten ? 1 : -1);
  return op.dispatch(kFloats, [&]<class T>() {
    static constexpr T kOne = 1;
    return op.bind(Hardmax{key_at<T>, &kOne, axis, flatten});
  });
}

WHITTLE_OPERATOR(onnx, Unique, 11, "~T:T|lll") {
  const Ints axis = op.node().get_ints("axis");
  const bool sorted = is_one(op, "sorted", true);
  return op.dispatch(kNumbers + Types<bool, StringRef>{},
                     [&]<class T>() { return op.bind(Unique{compare<T>, axis, sorted}); });
}

}  // namespace whittle
