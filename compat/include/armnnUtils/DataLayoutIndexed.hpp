#pragma once

#include <string>

#include "armnn/TypesUtils.hpp"
#include "armnn/utility/Assert.hpp"

namespace armnnUtils {

/// Which axis of a layout is which.
class DataLayoutIndexed {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor)
  DataLayoutIndexed(armnn::DataLayout layout) : layout_(layout) {}

  armnn::DataLayout GetDataLayout() const { return layout_; }
  unsigned int GetChannelsIndex() const { return axis('C'); }
  unsigned int GetDepthIndex() const { return axis('D'); }
  unsigned int GetHeightIndex() const { return axis('H'); }
  unsigned int GetWidthIndex() const { return axis('W'); }

  /// An element's offset in a tensor of four dimensions.
  unsigned int GetIndex(const armnn::TensorShape& shape, unsigned int batch, unsigned int channel,
                        unsigned int row, unsigned int column) const {
    return layout_ == armnn::DataLayout::NHWC
               ? ((batch * shape[1] + row) * shape[2] + column) * shape[3] + channel
               : ((batch * shape[1] + channel) * shape[2] + row) * shape[3] + column;
  }

  friend bool operator==(const DataLayoutIndexed& a, const DataLayoutIndexed& b) {
    return a.layout_ == b.layout_;
  }
  friend bool operator!=(const DataLayoutIndexed& a, const DataLayoutIndexed& b) {
    return !(a == b);
  }

 private:
  unsigned int axis(char letter) const {
    return static_cast<unsigned int>(std::string(armnn::GetDataLayoutName(layout_)).find(letter));
  }

  armnn::DataLayout layout_;
};

}  // namespace armnnUtils
