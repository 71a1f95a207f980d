// How the commands talk to cc-runner, which is called as `cc-runner [--onnxruntime] LIBRARY STEP...`.
// web_runner.mjs takes the same steps, and so does onnxruntime_runner.py, but for bench.
//
//   Step             Meaning                                          Answer
//   (start)                                                           library FILE
//                    and for onnxruntime                              version VERSION
//   option KEY=VALUE for the sessions that follow
//   load MODEL                                                        loaded NANOSECONDS ISA
//   run IN OUT       runs on one value file and writes another        ran NANOSECONDS
//   retry IN OUT     the same, unless the last run worked             ran NANOSECONDS
//   bench            repeats the last run                             timed NANOSECONDS, for each repeat
//
// Answers are lines on standard output. An error of the library is answered by `failed CODE MESSAGE`. After
// a failed load the steps up to the next load are skipped. When the runner cannot go on, it says `fatal
// MESSAGE`.
#pragma once

namespace tools {

constexpr const char* kOnnxRuntimeFlag = "--onnxruntime";

// Stands for a line break inside an answer.
constexpr char kEscapedNewline = '\x1e';

}  // namespace tools
