// Which library functions change a user's files.
#pragma once

#include <cstdint>
#include <string_view>

namespace clang {
class CallExpr;
class FunctionDecl;
}  // namespace clang

namespace tools::annotate {

enum class Writing : uint8_t {
  kNo,
  kAsTold,  // the mode is a parameter of the calling function, as in a wrapper around fopen
  kYes
};

// Whether using the function may open a file for writing, or truncate, rename or remove one. `symbol` is
// Clang's name for it, and `call` is null unless it is called directly. When in doubt, as for a mode held in
// a variable, the answer is yes.
Writing writes_files(const clang::FunctionDecl& function, std::string_view symbol,
                     const clang::CallExpr* call);

// Whether this use could make the function write, supposing that it is a wrapper of the kAsTold kind.
bool may_tell_to_write(const clang::FunctionDecl& function, const clang::CallExpr* call);

}  // namespace tools::annotate
