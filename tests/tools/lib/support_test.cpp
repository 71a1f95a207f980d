#include <sys/resource.h>

#include <csignal>

#include "error_message.hpp"
#include "support/command_line.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/sha256.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

using Strings = std::vector<std::string>;

TEST(Sha256, MatchesTheStandardsExample) {
  EXPECT_EQ(sha256("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(Text, GroupsDigits) {
  EXPECT_EQ(with_commas(999), "999");
  EXPECT_EQ(with_commas(-100), "-100");
  EXPECT_EQ(with_commas(-1234567), "-1,234,567");
}

TEST(Text, EscapesControlCharactersButNotAccents) { EXPECT_EQ(printable("é\x1b[2J\n"), "é\\x1b[2J\\x0a"); }

TEST(Text, TakesTheLastLines) {
  EXPECT_EQ(last_lines("a\nb\nc\n", 2), "b\nc");
  EXPECT_EQ(last_lines("a\n", 2), "a");
}

TEST(Files, AFailedAtomicWriteLeavesTheOldFileAndNothingElse) {
  const TemporaryFolder folder;
  const fs::path file = folder.path() / "new folder/file";
  write_file_atomically(file, "old");

  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{1000, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const auto failed =
      fails_with("cannot write", [&] { write_file_atomically(file, std::string(2000, 'x')); });
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);

  EXPECT_TRUE(failed);
  EXPECT_EQ(read_file(file), "old");
  EXPECT_EQ(files_under(folder.path()), std::vector<fs::path>{"new folder/file"});
}

TEST(Files, AnUnchangedFileIsNotRewritten) {
  const TemporaryFolder folder;
  EXPECT_TRUE(write_file_if_changed(folder.path() / "file", "a"));
  EXPECT_FALSE(write_file_if_changed(folder.path() / "file", "a"));
  EXPECT_TRUE(write_file_if_changed(folder.path() / "file", "b"));
}

TEST(Process, ReportsLinesEnvironmentAndStatus) {
  Strings lines;
  const Exit exit = run_process({.arguments = {"sh", "-c", "echo $WORD; pwd >&2; printf last; exit 3"},
                                 .environment = {{"WORD", "two words"}},
                                 .folder = "/",
                                 .on_line = [&](std::string_view line) { lines.emplace_back(line); },
                                 .errors_to_output = true});
  EXPECT_EQ(lines, (Strings{"two words", "/", "last"}));
  EXPECT_EQ(exit.describe(), "exited with status 3");
}

TEST(Process, ReportsASignalAsAShellDoes) {
  const Exit exit = run_process({.arguments = {"sh", "-c", "kill -KILL $$"}});
  EXPECT_EQ(exit.signal, SIGKILL);
  EXPECT_EQ(exit.status, 137);
}

TEST(Process, NamesAProgramThatCannotStart) {
  EXPECT_TRUE(fails_with("cannot run /no/such/program: No such file",
                         [] { run_process({.arguments = {"/no/such/program"}}); }));
}

TEST(Process, IsKilledAtItsTimeout) {
  const Exit exit = run_process({.arguments = {"sleep", "1000"}, .timeout = std::chrono::milliseconds(10)});
  EXPECT_TRUE(exit.timed_out);
  EXPECT_FALSE(exit.ok());
}

TEST(Process, AnInterruptReachesGrandchildren) {
  // The inner shell signals us. It speaks only if the signal comes back to it.
  const std::string inner =
      "trap \"echo stopped; exit\" TERM; kill -TERM $0; for i in $(seq 300); do sleep 0.1; done";
  Strings lines;
  const Process process{.arguments = {"sh", "-c", "trap : TERM; sh -c '" + inner + "' $PPID; :"},
                        .on_line = [&](std::string_view line) { lines.emplace_back(line); },
                        .error_file = "/dev/null"};
  EXPECT_THROW(run_process(process), Interrupted);
  EXPECT_EQ(lines, Strings{"stopped"});
}

struct Parsed {
  Strings models;
  Strings files;
  Strings command;
  std::optional<int> threads;
  bool json = false;
  int status = -1;

  explicit Parsed(std::vector<const char*> arguments) {
    CommandLine command_line("demo", "", {"demo"});
    command_line.option("-m,--model", "MODEL", models, "");
    command_line.option("--threads", "N", threads, "");
    command_line.option("FILES", "", files, "");
    command_line.trailing_command(command);
    arguments.insert(arguments.begin(), "demo");
    status = command_line.run(static_cast<int>(arguments.size()), arguments.data(), [] { return kDone; });
    json = command_line.json();
  }
};

TEST(CommandLine, AnOptionTakesOneValueInAnySpellingAndRepeats) {
  const Parsed parsed({"-m", "[a,b]", "x", "-m=c=d", "--model=e, f", "[y,z]", "--threads", "2"});
  EXPECT_EQ(parsed.models, (Strings{"[a,b]", "c=d", "e, f"}));
  EXPECT_EQ(parsed.files, (Strings{"x", "[y,z]"}));
  EXPECT_EQ(parsed.threads, 2);
}

TEST(CommandLine, TheTrailingCommandIsNotParsed) {
  const Parsed parsed({"--", "app", "-m=x", "--json", "--"});
  EXPECT_EQ(parsed.command, (Strings{"app", "-m=x", "--json", "--"}));
  EXPECT_FALSE(parsed.json);
}

TEST(CommandLine, BadUsageHasStatusTwo) {
  EXPECT_EQ(Parsed({"--threads", "2x"}).status, kBadInput);
  EXPECT_EQ(Parsed({"--threads", "1", "--threads", "2"}).status, kBadInput);
  EXPECT_EQ(Parsed({"--unknown"}).status, kBadInput);
  EXPECT_EQ(Parsed({"-m"}).status, kBadInput);
  EXPECT_EQ(Parsed({"-m", ""}).status, kBadInput);
  EXPECT_EQ(Parsed({"--"}).status, kBadInput);
}

}  // namespace
}  // namespace tools
