// How the commands talk to cc-tracer, which is called as
//
//   cc-tracer FOLDER CACHE IGNORED_FOLDER... -- NAME=VALUE... -- COMMAND...
//
// It runs the command with those variables, ends as the command does, and leaves records in FOLDER/records.
// Each is a letter, a text and a NUL. Paths are absolute, and no folder in them is a link.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <string>

namespace tools {

constexpr const char* kTraceRecords = "records";

// Beside the copy of a file, FOLDER/N.inode has what inode_of() gave for it.
constexpr const char* kInodeSuffix = ".inode";

// For a file that the command only appended to, FOLDER/N.appended holds an upper bound on the bytes it added.
constexpr const char* kAppendedSuffix = ".appended";

inline std::string inode_of(const std::filesystem::path& file) {
  struct stat status{};
  return lstat(file.c_str(), &status) == 0 ? std::to_string(status.st_ino) : "";
}

enum class TraceRecord : char {
  // The path was about to be changed. For the Nth such record, FOLDER/N is what was there, if anything was.
  kTouched = 'T',
  kStarted = 'S',  // a program
  kOpened = 'O',   // for reading: a library or a program
  kLoaded = 'L',   // a file that was mapped as code
  kScratch = 'C',  // a file that it read in a folder where the cache keeps a project's build or sources
  kGate = 'G',     // a removed gate was reached, or a model refused; see cc/impl/tell.h
  kAborted = 'A',  // a program
  kGap = 'X',      // why the records are not complete
  kNotRun = 'N',   // why the command could not be started
};

}  // namespace tools
