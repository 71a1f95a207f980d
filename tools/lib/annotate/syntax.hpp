// Questions about Clang's syntax tree that both the survey and the inspection ask.
#pragma once

#include <clang/AST/ASTContext.h>

#include <filesystem>
#include <functional>
#include <string>

namespace tools::annotate {

struct Place {
  std::string file{};  // relative to the project; empty outside it
  int line = 0;
  size_t offset = 0;
};

class Places {
 public:
  Places(const clang::SourceManager& sources, std::filesystem::path root)
      : sources_(sources), root_(std::move(root)) {}
  // For a location in a macro, where the macro is used.
  Place at(clang::SourceLocation location);

 private:
  const clang::SourceManager& sources_;
  std::filesystem::path root_;
  llvm::DenseMap<clang::FileID, std::string> files_;
};

// Visits each function, variable and field at or below a declaration, templates and their instantiations
// both, but not those inside functions or lambdas.
void for_each_definition(const clang::Decl* declaration,
                         const std::function<void(const clang::ValueDecl&)>& visit);

// Visits a statement and all inside it.
void for_each_statement(const clang::Stmt* statement, const std::function<void(const clang::Stmt&)>& visit);

}  // namespace tools::annotate
