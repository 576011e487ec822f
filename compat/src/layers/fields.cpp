#include "layers/fields.hpp"

namespace armnn::detail {

Fields& Fields::operator()(Margins& member, const List<std::uint32_t>* stored) {
  std::vector<std::uint32_t> flat;
  for (const auto& [before, after] : member) flat.insert(flat.end(), {before, after});
  (*this)(flat, stored);
  if (!reads()) return *this;
  if (flat.size() % 2 != 0) throw InvalidArgumentException("its pads or crops aren't in pairs");
  member.clear();
  for (std::size_t at = 0; at < flat.size(); at += 2) member.emplace_back(flat[at], flat[at + 1]);
  return *this;
}

Fields& Fields::operator()(TensorShape& member, const List<std::uint32_t>* stored) {
  std::vector<std::uint32_t> sizes(member.GetNumDimensions());
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) sizes[axis] = std::as_const(member)[axis];
  (*this)(sizes, stored);
  if (reads() && !sizes.empty()) member = TensorShape(sizes.size(), sizes.data());
  return *this;
}

Fields& Fields::operator()(PermutationVector& member, const List<std::uint32_t>* stored) {
  std::vector<std::uint32_t> axes(member.begin(), member.end());
  (*this)(axes, stored);
  if (reads()) member = PermutationVector(axes.data(), axes.size());
  return *this;
}

Fields& Fields::operator()(std::vector<std::vector<std::uint32_t>>& member, const Lists* stored) {
  if (reads()) {
    member.clear();
    for (std::size_t row = 0; stored != nullptr && row < stored->size(); ++row) {
      allowance_->spend(sizeof(flatbuffers::uoffset_t));
      member.push_back(allowance_->copy(stored->Get(row)->values()));
    }
    return *this;
  }
  std::vector<flatbuffers::Offset<schema::List>> rows;
  rows.reserve(member.size());
  for (const auto& row : member) rows.push_back(schema::CreateListDirect(*builder_, &row));
  return point_to(builder_->CreateVector(rows).o);
}

Fields& Fields::point_to(flatbuffers::uoffset_t offset) {
  written_.push_back({Width::Offset, offset});
  return *this;
}

flatbuffers::uoffset_t Fields::finish() {
  if (reads()) return 0;
  const flatbuffers::uoffset_t start = builder_->StartTable();
  flatbuffers::voffset_t index = 0;
  for (const auto [width, bits] : written_) {
    const flatbuffers::voffset_t field = flatbuffers::FieldIndexToOffset(index++);
    switch (width) {
      case Width::Byte: builder_->AddElement(field, static_cast<std::uint8_t>(bits)); break;
      case Width::Word: builder_->AddElement(field, bits); break;
      case Width::Offset: builder_->AddOffset(field, flatbuffers::Offset<void>(bits)); break;
    }
  }
  return builder_->EndTable(start);
}

const void* or_defaults(const void* table) {
  // A list of no fields, and then the table, which says how far back that is.
  alignas(4) static constexpr std::array<std::uint8_t, 8> kEmpty{4, 0, 4, 0, 4, 0, 0, 0};
  return table != nullptr ? table : &kEmpty[4];
}

}  // namespace armnn::detail
