#include "stats/stats.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "stats/formats.hpp"
#include "stats/saved_text.hpp"
#include "stats/writer.hpp"

namespace tools::stats {
namespace {

const std::string kHeader = "domain,name,min,max,avg,total,count\n";
const std::string kRows = "ops,\"Cast<i64,f32>\",1200,45000,23100,46200,2\npasses,fusé,0,0,0,0,1\n";

struct Parsed {
  Stats stats;
  std::string warnings;
};

Parsed parse(const std::string& bytes) {
  Parsed parsed;
  parsed.stats =
      parse_csv(decode_text(bytes), "f.csv", [&](const std::string& text) { parsed.warnings += text; });
  return parsed;
}

template <class Function>
std::string error_of(Function function) {
  try {
    function();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

std::string utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

TEST(StatsCsv, ReadsTheSameGatesHoweverTheFileWasSaved) {
  const std::map<Gate, Timing> expected = {{{"ops", "Cast<i64,f32>"}, {1200, 45000, 46200, 2}},
                                           {{"passes", "fusé"}, {0, 0, 0, 1}}};
  const std::u16string wide =
      u"\ufeffdomain\tname\tmin\tmax\tavg\ttotal\tcount\r\nops\tCast<i64,f32>"
      u"\t1200\t45000\t23100\t46200\t2\r\n"
      u"passes\tfusé\t0\t0\t0\t0\t1\r\n";
  const std::string european =
      "sep=;\r\nDomain;NAME;Min;Max;Avg;Total;Count\r\n"
      "ops;Cast<i64,f32>;1200;45000;23100,5;46200;2\r\n"
      "passes;fusé;0;0;0;0;1";
  const std::string rearranged =
      "count,total,max,min,name,domain,note,\r"
      "2,\"46200\",45000,1200, \"Cast<i64,f32>\" , ops ,x,\r"
      "\"1\",,,,\"fusé\",\"passes\",,\r";
  const std::string files[] = {
      kHeader + kRows,
      "\xef\xbb\xbf" + kHeader + kRows,
      "Stats of \"the night\" build, x86\n\n" + kHeader + ",,,,,,\n" + kRows + "\n\n",
      european,
      rearranged,
      kHeader + kRows.substr(0, kRows.find('\n') + 1) + kHeader + kRows.substr(kRows.find('\n') + 1),
      utf16(wide, false),
      utf16(wide, true),
  };
  for (const std::string& file : files) {
    const Parsed parsed = parse(file);
    EXPECT_EQ(parsed.stats.gates, expected) << file;
    EXPECT_EQ(parsed.warnings, "") << file;
  }
}

TEST(StatsCsv, NumbersThatASpreadsheetFormattedCostNoGate) {
  const Parsed parsed = parse(
      "domain;name;min;max;avg;total;count\ncc.format;1,00;0;0;0;0;1\nops;Add;1.200;45 "
      "000;23100,5;4,62E+04;2,00\n");
  EXPECT_TRUE(parsed.stats.gates.contains({"ops", "Add"}));
  EXPECT_EQ(parsed.warnings,
            "f.csv:3: '1.200' is not a plain whole number, so this time or count is read as 0");
}

TEST(StatsCsv, JoinsSurrogatePairs) {
  EXPECT_EQ(decode_text(utf16(u"\ufeffa€\U0001F600", false)), "a€\U0001F600");
}

TEST(StatsCsv, ACutAtAnyByteLosesAtMostThatRowAndNeverInventsAGate) {
  const std::string last = "ops,\"Cast<i64,f32>\",1,2,3,4,55\n";
  for (size_t size = 1; size < last.size(); ++size) {
    const Parsed parsed = parse(kHeader + "ops,Add,0,0,0,0,1\n" + last.substr(0, size));
    const bool has_all_fields = size > last.rfind(',');
    EXPECT_EQ(parsed.stats.gates.size(), has_all_fields ? 2U : 1U) << size;
    EXPECT_EQ(parsed.stats.gates.contains({"ops", "Cast<i64,f32>"}), has_all_fields) << size;
    EXPECT_EQ(parsed.warnings, has_all_fields ? "" : "f.csv:3: the last row is cut off, and is ignored")
        << size;
  }
}

TEST(StatsCsv, ErrorsNameTheLineAndTheCause) {
  const std::pair<std::string, std::string> cases[] = {
      {"id,label\n1,cat\n", "f.csv is not a stats file: it lacks the header"},
      {kHeader + "ops,Add,0\n" + kRows, "f.csv:2: the row has 3 fields"},
      {kHeader + "ops,Cast<i64,f32>,0,0,0,0,1\n", "f.csv:2: the row has 8 fields"},
      {kHeader + "ops,\"Add,0,0,0,0,1\npasses,fold,0,0,0,0,1\n", "f.csv:2: a quote is never closed"},
      {kHeader + kRows + "Total,,1,2,3,4,5\n", "f.csv:4: the domain or the name is empty"},
      {kHeader + "passes,fus\xe9,0,0,0,0,1\n", "f.csv:2: the name is not UTF-8"},
      {kHeader + "ops,#NAME?,0,0,0,0,1\n", "f.csv:2: a spreadsheet replaced the name"},
      {kHeader + "cc.format,2,0,0,0,0,1\n", "f.csv has format 2, and this version of Whittle reads up to 1"},
  };
  for (const auto& one : cases) {
    const std::string error = error_of([&] { parse(one.first); });
    EXPECT_TRUE(error.starts_with(one.second)) << error;
  }
}

TEST(StatsCsv, AnUnreadableTimeCostsOneWarningAndNoGate) {
  const Parsed parsed = parse(kHeader + "ops,Add,####,-1,0,0,3\n");
  EXPECT_EQ(parsed.stats.gates.at({"ops", "Add"}), (Timing{0, 0, 0, 3}));
  EXPECT_EQ(parsed.warnings,
            "f.csv:2: '####' is not a plain whole number, so this time or count is read as 0");
}

TEST(StatsCsv, ReadsAndWritesReservedRows) {
  const std::string text = kHeader +
                           "cc.format,1,0,0,0,0,1\n"
                           "cc.late,ops Add,0,0,0,0,1\n"
                           "cc.model,ab12 /my models/a.onnx,0,0,0,0,1\n"
                           "cc.need,\"ab12 ops say \"\"a, b\"\"\",0,0,0,0,1\n"
                           "cc.source,Demo 77,0,0,0,0,1\n"
                           "ops,\" padded \",1,5,3,6,2\n";
  const Stats stats = parse(text + "cc.future,anything,0,0,0,0,1\n").stats;
  EXPECT_EQ(stats.sources, (std::set<Source>{{"Demo", "77"}}));
  EXPECT_EQ(stats.models.at("ab12"), (Model{{"/my models/a.onnx"}, {{"ops", "say \"a, b\""}}}));
  EXPECT_EQ(stats.late, (std::set<Gate>{{"ops", "Add"}}));
  EXPECT_EQ(csv_text(stats), text);
}

TEST(Stats, TheUnionIsTheSameInAnyOrder) {
  std::vector<std::string> rows = {"ops,Add,0,0,0,0,4\n", "ops,Add,5,9,7,14,2\n", "ops,Add,7,20,9,27,3\n"};
  do {
    Stats all;
    for (const std::string& row : rows) all.merge(parse(kHeader + row).stats);
    EXPECT_EQ(all.gates.at({"ops", "Add"}), (Timing{5, 20, 41, 9}));
  } while (std::ranges::next_permutation(rows).found);
}

TEST(StatsManifest, GivesGatesModelsAndSources) {
  const Stats stats = parse_manifest(R"({"format": 1, "project": "Demo", "sources": "77", "mode": "on",
      "gates": {"ops": ["Add", "Mul"]}, "models": [{"name": "a.onnx", "sha256": "ab", "needs": {"ops": ["Add"]}}]})",
                                     "m.json");
  EXPECT_EQ(stats.gates, (std::map<Gate, Timing>{{{"ops", "Add"}, {}}, {{"ops", "Mul"}, {}}}));
  EXPECT_EQ(stats.models.at("ab"), (Model{{"a.onnx"}, {{"ops", "Add"}}}));
  EXPECT_EQ(stats.sources, (std::set<Source>{{"Demo", "77"}}));
}

TEST(StatsManifest, RefusesWhatSelectsNothing) {
  const std::pair<std::string, std::string> cases[] = {
      {R"({"format": 2})", "m.json has format 2"},
      {R"({"format": 1, "mode": "off"})", "m.json is the manifest of a full or instrumented build"},
      {R"({"name": "left-pad"})", "m.json is not a package's manifest"},
      {R"({"format": 1, "mo)", "m.json is not a package's manifest"},
  };
  for (const auto& one : cases) {
    const std::string error = error_of([&] { parse_manifest(one.first, "m.json"); });
    EXPECT_TRUE(error.starts_with(one.second)) << error;
  }
}

}  // namespace
}  // namespace tools::stats
