// A tensor in a model, whose elements stay on disk until they are asked for.
#pragma once

#include <filesystem>
#include <memory>

#include "values/value.hpp"

namespace tools::subgraphs {

class Stored {
 public:
  // `proto` is a TensorProto that outlives this, in a model in `folder`.
  Stored(std::string_view proto, const std::filesystem::path& folder);
  explicit Stored(Tensor tensor);

  [[nodiscard]] whittle_type type() const { return outline_.type; }
  [[nodiscard]] const Shape& shape() const { return outline_.shape; }
  // These two throw Error.
  [[nodiscard]] Tensor read() const;
  // At most about `count` elements, from all over the tensor.
  [[nodiscard]] Tensor sample(size_t count) const;

 private:
  [[nodiscard]] Tensor from_raw(const Shape& shape, size_t runs, size_t run_bytes) const;

  Tensor outline_;  // has the elements if there is no proto
  std::string_view proto_;
  std::string_view raw_;
  std::filesystem::path external_;
  size_t offset_ = 0;
};

// Of a tensor of this type and shape in a file; a string counts as 8.
size_t byte_count(whittle_type type, const Shape& shape);

}  // namespace tools::subgraphs
