#include "package/package.hpp"

#include <algorithm>

#include "error_message.hpp"
#include "package/model_names.hpp"
#include "package/recipes.hpp"
#include "support/files.hpp"

namespace tools {
namespace {

Manifest sample() {
  Manifest manifest;
  manifest.project = "Whittle";
  manifest.sources = "12ab";
  manifest.mode = "on";
  manifest.target = "x86_64-linux";
  manifest.compiler = {"GNU", "12.2.0", "cc", "c++"};
  manifest.isa = {"baseline", "avx2"};
  manifest.options = {{"NAME", "a \"value\""}};
  manifest.toolchain = "set(A b)\n";
  manifest.gates = {{"ops_conv", {"Conv", "Conv<f32>"}}};
  manifest.models = {{"a.onnx", "01", manifest.gates}, {"b.onnx", "02", {}}};
  manifest.sizes = {{"lib/libwhittle.so", 5'000'000'000}};
  return manifest;
}

TEST(Manifest, IsReadBackWhole) {
  const TemporaryFolder folder;
  write_manifest(folder.path(), sample());
  EXPECT_EQ(read_manifest(manifest_path(folder.path())), sample());
}

TEST(Manifest, DoesNotDependOnTheOrderOfModels) {
  Manifest reversed = sample();
  std::ranges::reverse(reversed.models);
  EXPECT_EQ(manifest_text(reversed), manifest_text(sample()));
}

TEST(Manifest, ABadFileIsRefusedWithTheCause) {
  const TemporaryFolder folder;
  const auto reading = [&](const std::string& text) {
    return [&folder, text] {
      write_file(folder.path() / "manifest.json", text);
      read_manifest(folder.path() / "manifest.json");
    };
  };
  EXPECT_TRUE(fails_with("has format 2", reading(R"({"format": 2})")));
  EXPECT_TRUE(fails_with("'project' not found", reading(R"({"format": 1})")));
  EXPECT_TRUE(fails_with("not a package's manifest", reading(manifest_text(sample()).substr(0, 50))));
  EXPECT_TRUE(fails_with("not a package's manifest", reading("[]")));
}

TEST(Reference, MatchesOnWhatChangesTheCode) {
  const auto matches_after = [](const std::function<void(Manifest&)>& change) {
    Manifest other = sample();
    change(other);
    return same_recipe(sample(), other);
  };
  EXPECT_TRUE(matches_after([](Manifest& other) { other.gates.clear(); }));
  EXPECT_TRUE(
      matches_after([](Manifest& other) { other.options["CMAKE_CXX_COMPILER_LAUNCHER"] = "ccache"; }));
  EXPECT_FALSE(matches_after([](Manifest& other) { other.sources = "34cd"; }));
  EXPECT_FALSE(matches_after([](Manifest& other) { other.compiler.version = "13.1.0"; }));
  EXPECT_FALSE(matches_after([](Manifest& other) { other.target = "aarch64-linux"; }));
  EXPECT_FALSE(matches_after([](Manifest& other) { other.options["CMAKE_CXX_FLAGS"] = "-O0"; }));
}

TEST(Package, ListsEachBinaryOnce) {
  const TemporaryFolder folder;
  write_file_atomically(folder.path() / "lib/libz.so.1.3", "\177ELF");
  write_file_atomically(folder.path() / "lib/libz.a", "!<arch>\n");
  write_file_atomically(folder.path() / "lib/pkgconfig/z.pc", "Name: z\n");
  write_file_atomically(folder.path() / "bin/tool", "\177ELF");
  fs::create_symlink("libz.so.1.3", folder.path() / "lib/libz.so");

  std::map<fs::path, BinaryKind> kinds;
  for (const Binary& binary : open_package(folder.path()).binaries) kinds[binary.path] = binary.kind;
  EXPECT_EQ(kinds, (std::map<fs::path, BinaryKind>{{"bin/tool", BinaryKind::kProgram},
                                                   {"lib/libz.a", BinaryKind::kStaticLibrary},
                                                   {"lib/libz.so.1.3", BinaryKind::kSharedLibrary}}));
}

TEST(ModelNames, HaveParentFoldersOnlyWhereTheyWouldClash) {
  EXPECT_EQ(model_names({"/m/a/onnx/model.onnx", "/m/b/onnx/model.onnx", "/m/c/model.onnx",
                         "/m/c/../c/other.onnx", "/m/c/other.onnx", "/model.onnx"}),
            (std::vector<std::string>{"a/onnx/model.onnx", "b/onnx/model.onnx", "c/model.onnx", "other.onnx",
                                      "other.onnx", "model.onnx"}));
}

}  // namespace
}  // namespace tools
