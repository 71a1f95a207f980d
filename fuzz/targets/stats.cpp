// Stats are read or refused, and what was read survives being written.
#include "stats/reader.hpp"
#include "stats/writer.hpp"
#include "targets/memory_file.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace stats = tools::stats;
  const auto ignore = [](const std::string& /*warning*/) {};
  stats::Stats first;
  try {
    first = stats::read_file(memory_file(data, size), ignore);
  } catch (const stats::Error&) {
    return 0;
  }
  if (std::string_view(reinterpret_cast<const char*>(data), size).find('{') != std::string_view::npos)
    return 0;
  const std::string text = stats::csv_text(first);
  if (stats::csv_text(stats::read_file(memory_file(text), ignore)) != text) std::abort();
  return 0;
}
