#include "annotate/survey.hpp"

#include <clang/AST/ASTConsumer.h>
#include <clang/AST/Attr.h>
#include <clang/AST/ExprCXX.h>
#include <clang/AST/StmtCXX.h>
#include <clang/AST/StmtOpenMP.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Index/USRGeneration.h>
#include <clang/Lex/Lexer.h>
#include <llvm/Support/Regex.h>

#include "annotate/syntax.hpp"
#include "annotate/writers.hpp"
#include "stats/row.hpp"
#include "support/sha256.hpp"
#include "support/text.hpp"

namespace tools::annotate {
namespace {

using llvm::dyn_cast;
using llvm::isa;
using policy::Spared;

constexpr size_t kHashDigits = 16;

const clang::CompoundStmt* braces_of(const clang::Stmt* body) {
  if (const auto* coroutine = dyn_cast<clang::CoroutineBodyStmt>(body)) body = coroutine->getBody();
  // A coroutine's function-try-block is wrapped in a block that has no braces.
  if (const auto* block = dyn_cast<clang::CompoundStmt>(body);
      block != nullptr && block->getLBracLoc().isInvalid() && block->size() == 1) {
    body = block->body_front();
  }
  if (const auto* attempt = dyn_cast<clang::CXXTryStmt>(body)) body = attempt->getTryBlock();
  return dyn_cast<clang::CompoundStmt>(body);
}

bool is_cpu_variant(const clang::FunctionDecl& function) {
  static const llvm::Regex kSuffix(
      "(_|[a-z0-9])(S?SSE[0-9_]*|AVX[0-9A-Z_]*|NEON|SVE2?)$|_(s?sse[0-9_]*|avx[0-9a-z_]*|neon|sve2?)$");
  return function.hasAttr<clang::TargetAttr>() || function.hasAttr<clang::TargetVersionAttr>() ||
         function.hasAttr<clang::CPUSpecificAttr>() ||
         (function.getIdentifier() != nullptr && kSuffix.match(function.getName()));
}

// A variable or a function whose value may say what the CPU can do, such as has_avx2 or
// __builtin_cpu_supports.
bool describes_cpu(const clang::ValueDecl& used) {
  static const llvm::Regex kWord("cpu|simd|avx|sse[0-9]|neon|hwcap|getauxval", llvm::Regex::IgnoreCase);
  const auto* function = dyn_cast<clang::FunctionDecl>(&used);
  if (function != nullptr &&
      (function->getReturnType()->isVoidType() || function->hasAttr<clang::TargetAttr>()))
    return false;
  return used.getIdentifier() != nullptr && kWord.match(used.getName());
}

bool could_handle_signals(const clang::FunctionDecl& function) {
  const auto type = [&](unsigned index) { return function.getParamDecl(index)->getType(); };
  const unsigned count = function.getNumParams();
  return function.getReturnType()->isVoidType() &&
         (count == 1 || (count == 3 && type(1)->isPointerType() && type(2)->isVoidPointerType())) &&
         type(0)->isSpecificBuiltinType(clang::BuiltinType::Int);
}

// The last label of a chain such as `case 1: again: case 2:`, or null.
const clang::SwitchCase* last_label(const clang::Stmt* statement) {
  if (const auto* label = dyn_cast<clang::LabelStmt>(statement)) return last_label(label->getSubStmt());
  if (const auto* marked = dyn_cast<clang::AttributedStmt>(statement))
    return last_label(marked->getSubStmt());
  const auto* label = dyn_cast<clang::SwitchCase>(statement);
  const clang::SwitchCase* later = label != nullptr ? last_label(label->getSubStmt()) : nullptr;
  return later != nullptr ? later : label;
}

class Surveyor : public clang::ASTConsumer {
 public:
  Surveyor(std::filesystem::path root, bool for_special_cpu, Survey& found)
      : root_(std::move(root)), for_special_cpu_(for_special_cpu), found_(found) {}

  void HandleTranslationUnit(clang::ASTContext& context) override {
    if (context.getDiagnostics().hasErrorOccurred()) return;
    context_ = &context;
    places_ = std::make_unique<Places>(context.getSourceManager(), root_);
    for (const clang::Decl* declaration : context.getTranslationUnitDecl()->decls()) {
      if (const auto* chooser = declaration->getAttr<clang::IFuncAttr>())
        resolvers_.insert(chooser->getResolver().str());
      if (isa<clang::FileScopeAsmDecl>(declaration) && !places_->at(declaration->getLocation()).file.empty())
        found_.has_file_scope_assembly = true;
    }
    survey_definitions(context.getTranslationUnitDecl());
  }

 private:
  // The region being read, and what the regions inside it inherit.
  struct Scope {
    Key key;
    Sighting sighting;
    std::optional<Key> function{};
    std::string name{};
    std::string obstacle{};
  };

  void survey_definitions(const clang::Decl* root) {
    for_each_definition(root, [&](const clang::ValueDecl& definition) {
      if (const auto* function = dyn_cast<clang::FunctionDecl>(&definition)) {
        if (function->doesThisDeclarationHaveABody() && !function->isDefaulted() && !function->isImplicit())
          survey_function(*function, nullptr);
      } else if (const auto* variable = dyn_cast<clang::VarDecl>(&definition)) {
        survey_table(definition, variable->getInit());
      } else {
        survey_table(definition, llvm::cast<clang::FieldDecl>(definition).getInClassInitializer());
      }
    });
  }

  std::optional<Scope> open(Kind kind, clang::SourceLocation location, const Scope* outer,
                            const std::string& name) {
    const Place place = places_->at(location);
    if (place.file.empty()) return std::nullopt;
    Scope scope{{place.file, place.offset}, {.kind = kind, .line = place.line}};
    if (outer != nullptr) {
      scope.sighting.function = scope.function = outer->function;
      scope.obstacle = outer->obstacle;
      // A lambda has no name by which its gates could tell the forms of its function apart.
      if (kind != Kind::kFunction) scope.key.form = outer->key.form;
    }
    scope.name = name;
    return scope;
  }

  void close(Scope scope, Scope* outer) {
    scope.sighting.name = scope.name.empty() ? "" : stats::usable_name(scope.name);
    if (!scope.obstacle.empty()) scope.sighting.obstacle = scope.obstacle;
    scope.sighting.size_with_inner += scope.sighting.size;
    if (outer != nullptr) {
      outer->sighting.inner.insert(scope.key);
      outer->sighting.size_with_inner += scope.sighting.size_with_inner;
      outer->sighting.calls |= scope.sighting.calls;
    }
    const auto [entry, is_new] = found_.sightings.try_emplace(scope.key, scope.sighting);
    if (!is_new) entry->second.merge(std::move(scope.sighting));
  }

  void survey_table(const clang::ValueDecl& variable, const clang::Expr* value) {
    std::optional<Scope> scope =
        value == nullptr ? std::nullopt : open(Kind::kTable, variable.getLocation(), nullptr, "");
    if (!scope) return;
    scope->name = name_of(variable);
    scope->sighting.defines = {symbol(variable)};
    read(value, *scope);
    close(std::move(*scope), nullptr);
  }

  // `outer` is the region that holds a lambda.
  void survey_function(const clang::FunctionDecl& function, Scope* outer) {
    const clang::CompoundStmt* braces =
        function.getBody() == nullptr ? nullptr : braces_of(function.getBody());
    std::optional<Scope> scope =
        braces == nullptr ? std::nullopt : open(Kind::kFunction, braces->getLBracLoc(), outer, "");
    if (!scope) return;
    if (!function.isTemplateInstantiation())
      scope->name = outer == nullptr ? name_of(function) : inner_name(*outer, "lambda");
    if (function.getIdentifier() != nullptr) scope->key.form = function.getName();
    if (!scope->function) scope->function = scope->key;
    if (scope->obstacle.empty()) scope->obstacle = place_gate(function, *braces, scope->sighting);
    Sighting& sighting = scope->sighting;
    define(function, sighting.defines);
    sighting.type = type_text(function.getType());
    sighting.could_handle_signals = could_handle_signals(function);
    if (isa<clang::CXXDestructorDecl>(function) || function.hasAttr<clang::DestructorAttr>())
      sighting.spared = Spared::kDestructor;
    if (is_cpu_variant(function)) sighting.spared = Spared::kCpuVariant;
    if (const auto* constructor = dyn_cast<clang::CXXConstructorDecl>(&function)) {
      for (const clang::CXXCtorInitializer* member : constructor->inits()) read(member->getInit(), *scope);
    }
    read(function.getBody(), *scope);
    close(std::move(*scope), outer);
  }

  // Finds where the function's gate goes. Returns the reason if it cannot have one, or else an empty string.
  std::string place_gate(const clang::FunctionDecl& function, const clang::CompoundStmt& braces,
                         Sighting& sighting) {
    if (braces.getLBracLoc().isMacroID() || braces.getRBracLoc().isMacroID())
      return "its body comes from a macro";
    if (function.isConsteval()) return "it is consteval";
    if (function.isConstexpr() && !context_->getLangOpts().CPlusPlus14) return "it is constexpr in C++11";
    if (function.hasAttr<clang::NakedAttr>()) return "it is naked";
    if (resolvers_.contains(function.getNameAsString()))
      return "it is an ifunc resolver, which runs before the C library is ready";
    const Place start = places_->at(braces.getLBracLoc());
    const Place end = places_->at(braces.getRBracLoc());
    if (start.file != end.file) return "its braces are in different files";
    if (!function.isTemplateInstantiation()) {
      const std::vector<std::string> body = tokens(braces.getLBracLoc(), end.offset);
      if (!conditions_balance(body)) return "an #if holds only one of its braces";
      sighting.hash = sha256(join(body, " ")).substr(0, kHashDigits);
    }
    sighting.gate_at =
        start.offset + clang::Lexer::MeasureTokenLength(braces.getLBracLoc(), context_->getSourceManager(),
                                                        context_->getLangOpts());
    sighting.closes_at = end.offset;
    return "";
  }

  static bool conditions_balance(const std::vector<std::string>& body) {
    int depth = 0;
    for (size_t i = 1; i < body.size(); ++i) {
      if (body[i - 1] != "#") continue;
      if (body[i].starts_with("if")) ++depth;
      if (body[i].starts_with("el") && depth == 0) return false;
      if (body[i] == "endif" && --depth < 0) return false;
    }
    return depth == 0;
  }

  // As written, without comments and blanks.
  [[nodiscard]] std::vector<std::string> tokens(clang::SourceLocation start, size_t end_offset) const {
    const clang::SourceManager& sources = context_->getSourceManager();
    const auto [file, offset] = sources.getDecomposedLoc(start);
    const llvm::StringRef text = sources.getBufferData(file);
    clang::Lexer lexer(sources.getLocForStartOfFile(file), context_->getLangOpts(), text.begin(),
                       text.begin() + offset, text.end());
    std::vector<std::string> words;
    clang::Token token;
    for (lexer.LexFromRawLexer(token); token.isNot(clang::tok::eof); lexer.LexFromRawLexer(token)) {
      const size_t at = sources.getFileOffset(token.getLocation());
      if (at >= end_offset) break;
      words.push_back(text.substr(at, token.getLength()).str());
    }
    return words;
  }

  void read(const clang::Stmt* statement, Scope& scope) {
    if (statement == nullptr) return;
    ++scope.sighting.size;
    if (const auto* block = dyn_cast<clang::CompoundStmt>(statement)) {
      read_block(*block, scope);
    } else if (const auto* lambda = dyn_cast<clang::LambdaExpr>(statement)) {
      read_lambda(*lambda, scope);
    } else if (const auto* handler = dyn_cast<clang::CXXCatchStmt>(statement)) {
      read_catch_block(*handler, scope);
    } else if (const auto* directive = dyn_cast<clang::OMPExecutableDirective>(statement)) {
      read_directive(*directive, scope);
    } else {
      note_uses(*statement, scope);
      for (const clang::Stmt* child : statement->children()) read(child, scope);
    }
  }

  // A case runs from its label to the next one in the same block.
  void read_block(const clang::CompoundStmt& block, Scope& scope) {
    std::optional<Scope> arm;
    for (const clang::Stmt* statement : block.body()) {
      if (const clang::SwitchCase* label = last_label(statement)) {
        if (arm) close(std::move(*arm), &scope);
        arm = open_case(*label, scope);
      }
      read(statement, arm ? *arm : scope);
    }
    if (arm) close(std::move(*arm), &scope);
  }

  std::optional<Scope> open_case(const clang::SwitchCase& label, const Scope& outer) {
    // Cases in the body of a macro are part of the code around them.
    const bool in_macro = label.getKeywordLoc().isMacroID() || label.getColonLoc().isMacroID();
    if (in_macro && !outer.obstacle.empty()) return std::nullopt;
    std::optional<Scope> arm = open(Kind::kCase, label.getColonLoc(), &outer, "");
    if (!arm || arm->key == outer.key) return std::nullopt;
    if (in_macro) {
      arm->name = inner_name(outer, "case");
      arm->sighting.obstacle = "its label comes from a macro";
      return arm;
    }
    const std::vector<std::string> words = tokens(label.getKeywordLoc(), arm->key.offset);
    arm->name = inner_name(
        outer, words.size() > 1 ? "case " + join({words.begin() + 1, words.end()}, "") : "default");
    arm->sighting.gate_at = arm->key.offset + 1;
    return arm;
  }

  void read_lambda(const clang::LambdaExpr& lambda, Scope& scope) {
    for (const clang::Expr* capture : lambda.capture_inits()) read(capture, scope);
    survey_function(*lambda.getCallOperator(), &scope);
    if (const clang::FunctionTemplateDecl* generic = lambda.getDependentCallOperator()) {
      for (const clang::FunctionDecl* instance : generic->specializations())
        survey_function(*instance, &scope);
    }
  }

  void read_catch_block(const clang::CXXCatchStmt& handler, Scope& scope) {
    std::optional<Scope> block =
        open(Kind::kCatchBlock, handler.getCatchLoc(), &scope, inner_name(scope, "catch"));
    if (!block || handler.getCatchLoc().isMacroID()) {
      read(handler.getHandlerBlock(), scope);
      return;
    }
    block->sighting.spared = Spared::kCatchBlock;
    read(handler.getHandlerBlock(), *block);
    close(std::move(*block), &scope);
  }

  // Nothing inside an OpenMP construct gets a gate: a gate uses a global variable, which default(none) and
  // simd forbid.
  void read_directive(const clang::OMPExecutableDirective& directive, Scope& scope) {
    if (!directive.hasAssociatedStmt()) return;
    const std::string before = std::exchange(scope.obstacle, "it is inside an OpenMP construct");
    read(directive.getRawStmt(), scope);
    scope.obstacle = before;
  }

  void note_uses(const clang::Stmt& statement, Scope& scope) {
    Sighting& sighting = scope.sighting;
    if (const auto* call = dyn_cast<clang::CallExpr>(&statement)) {
      sighting.calls = true;
      call_ = call;
      callee_ = call->getCallee()->IgnoreParenImpCasts();
      if (const clang::QualType pointer = call->getCallee()->getType();
          call->getDirectCallee() == nullptr && !pointer.isNull() && pointer->isFunctionPointerType())
        sighting.called_types.insert(type_text(pointer->getPointeeType()));
    } else if (const auto* reference = dyn_cast<clang::DeclRefExpr>(&statement)) {
      use(*reference->getDecl(), sighting, reference == callee_ ? call_ : nullptr);
      if (reference != callee_ && isa<clang::FunctionDecl>(reference->getDecl()))
        sighting.addresses.insert(symbol(*reference->getDecl()));
    } else if (const auto* member = dyn_cast<clang::MemberExpr>(&statement)) {
      use(*member->getMemberDecl(), sighting);
    } else if (const auto* construction = dyn_cast<clang::CXXConstructExpr>(&statement)) {
      if (!construction->getConstructor()->isTrivial()) use(*construction->getConstructor(), sighting);
    } else if (const auto* argument = dyn_cast<clang::CXXDefaultArgExpr>(&statement)) {
      for_each_statement(argument->getExpr(), [&](const clang::Stmt& part) { note_uses(part, scope); });
    } else if (const auto* initial = dyn_cast<clang::CXXDefaultInitExpr>(&statement)) {
      sighting.uses.insert(symbol(*initial->getField()));
    } else if (const auto* declarations = dyn_cast<clang::DeclStmt>(&statement)) {
      for (const clang::Decl* local : declarations->decls()) {
        if (isa<clang::CXXRecordDecl>(local)) survey_definitions(local);
      }
    }
  }

  void use(const clang::ValueDecl& used, Sighting& sighting, const clang::CallExpr* call = nullptr) {
    const auto* variable = dyn_cast<clang::VarDecl>(&used);
    if (!isa<clang::FunctionDecl>(used) && (variable == nullptr || !variable->isFileVarDecl())) return;
    sighting.uses.insert(symbol(used));
    sighting.calls |= variable == nullptr || !variable->getType()->isScalarType();
    sighting.asks_about_cpu = sighting.asks_about_cpu || describes_cpu(used);
    if (variable != nullptr) return;
    const auto& function = llvm::cast<clang::FunctionDecl>(used);
    sighting.writing = std::max(sighting.writing, writes_files(function, symbol(used), call));
    if (may_tell_to_write(function, call)) sighting.told_to_write.insert(symbol(used));
    // Skip system headers, because intrinsics have target attributes too.
    if (!context_->getSourceManager().isInSystemHeader(function.getLocation()) && is_cpu_variant(function)) {
      sighting.variant_types.insert(type_text(function.getType()));
      sighting.variants.insert(symbol(used));
    }
    if (used.getIdentifier() == nullptr) return;
    const llvm::StringRef name = used.getName();
    sighting.installs_signal_handlers |= name == "signal" || name == "sigaction" || name == "sigset";
    if (for_special_cpu_ && name.starts_with("_mm")) sighting.spared = Spared::kCpuVariant;
  }

  // An overrider also defines the symbols that it overrides, since a virtual call to those may reach it.
  void define(const clang::FunctionDecl& function, Symbols& symbols) {
    symbols.insert(symbol(function));
    if (const auto* method = dyn_cast<clang::CXXMethodDecl>(&function)) {
      for (const clang::CXXMethodDecl* overridden : method->overridden_methods())
        define(*overridden, symbols);
    }
  }

  const std::string& symbol(const clang::Decl& declaration) {
    const auto [entry, is_new] = symbols_.try_emplace(declaration.getCanonicalDecl());
    llvm::SmallString<128> text;
    if (is_new && !clang::index::generateUSRForDecl(entry->first, text)) entry->second = text.str();
    return entry->second;
  }

  // Without noexcept, which a pointer to the function may lack.
  static std::string type_text(clang::QualType function) {
    return replace_all(function.getCanonicalType().getAsString(), " noexcept", "");
  }

  // Empty inside an instantiation, since the template's own text gives the name.
  static std::string inner_name(const Scope& outer, const std::string& part) {
    return outer.name.empty() ? "" : outer.name + "/" + part;
  }

  [[nodiscard]] std::string name_of(const clang::ValueDecl& definition) const {
    clang::PrintingPolicy style = context_->getPrintingPolicy();
    style.SuppressUnwrittenScope = true;
    style.AnonymousTagLocations = false;
    std::string name;
    llvm::raw_string_ostream stream(name);
    definition.getNameForDiagnostic(stream, style, /*Qualified=*/true);
    const auto* function = dyn_cast<clang::FunctionDecl>(&definition);
    if (function == nullptr || !context_->getLangOpts().CPlusPlus || function->isExternC() ||
        function->isMain())
      return name;
    std::vector<std::string> parameters;
    for (const clang::ParmVarDecl* parameter : function->parameters())
      parameters.push_back(parameter->getType().getAsString(style));
    const auto* method = dyn_cast<clang::CXXMethodDecl>(function);
    return name + "(" + join(parameters, ", ") + (method != nullptr && method->isConst() ? ") const" : ")");
  }

  std::filesystem::path root_;
  bool for_special_cpu_;
  Survey& found_;
  clang::ASTContext* context_ = nullptr;
  std::unique_ptr<Places> places_;
  std::set<std::string> resolvers_;
  std::unordered_map<const clang::Decl*, std::string> symbols_;
  const clang::CallExpr* call_ = nullptr;  // the call expression that was visited last
  const clang::Expr* callee_ = nullptr;
};

class SurveyAction : public clang::ASTFrontendAction {
 public:
  explicit SurveyAction(std::unique_ptr<Surveyor> surveyor) : surveyor_(std::move(surveyor)) {}

 protected:
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& /*compiler*/,
                                                        llvm::StringRef /*file*/) override {
    return std::move(surveyor_);
  }

 private:
  std::unique_ptr<Surveyor> surveyor_;
};

}  // namespace

std::unique_ptr<clang::FrontendAction> survey_action(const std::filesystem::path& root, bool for_special_cpu,
                                                     Survey& found) {
  return std::make_unique<SurveyAction>(std::make_unique<Surveyor>(root, for_special_cpu, found));
}

}  // namespace tools::annotate
