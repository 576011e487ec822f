#include "c/boundary.hpp"

#include <algorithm>
#include <exception>
#include <new>
#include <stdexcept>

static_assert(DUNNOCK_ERROR_DEADLINE == static_cast<int>(dunnock::ErrorKind::Deadline) + 1);
static_assert(DUNNOCK_BOOL == static_cast<int>(dunnock::DataType::Bool));
static_assert(DUNNOCK_DYNAMIC == dunnock::kDynamic);

namespace dunnock::c {
namespace {

thread_local const char* last_message = "";

/// Keeps the message alive. The program's exit handlers run after it has been destroyed.
struct Failure {
  ~Failure() { last_message = ""; }
  std::exception_ptr exception{};
};

thread_local Failure last_failure;

bool is_type(dunnock_type type) { return type >= 0 && type <= DUNNOCK_BOOL; }

dunnock_tensor describe(const NamedTensor& named) {
  const Tensor& tensor = named.tensor;
  return {.name = named.name.c_str(),
          .type = static_cast<dunnock_type>(tensor.type()),
          .rank = tensor.shape().rank(),
          .shape = tensor.shape().begin(),
          .data = tensor.mutable_bytes().data(),
          .bytes = tensor.bytes().size()};
}

/// Describes the tensor that `key`, an index or a name, picks.
template <typename Key>
dunnock_tensor describe(const dunnock_tensors* handle, Key key) {
  const Tensors& tensors = required(handle, "tensors")->tensors;
  const Tensor* picked = &tensors[key];
  return describe(*std::ranges::find_if(
      tensors, [&](const NamedTensor& named) { return &named.tensor == picked; }));
}

}  // namespace

dunnock_status record_failure() noexcept {
  const auto record = [](dunnock_status status, const char* message) {
    last_failure.exception = std::current_exception();
    last_message = message;
    return status;
  };
  try {
    throw;
  } catch (const Error& error) {
    return record(static_cast<dunnock_status>(error.kind()) + 1, error.what());
  } catch (const std::bad_alloc&) {
    return record(DUNNOCK_ERROR_LIMIT, "there isn't enough memory");
  } catch (const std::exception& error) {
    return record(DUNNOCK_ERROR_OTHER, error.what());
  } catch (...) {
    return record(DUNNOCK_ERROR_OTHER, "an exception of an unknown type was thrown");
  }
}

Shape shape_of(int32_t rank, const int64_t* dimensions) {
  if (rank < 0 || rank > kMaxRank) {
    fail(ErrorKind::InvalidArgument, "a rank must be from 0 to {}, but is {}", kMaxRank, rank);
  }
  const std::span<const int64_t> sizes = span_of(dimensions, rank, "shape");
  for (const int64_t size : sizes) {
    if (size < kDynamic) fail(ErrorKind::InvalidArgument, "a dimension is {}", size);
  }
  return Shape(sizes);
}

MutableTensorView elements_of(const dunnock_tensor& tensor) {
  return {enum_of(tensor.type, DataType::Bool, "type"), shape_of(tensor.rank, tensor.shape),
          span_of(static_cast<std::byte*>(tensor.data), tensor.bytes, "a tensor's data")};
}

std::string_view name_of(const dunnock_tensor& tensor) {
  return tensor.name == nullptr ? "" : tensor.name;
}

}  // namespace dunnock::c

using namespace dunnock;
using namespace dunnock::c;

// The release and the types' names are literals, so each ends with a zero byte.
const char* dunnock_version() { return version().data(); }

const char* dunnock_type_name(dunnock_type type) {
  return is_type(type) ? to_string(static_cast<DataType>(type)).data() : nullptr;
}

size_t dunnock_type_size(dunnock_type type) {
  return is_type(type) ? size_of(static_cast<DataType>(type)) : 0;
}

const char* dunnock_last_error() { return last_message; }

dunnock_status dunnock_tensors_count(const dunnock_tensors* tensors, size_t* count) {
  return give(count, [&] { return required(tensors, "tensors")->tensors.size(); });
}

dunnock_status dunnock_tensors_get(const dunnock_tensors* tensors, size_t index,
                                   dunnock_tensor* tensor) {
  return give(tensor, [&] { return describe(tensors, index); });
}

dunnock_status dunnock_tensors_find(const dunnock_tensors* tensors, const char* name,
                                    dunnock_tensor* tensor) {
  return give(tensor, [&] { return describe(tensors, std::string_view(required(name, "name"))); });
}

void dunnock_tensors_destroy(dunnock_tensors* tensors) { delete tensors; }
