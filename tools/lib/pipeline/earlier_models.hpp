// When a package is added to, the models that it already had are verified again. A manifest holds no paths,
// so the cache remembers where they were, and with which inputs.
#pragma once

#include "pipeline/order.hpp"

namespace tools::build {

// For the package that the order has just written.
void remember_models(const Order& order, const Manifest& manifest);

// The models of the packages among the order's stats that the order does not give again.
EarlierModels find_earlier_models(const Order& order);

}  // namespace tools::build
