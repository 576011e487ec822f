#pragma once

#include <vector>

#include "dunnock/network.hpp"

namespace dunnock::testing {

/// Small values, the same each time, for any model's inputs. An unknown dimension gets the file's
/// default, or else `size`. Throws ErrorKind::Limit for a tensor of more than `most_bytes`.
std::vector<Tensor> made_up_inputs(const std::vector<Port>& ports, std::int64_t size = 2,
                                   std::int64_t most_bytes = Limits().tensor_bytes);

}  // namespace dunnock::testing
