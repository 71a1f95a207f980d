// Which library functions change a user's files.
#pragma once

#include <string_view>

namespace clang {
class CallExpr;
class FunctionDecl;
}  // namespace clang

namespace tools::annotate {

// Whether using the function may open a file for writing, or truncate, rename or remove one. `symbol` is
// Clang's name for it, and `call` is null unless it is called directly. In doubt, as for a mode in a
// variable, it may.
bool writes_files(const clang::FunctionDecl& function, std::string_view symbol, const clang::CallExpr* call);

}  // namespace tools::annotate
