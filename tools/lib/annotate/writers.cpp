#include "annotate/writers.hpp"

#include <clang/AST/ASTContext.h>
#include <clang/AST/Expr.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

namespace tools::annotate {
namespace {

// A symbol holds the function's class and its template arguments, so this finds make_unique<ofstream> too.
constexpr std::array kCxxWriters = {"@basic_ofstream",          "@basic_fstream",
                                    "@basic_filebuf",           "@filesystem@F@copy#",
                                    "@filesystem@F@copy_file#", "@filesystem@F@remove",
                                    "@filesystem@F@rename#",    "@filesystem@F@resize_file#"};

Writing writing_if(bool writes) { return writes ? Writing::kYes : Writing::kNo; }

Writing mode_writes(const clang::Expr& mode) {
  const auto* variable = llvm::dyn_cast<clang::DeclRefExpr>(mode.IgnoreParenCasts());
  if (variable != nullptr && llvm::isa<clang::ParmVarDecl>(variable->getDecl())) return Writing::kAsTold;
  const auto* literal = llvm::dyn_cast<clang::StringLiteral>(mode.IgnoreParenCasts());
  return writing_if(literal == nullptr || !literal->getBytes().starts_with("r") ||
                    literal->getBytes().contains('+'));
}

// Any of a wrapper's arguments may be its mode, so the match is strict enough not to accept a file name.
bool is_mode_for_reading(const clang::Expr* argument) {
  const auto* literal = llvm::dyn_cast<clang::StringLiteral>(argument->IgnoreParenCasts());
  return literal != nullptr && literal->getBytes().starts_with("r") &&
         literal->getBytes().find_first_not_of("bet", 1) == llvm::StringRef::npos;
}

// These flags have the same values on all of Linux's common architectures.
bool flags_write(const clang::Expr& flags, const clang::ASTContext& context) {
  clang::Expr::EvalResult value;
  return flags.isValueDependent() || !flags.EvaluateAsInt(value, context) ||
         (value.Val.getInt().getExtValue() & (O_ACCMODE | O_CREAT | O_TRUNC)) != 0;
}

Writing c_function_writes(const clang::FunctionDecl& function, const clang::CallExpr* call) {
  static const std::set<std::string_view> kWriters = {
      "creat",    "fallocate", "ftruncate", "mkostemp", "mkostemps", "mkstemp",
      "mkstemps", "openat2",   "pwrite",    "pwritev",  "remove",    "rename",
      "renameat", "renameat2", "rmdir",     "truncate", "unlink",    "unlinkat"};
  // With the position of the argument that says whether to write.
  static const std::map<std::string_view, unsigned> kOpeners = {{"fdopen", 1}, {"fopen", 1}, {"freopen", 1},
                                                                {"gzopen", 1}, {"open", 1},  {"openat", 2}};
  llvm::StringRef name = function.getName();
  name.consume_back("64");
  if (kWriters.contains(name)) return Writing::kYes;
  const auto opener = kOpeners.find(name);
  if (opener == kOpeners.end()) return Writing::kNo;
  if (call == nullptr || call->getNumArgs() <= opener->second) return Writing::kYes;
  const clang::Expr& how = *call->getArg(opener->second);
  return name.starts_with("open") ? writing_if(flags_write(how, function.getASTContext())) : mode_writes(how);
}

}  // namespace

Writing writes_files(const clang::FunctionDecl& function, std::string_view symbol,
                     const clang::CallExpr* call) {
  if (function.isExternC())
    return function.getIdentifier() != nullptr ? c_function_writes(function, call) : Writing::kNo;
  return writing_if(std::ranges::any_of(
      kCxxWriters, [&](const char* part) { return symbol.find(part) != std::string_view::npos; }));
}

bool may_tell_to_write(const clang::FunctionDecl& function, const clang::CallExpr* call) {
  return function.getNumParams() != 0 &&
         (call == nullptr || std::none_of(call->arg_begin(), call->arg_end(), is_mode_for_reading));
}

}  // namespace tools::annotate
