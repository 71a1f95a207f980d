#include "collect/run_records.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/report.hpp"
#include "support/sha256.hpp"
#include "support/text.hpp"
#include "values/element_type.hpp"
#include "values/npz.hpp"

namespace tools {
namespace {

constexpr size_t kInputsOfEachModel = 4;
constexpr const char* kTraceStart = "{\"traceEvents\": [\n";

// Every call throws Error if the draft is cut short.
class Fields {
 public:
  explicit Fields(const fs::path& file) : file_(file), rest_(file_.bytes()) {}

  [[nodiscard]] bool empty() const { return rest_.empty(); }
  std::string text() {
    std::string field = take(rest_.find('\0'));
    rest_.remove_prefix(1);
    return field;
  }
  int64_t number() { return parse_number<int64_t>(text()).value_or(-1); }
  std::string block() { return take(static_cast<size_t>(number())); }

 private:
  std::string take(size_t size) {
    if (size > rest_.size()) fail("a record is cut short");
    std::string field(rest_.substr(0, size));
    rest_.remove_prefix(size);
    return field;
  }

  MappedFile file_;
  std::string_view rest_;
};

// In the Trace Event format, whose times are microseconds.
void publish_trace(const fs::path& draft, const fs::path& file) {
  if (!fs::exists(draft) || fs::is_empty(draft))
    throw Error("there is no trace, since no model ran in the instrumented runtime", kCheckFailed);
  Fields fields(draft);
  const auto microseconds = [&] { return static_cast<double>(fields.number()) / 1e3; };
  std::map<std::string, size_t> threads;
  std::vector<std::string> events;
  while (!fields.empty()) {
    Json event = {{"ph", "X"}, {"pid", fields.number()}};
    event["tid"] = threads.emplace(fields.text(), threads.size() + 1).first->second;
    event["ts"] = microseconds();
    event["dur"] = microseconds();
    event["args"]["own_us"] = microseconds();
    event["args"]["model"] = fields.text();
    event["cat"] = fields.text();
    event["name"] = fields.text();
    events.push_back(event.dump(-1, ' ', false, Json::error_handler_t::replace));
  }
  write_file_atomically(file, kTraceStart + join(events, ",\n") + "\n]}\n");
  note("wrote {} to {}", counted(events.size(), "event"), file.string());
}

std::optional<Values> read_inputs(const fs::path& draft) {
  try {
    Fields fields(draft);
    Values values;
    for (int64_t count = fields.number(); count > 0; --count) {
      const std::string name = fields.text();
      Tensor tensor{static_cast<whittle_type>(fields.number())};
      if (tensor.type == WHITTLE_UNDEFINED) continue;
      for (int64_t rank = fields.number(); rank > 0; --rank) tensor.shape.push_back(fields.number());
      if (tensor.type != WHITTLE_STRING) tensor.bytes = fields.block();
      while (tensor.type == WHITTLE_STRING && tensor.strings.size() < element_count(tensor.shape))
        tensor.strings.push_back(fields.block());
      values.push_back(tensor_value(name, std::move(tensor)));
    }
    return values;
  } catch (const Error&) {
    return std::nullopt;
  }
}

// A few distinct drafts, spread evenly from the first run to the last.
std::vector<fs::path> choose_among(std::vector<fs::path> drafts) {
  std::set<std::string> seen;
  std::erase_if(drafts, [&](const fs::path& draft) {
    return !seen.insert(sha256_of_file(draft)).second || !read_inputs(draft);
  });
  if (drafts.size() <= kInputsOfEachModel) return drafts;
  std::vector<fs::path> chosen;
  chosen.reserve(kInputsOfEachModel);
  for (size_t index = 0; index < kInputsOfEachModel; ++index)
    chosen.push_back(drafts[index * (drafts.size() - 1) / (kInputsOfEachModel - 1)]);
  return chosen;
}

// Beside the inputs goes a link to the model's file, or the model itself if it had none.
void publish_inputs_of(const fs::path& model_draft, const std::vector<fs::path>& drafts,
                       const fs::path& folder) {
  Fields model(model_draft);
  const std::string name = fs::path(model.text()).filename();
  const std::vector<fs::path> chosen = choose_among(drafts);
  if (chosen.empty())
    warn("{} will get generated inputs: it did not run, or it takes a sequence or a map", printable(name));
  fs::path own = folder / fs::path(name).stem();
  if (fs::exists(own)) own += '-' + model_draft.stem().string().substr(0, 8);
  create_folder(own);
  if (const std::string path = model.text(); !path.empty()) {
    fs::create_symlink(path, own / "model.onnx");
  } else {
    write_file_atomically(own / "model.onnx", model.block());
  }
  for (size_t index = 0; index < chosen.size(); ++index)
    write_npz(own / fmt::format("inputs-{}.npz", index + 1), read_inputs(chosen[index]).value_or(Values()));
  note("kept {} of {} in {}", counted(chosen.size(), "input"), printable(name), own.string());
}

void publish_inputs(const fs::path& drafts, const fs::path& folder) {
  std::map<std::string, std::vector<fs::path>> by_model;
  for (const fs::path& name : files_under(drafts)) {
    std::vector<fs::path>& runs = by_model[name.stem()];
    if (name.extension() != ".model") runs.push_back(drafts / name);
  }
  if (by_model.empty())
    throw Error("no inputs were kept, since no model was loaded in the instrumented runtime", kCheckFailed);
  for (const auto& [hash, runs] : by_model) publish_inputs_of(drafts / (hash + ".model"), runs, folder);
}

}  // namespace

Environment RunRecords::environment(const fs::path& drafts) const {
  Environment environment = {{"CC_COLLECT_TRACE", ""}, {"CC_COLLECT_INPUTS", ""}};
  if (fs::is_regular_file(trace) && !fs::is_empty(trace) &&
      !MappedFile(trace).bytes().starts_with(kTraceStart))
    fail("--trace would overwrite {}, which is not a trace", trace.string());
  if (!trace.empty()) environment["CC_COLLECT_TRACE"] = drafts / "events";
  if (inputs.empty()) return environment;
  if (fs::exists(inputs) && !(fs::is_directory(inputs) && fs::is_empty(inputs)))
    fail("--keep-inputs needs a new or an empty folder, and {} is neither", inputs.string());
  create_folder(drafts / "kept");
  environment["CC_COLLECT_INPUTS"] = drafts / "kept";
  return environment;
}

void RunRecords::publish(const fs::path& drafts) const {
  if (!inputs.empty()) publish_inputs(drafts / "kept", inputs);
  if (!trace.empty()) publish_trace(drafts / "events", trace);
}

}  // namespace tools
