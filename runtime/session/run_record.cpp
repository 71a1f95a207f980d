// The files that are written here are drafts in a private folder, which tools/lib/collect/ turns into what
// the user gets. Their fields end with a zero byte, and numbers are decimal.
#include "session/run_record.hpp"

#if CC_MODE == CC_MODE_COLLECT

#include <bit>
#include <cinttypes>
#include <cstdio>
#include <cstring>

#include "platform/system.hpp"

namespace whittle {
namespace {

// A trace of more nodes than this is too large for a viewer.
constexpr uint64_t kMostEvents = 500'000;

__thread NodeTimer* innermost_timer;
__thread const char* running_model;
int sessions_opened;
uint64_t events_written;

class Draft {
 public:
  // Does not open a file that exists.
  Draft(const char* folder, const char* hash, const char* ending) {
    char path[platform::kLongestPath];
    std::snprintf(path, sizeof(path), "%s/%s.%s", folder, hash, ending);
    file_ = std::fopen(path, "wbxe");
  }
  ~Draft() {
    if (file_ != nullptr) std::fclose(file_);
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  void bytes(const void* data, size_t size) const {
    if (file_ != nullptr && size > 0) std::fwrite(data, 1, size, file_);
  }
  void text(const char* field) const { bytes(field, std::strlen(field) + 1); }
  void number(int64_t field) const {
    if (file_ != nullptr) std::fprintf(file_, "%" PRId64 "%c", field, 0);
  }
  void block(const void* data, size_t size) const {
    number(static_cast<int64_t>(size));
    bytes(data, size);
  }

 private:
  std::FILE* file_;
};

const char* inputs_folder() { return platform::environment_variable("CC_COLLECT_INPUTS"); }

// All processes append to one file. It has no buffer, so each event is one write and stays whole.
std::FILE* trace_file() {
  static std::FILE* opened;
  static bool tried;
  if (!__atomic_load_n(&tried, __ATOMIC_RELAXED) && !__atomic_exchange_n(&tried, true, __ATOMIC_RELAXED)) {
    const char* const path = platform::environment_variable("CC_COLLECT_TRACE");
    std::FILE* const file = path != nullptr ? std::fopen(path, "abe") : nullptr;
    if (file != nullptr) std::setvbuf(file, nullptr, _IONBF, 0);
    __atomic_store_n(&opened, file, __ATOMIC_RELEASE);
  }
  return __atomic_load_n(&opened, __ATOMIC_ACQUIRE);
}

}  // namespace

void RunRecord::note_model(const Origin& origin, const char* hash, const char* name) {
  std::snprintf(hash_, sizeof(hash_), "%s", hash);
  std::snprintf(name_, sizeof(name_), "%s", name);
  session_ = __atomic_fetch_add(&sessions_opened, 1, __ATOMIC_RELAXED);
  trace_file();
  const char* const folder = inputs_folder();
  if (folder == nullptr) return;
  char path[platform::kLongestPath] = "";
  const Draft draft(folder, hash_, "model");
  draft.text(name_);
  // The model itself is kept only if it has no file.
  const bool has_file = origin.path != nullptr && platform::resolve_path(origin.path, path);
  draft.text(has_file ? path : "");
  draft.block(origin.bytes.begin(), has_file ? 0 : origin.bytes.size());
}

void RunRecord::note_run(const Graph& graph, Span<const Tensor> inputs, uint64_t run_number) const {
  running_model = name_;
  // Runs 1, 2, 4, 8 and so on: a stream's first inputs are often silence, with an empty state.
  const char* const folder = inputs_folder();
  if (folder == nullptr || !std::has_single_bit(run_number + 1)) return;
  char ending[64];
  std::snprintf(ending, sizeof(ending), "%012" PRIu64 "-%09d-%06d", run_number, platform::process_id(),
                session_);
  const Draft draft(folder, hash_, ending);
  draft.number(static_cast<int64_t>(inputs.size()));
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Tensor& input = inputs[index].settle();
    if (input.is_sequence()) return;  // a draft that is cut short is dropped
    draft.text(graph.inputs[index].name);
    draft.number(static_cast<int64_t>(input.type()));
    if (!input.present()) continue;
    draft.number(input.rank());
    for (int axis = 0; axis < input.rank(); ++axis) draft.number(input.dim(axis));
    if (input.type() != DType::string) draft.block(input.data(), input.bytes());
    for (int64_t at = 0; input.type() == DType::string && at < input.count(); ++at) {
      const String text = input.data<StringRef>()[at].get();
      draft.block(text.data, text.size);
    }
  }
}

NodeTimer::NodeTimer(const Node& node) : node_(node), outer_(innermost_timer) {
  if (outer_ != nullptr) outer_->pause();
  innermost_timer = this;
  resume();
  begun_ = resumed_;
}

NodeTimer::~NodeTimer() {
  pause();
  std::FILE* const file = trace_file();
  if (file != nullptr && __atomic_fetch_add(&events_written, 1, __ATOMIC_RELAXED) < kMostEvents) {
    const Value* const result = node_.output(0);
    const char* const name = *node_.name == '\0' && result != nullptr ? result->name : node_.name;
    char event[1024];
    const int size = std::snprintf(
        event, sizeof(event), "%d%c%p%c%" PRIu64 "%c%" PRIu64 "%c%" PRIu64 "%c%.255s%c%.100s%c%.400s",
        platform::process_id(), 0, static_cast<void*>(&innermost_timer), 0, begun_, 0, resumed_ - begun_, 0,
        own_time_, 0, running_model != nullptr ? running_model : "", 0, node_.op, 0, name);
    std::fwrite(event, 1, static_cast<size_t>(size) + 1, file);
  }
  innermost_timer = outer_;
  if (outer_ != nullptr) outer_->resume();
}

void NodeTimer::resume() {
  task_ = node_.gate != nullptr ? cc_impl_begin(node_.gate) : nullptr;
  if (trace_file() != nullptr) resumed_ = platform::steady_nanoseconds();
}

void NodeTimer::pause() {
  if (trace_file() != nullptr) {
    const uint64_t now = platform::steady_nanoseconds();
    own_time_ += now - resumed_;
    resumed_ = now;
  }
  cc_impl_end(&task_);
}

}  // namespace whittle

#endif
