#include "ops/shared/growing_cache.hpp"

#include "platform/system.hpp"

namespace whittle {
namespace {

// A smaller cache is copied in less time than it takes to map its pages.
constexpr int64_t kLeastCacheBytes = 16384;
// Pages that are never written take no memory, so both a store and a tensor reserve this many times their
// need. A store that is full all the same is copied to a new one.
constexpr int64_t kHeadroom = 4;
// While a store is copied the cache is held twice, so one that starts with a short prompt gets room for a
// long text.
constexpr int64_t kLeastStoreBytes = int64_t{2} << 20;

// The start of some reserved pages.
struct alignas(kCacheLine) Pages {
  size_t size;

  template <class Header>
  static Header* reserve(size_t data_size) {
    const size_t size = sizeof(Header) + data_size;
    void* memory = platform::reserve_pages(size);
    if (memory == nullptr) return nullptr;
    auto* header = new (memory) Header();
    header->size = size;
    return header;
  }
  static void release(Pages* pages) {
    if (pages != nullptr) platform::release_pages(pages, pages->size);
  }
};

// The lanes follow it. Lengths are in bytes of one lane.
struct Store : Pages {
  size_t references;
  int64_t lane_count;
  int64_t stride;
  // How much is taken by tensors.
  int64_t length;

  Lanes lanes() { return {reinterpret_cast<char*>(this + 1), stride}; }
  bool change_length(int64_t from, int64_t to) {
    return __atomic_compare_exchange_n(&length, &from, to, false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
  }
};

// The memory of a cache tensor: this, a Buffer, and the dense data.
struct Cache : Pages {
  Tensor spare;
  Store* store;
  // The part of each of the store's lanes that this tensor added.
  int64_t begin;
  int64_t end;
  bool locked;
  // Whether the data is still to be written.
  bool pending;
  bool looked_at;

  Buffer* buffer() { return reinterpret_cast<Buffer*>(this + 1); }
  static Cache& of(Buffer* buffer) { return reinterpret_cast<Cache*>(buffer)[-1]; }

  void lock() {
    for (unsigned turn = 0; __atomic_exchange_n(&locked, true, __ATOMIC_ACQUIRE); ++turn)
      platform::relax(turn);
  }
  void unlock() { __atomic_store_n(&locked, false, __ATOMIC_RELEASE); }

  // If nothing was added after this tensor's rows, they are free again for another run from the same past.
  void leave_store() {
    if (store == nullptr) return;
    store->change_length(end, begin);
    if (__atomic_sub_fetch(&store->references, 1, __ATOMIC_ACQ_REL) == 0) Pages::release(store);
    store = nullptr;
  }
};

Cache* exchange_spare(const Tensor& spare, Cache* cache) {
  return __atomic_exchange_n(static_cast<Cache**>(spare.buffer()->data()), cache, __ATOMIC_ACQ_REL);
}

void copy_lanes(Workers workers, Lanes from, Lanes to, int64_t count, int64_t length) {
  constexpr int64_t kBytesInTask = 65536;
  if (length == 0) return;
  workers.run_ranges(count, ceil_div(kBytesInTask, length), [&](int64_t lane, int64_t end) {
    for (; lane < end; ++lane) copy_bytes(to.data + lane * to.stride, from.data + lane * from.stride, length);
  });
}

void settle_cache(Buffer* buffer) {
  Cache& cache = Cache::of(buffer);
  if (__atomic_load_n(&cache.looked_at, __ATOMIC_ACQUIRE)) return;
  cache.lock();
  if (cache.pending) {
    copy_lanes(Workers(), cache.store->lanes(), {static_cast<char*>(buffer->data()), cache.end},
               cache.store->lane_count, cache.end);
    cache.pending = false;
    // With another reference, a run may be reading the store.
    if (__atomic_load_n(&buffer->references, __ATOMIC_ACQUIRE) == 1) cache.leave_store();
  }
  __atomic_store_n(&cache.looked_at, true, __ATOMIC_RELEASE);
  cache.unlock();
}

void release_cache(Buffer* buffer) {
  Cache& cache = Cache::of(buffer);
  cache.leave_store();
  const Tensor spare = cache.spare;
  cache.spare.reset();
  Pages::release(exchange_spare(spare, &cache));
}

void release_spare(Buffer* buffer) {
  Pages::release(*static_cast<Cache**>(buffer->data()));
  Heap::release(buffer);
}

constexpr Custodian kCacheCustodian{settle_cache, release_cache};
constexpr Custodian kSpareCustodian{nullptr, release_spare};

Cache* cache_of(const Tensor& tensor) {
  Buffer* buffer = tensor.buffer();
  return buffer != nullptr && buffer->custodian == &kCacheCustodian ? &Cache::of(buffer) : nullptr;
}

// The store that holds the tensor's elements, if it is still to be settled and has this many lanes.
Store* store_of(const Tensor& tensor, int64_t lane_count) {
  Cache* cache = cache_of(tensor);
  if (cache == nullptr) return nullptr;
  cache->lock();
  Store* store = cache->pending ? cache->store : nullptr;
  cache->unlock();
  if (store == nullptr || store->lane_count == lane_count) return store;
  tensor.settle();
  return nullptr;
}

// Null if the system has no addresses left.
Cache* make_cache(const Tensor& spare, size_t bytes) {
  Cache* cache = exchange_spare(spare, nullptr);
  if (cache == nullptr || cache->size < sizeof(Cache) + sizeof(Buffer) + bytes) {
    Pages::release(cache);
    cache = Pages::reserve<Cache>(sizeof(Buffer) + kHeadroom * bytes);
    if (cache == nullptr) return nullptr;
  }
  cache->spare = spare;
  cache->pending = cache->looked_at = false;
  new (cache->buffer()) Buffer{1, 0, nullptr, 0, 0, nullptr, nullptr, &kCacheCustodian};
  return cache;
}

// Whether the application has seen the past's elements, and so is likely to want those of the present too.
bool is_watched(const Tensor& past) {
  if (past.count() == 0) return false;
  const Cache* cache = cache_of(past);
  return cache != nullptr ? __atomic_load_n(&cache->looked_at, __ATOMIC_ACQUIRE) : past.buffer() == nullptr;
}

}  // namespace

Lanes lanes_of(const Tensor& tensor, int axis) {
  if (Store* store = store_of(tensor, tensor.shape().count(0, axis))) return store->lanes();
  return {const_cast<char*>(tensor.data()),
          tensor.shape().count(axis) * static_cast<int64_t>(size_of(tensor.type()))};
}

Status GrowingCache::prepare(const Setup& op) {
  Tensor spare;
  TRY(spare.allocate({}, DType::u8, {sizeof(Cache*)}));
  *spare.data<Cache*>() = nullptr;
  spare.buffer()->custodian = &kSpareCustodian;
  spare_ = op.model().keep(spare);
  return {};
}

Status GrowingCache::extend(Call& call, size_t past, size_t output, const Shape& shape, int axis,
                            Lanes& lanes) const {
  TRY(shape.check());
  const Tensor& before = call.peek(past);
  const Value& result = *call.node().outputs[output];
  const auto size = static_cast<int64_t>(size_of(result.type.element));
  const int64_t lane_count = shape.count(0, axis);
  const int64_t length = shape.count(axis) * size;
  const int64_t seen = before.count() != 0 ? before.shape().count(axis) * size : 0;
  const Lanes old = seen != 0 ? lanes_of(before, axis) : Lanes();

  // Reserved pages are not counted, so a session with a memory limit does without them. So does a 32-bit
  // system, which has few addresses to spare.
  const bool may_grow = !kIs32Bit && result.port >= 0 && length > seen &&
                        lane_count * length >= kLeastCacheBytes && !call.run().memory.heap->limited() &&
                        !call.destination(output).present();
  Cache* cache = may_grow ? make_cache(*spare_, lane_count * length) : nullptr;
  if (cache != nullptr) {
    call.out(output) = Tensor(cache->buffer(), result.type.element, shape);
  } else {
    TRY(call.allocate(output, shape));
  }
  lanes = {call.out(output).data(), length};

  if (cache != nullptr && !is_watched(before)) {
    Store* store = seen != 0 ? store_of(before, lane_count) : nullptr;
    const bool in_place = store != nullptr && length <= store->stride && store->change_length(seen, length);
    if (!in_place) {
      const int64_t stride = round_up(max(kHeadroom * length, kLeastStoreBytes / lane_count), kCacheLine);
      store = Pages::reserve<Store>(lane_count * stride);
      if (store != nullptr) {
        store->lane_count = lane_count;
        store->stride = stride;
        store->length = length;
      }
    }
    if (store != nullptr) {
      __atomic_add_fetch(&store->references, 1, __ATOMIC_RELAXED);
      cache->store = store;
      cache->begin = seen;
      cache->end = length;
      cache->pending = true;
      lanes = store->lanes();
    }
    if (in_place) return {};
  }
  copy_lanes(call.workers(), old, lanes, lane_count, seen);
  return {};
}

}  // namespace whittle
