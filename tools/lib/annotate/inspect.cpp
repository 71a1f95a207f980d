#include "annotate/inspect.hpp"

#include <clang/AST/ASTConsumer.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Lex/MacroArgs.h>
#include <clang/Lex/Preprocessor.h>
#include <clang/Sema/Sema.h>
#include <clang/Sema/SemaConsumer.h>
#include <clang/Sema/TemplateInstCallback.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "annotate/syntax.hpp"

namespace tools::annotate {
namespace {

using llvm::dyn_cast;
using llvm::isa;

constexpr size_t kManyCases = 4;
constexpr size_t kManyNodes = 300;

class MacroWatcher : public clang::PPCallbacks {
 public:
  MacroWatcher(clang::Preprocessor& preprocessor, const std::filesystem::path& root, Inspection& found)
      : preprocessor_(preprocessor), places_(preprocessor.getSourceManager(), root), found_(found) {}

  void MacroExpands(const clang::Token& token, const clang::MacroDefinition& /*definition*/,
                    clang::SourceRange /*range*/, const clang::MacroArgs* arguments) override {
    const llvm::StringRef macro = token.getIdentifierInfo()->getName();
    const bool is_switch = macro == "CC_SWITCH" || macro == "CC_OPTIONAL_SWITCH";
    if (arguments == nullptr ||
        !(is_switch || macro == "CC_SCOPE" || macro == "CC_OPTIONAL" || macro == "CC_FACTORY"))
      return;
    const Place place = places_.at(token.getLocation());
    if (place.file.empty()) return;
    found_.written.insert({text(arguments->getUnexpArgument(0)),
                           text(arguments->getUnexpArgument(1)) + (is_switch ? "<>" : ""), place.file,
                           place.line});
  }

 private:
  // Literals are joined, and macros that stand for them are expanded.
  [[nodiscard]] std::string text(const clang::Token* token) const {
    std::string joined;
    for (; token->isNot(clang::tok::eof); ++token) joined += text(*token);
    return joined;
  }

  [[nodiscard]] std::string text(const clang::Token& token) const {
    const std::string word = preprocessor_.getSpelling(token);
    if (token.is(clang::tok::string_literal)) return word.substr(1, word.size() - 2);
    const clang::MacroInfo* macro =
        token.isAnyIdentifier() ? preprocessor_.getMacroInfo(token.getIdentifierInfo()) : nullptr;
    const bool is_literal =
        macro != nullptr && macro->getNumTokens() == 1 && macro->tokens()[0].is(clang::tok::string_literal);
    return is_literal ? text(macro->tokens()[0]) : word;
  }

  clang::Preprocessor& preprocessor_;
  Places places_;
  Inspection& found_;
};

// The characters of a cc::Text that is a template argument.
std::string text_of(const clang::TemplateArgument& argument) {
  const clang::APValue& letters =
      llvm::cast<clang::TemplateParamObjectDecl>(argument.getAsDecl())->getValue().getStructField(0);
  std::string text;
  for (unsigned i = 0; i < letters.getArrayInitializedElts(); ++i) {
    if (const int64_t letter = letters.getArrayInitializedElt(i).getInt().getExtValue())
      text += static_cast<char>(letter);
  }
  return text;
}

class TemplateWatcher : public clang::TemplateInstantiationCallback {
 public:
  TemplateWatcher(Places& places, Inspection& found) : places_(places), found_(found) {}

  void initialize(const clang::Sema& /*sema*/) override {}
  void finalize(const clang::Sema& /*sema*/) override {}
  void atTemplateEnd(const clang::Sema& /*sema*/,
                     const clang::Sema::CodeSynthesisContext& /*step*/) override {}

  void atTemplateBegin(const clang::Sema& sema, const clang::Sema::CodeSynthesisContext& step) override {
    const auto* gate = llvm::dyn_cast_or_null<clang::ClassTemplateSpecializationDecl>(step.Entity);
    if (gate == nullptr || step.Kind != clang::Sema::CodeSynthesisContext::TemplateInstantiation ||
        gate->getName() != "Gate" ||
        gate->getSpecializedTemplate()->getQualifiedNameAsString() != "cc::Gate") {
      return;
    }
    // Attribute the gate to the innermost instantiation step in the unit's own file, or else in the project.
    Place place;
    bool in_main_file = false;
    for (const clang::Sema::CodeSynthesisContext& outer : sema.CodeSynthesisContexts) {
      const Place candidate = places_.at(outer.PointOfInstantiation);
      if (candidate.file.empty()) continue;
      const bool is_main = sema.getSourceManager().isInMainFile(outer.PointOfInstantiation);
      if (is_main || !in_main_file) place = candidate;
      in_main_file |= is_main;
    }
    const auto* domain = llvm::cast<clang::ClassTemplateSpecializationDecl>(
        gate->getTemplateArgs()[0].getAsType()->getAsCXXRecordDecl());
    found_.instantiated.insert(
        {text_of(domain->getTemplateArgs()[0]), text_of(gate->getTemplateArgs()[1]), place.file, place.line});
  }

 private:
  Places& places_;
  Inspection& found_;
};

bool declares(const clang::Stmt* statement, llvm::StringRef prefix) {
  const auto* declarations = dyn_cast<clang::DeclStmt>(statement);
  const auto* variable =
      declarations == nullptr ? nullptr : dyn_cast<clang::VarDecl>(*declarations->decl_begin());
  return variable != nullptr && variable->getName().starts_with(prefix);
}

bool does_nothing(const clang::Stmt* statement) {
  if (const auto* block = dyn_cast<clang::CompoundStmt>(statement))
    return std::ranges::all_of(block->body(), does_nothing);
  if (const auto* exit = dyn_cast<clang::ReturnStmt>(statement)) return exit->getRetValue() == nullptr;
  return isa<clang::NullStmt, clang::BreakStmt>(statement);
}

// CC_OPTIONAL expands to (cc_impl_mark(...), true).
bool is_optional_gate(const clang::Stmt* statement) {
  const auto* expression = dyn_cast<clang::Expr>(statement);
  const auto* comma =
      expression == nullptr ? nullptr : dyn_cast<clang::BinaryOperator>(expression->IgnoreParenCasts());
  const auto* call =
      comma == nullptr || !comma->isCommaOp() ? nullptr : dyn_cast<clang::CallExpr>(comma->getLHS());
  return call != nullptr && call->getDirectCallee() != nullptr &&
         call->getDirectCallee()->getNameAsString() == "cc_impl_mark";
}

class Inspector : public clang::SemaConsumer {
 public:
  Inspector(const clang::SourceManager& sources, const std::filesystem::path& root, Inspection& found)
      : places_(sources, root), found_(found) {}

  void InitializeSema(clang::Sema& sema) override {
    sema.TemplateInstCallbacks.push_back(std::make_unique<TemplateWatcher>(places_, found_));
  }

  void HandleTranslationUnit(clang::ASTContext& context) override {
    if (context.getDiagnostics().hasErrorOccurred()) return;
    for_each_definition(context.getTranslationUnitDecl(), [&](const clang::ValueDecl& definition) {
      const auto* function = dyn_cast<clang::FunctionDecl>(&definition);
      // In an instantiation, `if constexpr` may leave a gate's block empty.
      if (function == nullptr || function->isTemplateInstantiation() ||
          places_.at(function->getLocation()).file.empty())
        return;
      for_each_statement(function->getBody(), [&](const clang::Stmt& statement) { inspect(statement); });
    });
  }

 private:
  void add(const clang::Stmt& statement, const char* kind, const std::string& message) {
    const Place place = places_.at(statement.getBeginLoc());
    if (!place.file.empty()) found_.findings.insert({place.file, place.line, kind, message});
  }

  void inspect(const clang::Stmt& statement) {
    if (const auto* block = dyn_cast<clang::CompoundStmt>(&statement)) {
      for (const auto* part = block->body_begin(); part != block->body_end(); ++part) {
        if (declares(*part, "cc_impl_scope_") && std::all_of(part + 1, block->body_end(), does_nothing)) {
          add(**part, "removes_nothing", "this gate removes nothing: no code follows it in its block");
        }
        if (is_optional_gate(*part))
          add(**part, "removes_nothing", "this gate removes nothing: its result is not used");
      }
    } else if (const auto* choice = dyn_cast<clang::IfStmt>(&statement)) {
      const auto* branch = dyn_cast<clang::CompoundStmt>(choice->getThen());
      const bool is_empty =
          isa<clang::NullStmt>(choice->getThen()) || (branch != nullptr && branch->body_empty());
      if (is_empty && choice->getCond() != nullptr && is_optional_gate(choice->getCond())) {
        add(statement, "removes_nothing", "this gate removes nothing: its branch is empty");
      }
    } else if (const auto* selection = dyn_cast<clang::SwitchStmt>(&statement)) {
      inspect_switch(*selection);
    }
  }

  // Reports a switch over types that has no gate. A switch counts as one if it instantiates a template many
  // times, or if it is long and its condition mentions "type".
  void inspect_switch(const clang::SwitchStmt& selection) {
    size_t nodes = 0;
    size_t cases = 0;
    bool gated = false;
    std::map<const clang::Decl*, std::set<const clang::Decl*>> instances;
    for_each_statement(selection.getBody(), [&](const clang::Stmt& statement) {
      ++nodes;
      cases += isa<clang::CaseStmt>(statement) ? 1 : 0;
      gated |= declares(&statement, "cc_impl_here");
      const clang::ValueDecl* used = nullptr;
      if (const auto* reference = dyn_cast<clang::DeclRefExpr>(&statement)) used = reference->getDecl();
      if (const auto* member = dyn_cast<clang::MemberExpr>(&statement)) used = member->getMemberDecl();
      if (used == nullptr) return;
      gated |= used->getQualifiedNameAsString().starts_with("cc::");
      const auto* function = dyn_cast<clang::FunctionDecl>(used);
      if (function != nullptr && function->getPrimaryTemplate() != nullptr &&
          !places_.at(function->getLocation()).file.empty()) {
        instances[function->getPrimaryTemplate()].insert(function);
      }
    });
    std::string key = selection.getCond()->IgnoreImpCasts()->getType().getAsString();
    llvm::raw_string_ostream stream(key);
    selection.getCond()->printPretty(stream, nullptr, clang::PrintingPolicy(clang::LangOptions()));
    const bool over_types =
        std::ranges::any_of(instances, [](const auto& entry) { return entry.second.size() >= kManyCases; }) ||
        (nodes >= kManyNodes && llvm::StringRef(key).contains_insensitive("type"));
    if (over_types && cases >= kManyCases && !gated) {
      add(selection, "ungated_switch",
          fmt::format("this switch over {} types has no gate, so every build holds them all", cases));
    }
  }

  Places places_;
  Inspection& found_;
};

class InspectAction : public clang::ASTFrontendAction {
 public:
  InspectAction(std::filesystem::path root, Inspection& found) : root_(std::move(root)), found_(found) {}

 protected:
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& compiler,
                                                        llvm::StringRef /*file*/) override {
    compiler.getPreprocessor().addPPCallbacks(
        std::make_unique<MacroWatcher>(compiler.getPreprocessor(), root_, found_));
    return std::make_unique<Inspector>(compiler.getSourceManager(), root_, found_);
  }

 private:
  std::filesystem::path root_;
  Inspection& found_;
};

}  // namespace

std::unique_ptr<clang::FrontendAction> inspect_action(const std::filesystem::path& root, Inspection& found) {
  return std::make_unique<InspectAction>(root, found);
}

}  // namespace tools::annotate
