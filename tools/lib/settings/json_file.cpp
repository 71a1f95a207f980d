#include "settings/json_file.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "stats/saved_text.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

constexpr int kDeepest = 32;

Json parse(const std::string& text) {
  std::vector<std::set<std::string>> keys;
  const auto check = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > kDeepest) fail("it is nested too deeply");
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key && !keys.back().insert(parsed.get<std::string>()).second) {
      fail("the key {} appears twice", parsed.dump());
    }
    return true;
  };
  try {
    return Json::parse(text, check, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    if (text.find_first_not_of(" \t\r\n") == std::string::npos) fail("it is empty");
    if (text.find("<<<<<<< ") != std::string::npos) fail("it holds an unresolved merge conflict");
    if (stats::is_lfs_pointer(text)) fail("it is {}", stats::kLfsPointer);
    if (!stats::is_utf8(text)) fail("it is not UTF-8; save it as UTF-8");
    if (text.find("\u201c") != std::string::npos) fail("it has curly quotes where JSON needs straight ones");
    throw Error(json_error_text(error));
  }
}

}  // namespace

bool has_fractions(const Json& json) {
  return json.is_structured() ? std::any_of(json.begin(), json.end(), has_fractions) : json.is_number_float();
}

std::string json_error_text(const std::exception& error) {
  const std::string_view message = error.what();
  return printable(message.substr(message.find(' ') + 1));
}

Json read_json_file(const fs::path& file, const std::string& kind, int newest_format) {
  const std::string text = stats::decode_text(read_file(file));
  Json json;
  try {
    json = parse(text);
    if (!json.is_object()) fail("it holds no JSON object");
    if (json.contains("format") && !json["format"].is_number()) fail("its \"format\" is not a number");
  } catch (const Error& error) {
    fail("{} is not {}: {}", file.string(), kind, error.what());
  }
  if (json.value("format", 1.0) > newest_format) {
    fail("{} has format {}, and this version of Whittle reads up to {}: use a newer one", file.string(),
         json["format"].dump(), newest_format);
  }
  return json;
}

}  // namespace tools
