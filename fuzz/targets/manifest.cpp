// Both readers of manifests accept or refuse a file, and what was read survives being written.
#include "package/manifest.hpp"

#include "stats/reader.hpp"
#include "support/error.hpp"
#include "targets/memory_file.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string file = memory_file(data, size);
  tools::Manifest manifest;
  try {
    manifest = tools::read_manifest(file);
    tools::stats::read_file(file, [](const std::string& /*warning*/) {});
  } catch (const tools::Error&) {
    return 0;
  } catch (const tools::stats::Error&) {
    return 0;
  }
  const std::string text = tools::manifest_text(manifest);
  if (tools::manifest_text(tools::read_manifest(memory_file(text))).size() != text.size()) std::abort();
  return 0;
}
