#pragma once

namespace armnn {

template <typename... Unused>
void IgnoreUnused(Unused&&...) {}

}  // namespace armnn
