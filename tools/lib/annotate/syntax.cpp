#include "annotate/syntax.hpp"

#include <clang/AST/DeclFriend.h>
#include <clang/AST/DeclTemplate.h>
#include <clang/AST/Stmt.h>
#include <clang/Basic/FileManager.h>
#include <clang/Basic/SourceManager.h>

namespace tools::annotate {
namespace {

using llvm::dyn_cast;
using Visit = std::function<void(const clang::ValueDecl&)>;

// Skips explicit specializations, which are visited where they are written.
template <typename Template>
void visit_instantiations(const clang::Decl* declaration, const Visit& visit) {
  const auto* found = dyn_cast<Template>(declaration);
  if (found == nullptr || !found->isCanonicalDecl()) return;
  for (const auto* instance : found->specializations()) {
    if (instance->getTemplateSpecializationKind() != clang::TSK_ExplicitSpecialization)
      for_each_definition(instance, visit);
  }
}

}  // namespace

Place Places::at(clang::SourceLocation location) {
  if (location.isInvalid()) return {};
  const auto [id, offset] = sources_.getDecomposedExpansionLoc(location);
  const auto [entry, is_new] = files_.try_emplace(id);
  if (const clang::OptionalFileEntryRef file = sources_.getFileEntryRefForID(id); is_new && file) {
    const std::filesystem::path path = sources_.getFileManager().getCanonicalName(*file).str();
    const std::filesystem::path relative = path.lexically_relative(root_);
    if (!relative.empty() && *relative.begin() != "..") entry->second = relative;
  }
  if (entry->second.empty()) return {};
  return {entry->second, static_cast<int>(sources_.getLineNumber(id, offset)), offset};
}

void for_each_definition(const clang::Decl* declaration, const Visit& visit) {
  if (llvm::isa<clang::FunctionDecl, clang::VarDecl, clang::FieldDecl>(declaration)) {
    visit(*llvm::cast<clang::ValueDecl>(declaration));
  } else if (const auto* befriended = dyn_cast<clang::FriendDecl>(declaration)) {
    if (befriended->getFriendDecl() != nullptr) for_each_definition(befriended->getFriendDecl(), visit);
  } else if (const auto* generic = dyn_cast<clang::TemplateDecl>(declaration)) {
    if (generic->getTemplatedDecl() != nullptr) for_each_definition(generic->getTemplatedDecl(), visit);
    visit_instantiations<clang::FunctionTemplateDecl>(declaration, visit);
    visit_instantiations<clang::ClassTemplateDecl>(declaration, visit);
    visit_instantiations<clang::VarTemplateDecl>(declaration, visit);
  } else if (const auto* scope = dyn_cast<clang::DeclContext>(declaration)) {
    if (const auto* record = dyn_cast<clang::CXXRecordDecl>(declaration);
        record != nullptr && record->isLambda())
      return;
    for (const clang::Decl* inner : scope->decls()) for_each_definition(inner, visit);
  }
}

void for_each_statement(const clang::Stmt* statement, const std::function<void(const clang::Stmt&)>& visit) {
  if (statement == nullptr) return;
  visit(*statement);
  for (const clang::Stmt* child : statement->children()) for_each_statement(child, visit);
}

}  // namespace tools::annotate
