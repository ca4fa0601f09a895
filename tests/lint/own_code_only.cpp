// A plugin that keeps clang-tidy's checks out of the system headers, for scripts/lint.
//
// clang-tidy 14 runs every check over the standard library, Boost, DPDK and GoogleTest, and then
// drops what it found there. That is most of its time. A check can still follow a call or a type
// from the project's code into those headers.
#include <clang/AST/ASTConsumer.h>
#include <clang/AST/ASTContext.h>
#include <clang/AST/DeclCXX.h>
#include <clang/Frontend/FrontendPluginRegistry.h>

#include <iterator>
#include <memory>
#include <set>
#include <string>
#include <vector>

namespace {

bool is_own(const clang::Decl* declaration) {
  const clang::SourceLocation place = declaration->getLocation();
  return place.isValid() &&
         !declaration->getASTContext().getSourceManager().isInSystemHeader(place);
}

/// Finds the classes that are declared in `scope` or in its namespaces.
void find_classes(const clang::DeclContext* scope, std::vector<clang::CXXRecordDecl*>& found) {
  for (clang::Decl* declaration : scope->decls()) {
    if (auto* type = llvm::dyn_cast<clang::CXXRecordDecl>(declaration)) {
      found.push_back(type);
    } else if (llvm::isa<clang::NamespaceDecl, clang::LinkageSpecDecl>(declaration)) {
      find_classes(llvm::cast<clang::DeclContext>(declaration), found);
    }
  }
}

class NarrowTraversal : public clang::ASTConsumer {
  void HandleTranslationUnit(clang::ASTContext& context) override {
    const clang::TranslationUnitDecl* unit = context.getTranslationUnitDecl();
    std::vector<clang::Decl*> visited;
    llvm::copy_if(unit->decls(), std::back_inserter(visited), is_own);

    // bugprone-forward-declaration-namespace looks everywhere for a class that is never defined.
    std::vector<clang::CXXRecordDecl*> classes;
    find_classes(unit, classes);
    std::set<llvm::StringRef> undefined;
    for (const clang::CXXRecordDecl* type : classes) {
      if (is_own(type) && !type->hasDefinition()) undefined.insert(type->getName());
    }
    for (clang::CXXRecordDecl* type : classes) {
      if (!is_own(type) && undefined.count(type->getName()) != 0) visited.push_back(type);
    }
    context.setTraversalScope(visited);
  }
};

class OwnCodeOnly : public clang::PluginASTAction {
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& /*compiler*/,
                                                        llvm::StringRef /*file*/) override {
    return std::make_unique<NarrowTraversal>();
  }
  bool ParseArgs(const clang::CompilerInstance& /*compiler*/,
                 const std::vector<std::string>& /*arguments*/) override {
    return true;
  }
  ActionType getActionType() override { return AddBeforeMainAction; }
};

const clang::FrontendPluginRegistry::Add<OwnCodeOnly> registration("own-code-only", "");

}  // namespace
