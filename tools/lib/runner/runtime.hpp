// An engine over Whittle's own runtime library.
#pragma once

#include <memory>

#include "runner/engine.hpp"

namespace tools {

class Runtime : public Engine {
 public:
  // Throws std::runtime_error if the file is no runtime for this machine.
  explicit Runtime(const std::string& library);
  ~Runtime() override;

  [[nodiscard]] std::string code_file() const override;
  std::string load(const std::string& model, const std::vector<std::string>& options) override;
  [[nodiscard]] Result run(const Values& inputs) const override;

 private:
  struct Api;
  class Feed;
  std::unique_ptr<const Api> api_;
  whittle_session* session_ = nullptr;
};

}  // namespace tools
