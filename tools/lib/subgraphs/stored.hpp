// A tensor in a model, whose elements stay on disk until they are asked for.
#pragma once

#include <filesystem>
#include <memory>

#include "model/proto.hpp"
#include "model/value_proto.hpp"

namespace tools::subgraphs {

class Stored {
 public:
  // `proto` is a TensorProto in the file `model`, whose bytes outlive this.
  Stored(const wire::Message& proto, const std::filesystem::path& model);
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
  wire::Message proto_;
  std::string_view raw_;
  std::filesystem::path external_;
  size_t offset_ = 0;
};

// With all of the elements, zeros included.
Stored from_sparse(const proto::SparseTensor& sparse, const std::filesystem::path& model);

}  // namespace tools::subgraphs
