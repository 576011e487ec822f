#pragma once

// What every function of the C API does at its edge: it checks pointers, converts tensors, and
// turns exceptions into statuses.

#include <span>
#include <vector>

#include "core/errors.hpp"
#include "dunnock/dunnock.h"
#include "dunnock/model.hpp"

struct dunnock_tensors {
  dunnock::Tensors tensors;
};

namespace dunnock::c {

/// Keeps the exception that is being handled for dunnock_last_error.
dunnock_status record_failure() noexcept;

template <typename Function>
dunnock_status attempt(const Function& function) noexcept {
  try {
    function();
    return DUNNOCK_OK;
  } catch (...) {
    return record_failure();
  }
}

/// `pointer`, which is the argument `name`, unless it is null.
template <typename T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) fail(ErrorKind::InvalidArgument, "{} is null", name);
  return pointer;
}

template <typename T>
std::span<T> span_of(T* first, size_t count, const char* name) {
  return {count == 0 ? first : required(first, name), count};
}

/// Sets `*result` to what `function` returns, or if that fails, to null or zero.
template <typename T, typename Function>
dunnock_status give(T* result, const Function& function) noexcept {
  return attempt([&] {
    *required(result, "the pointer for the result") = {};
    *result = function();
  });
}

/// A C constant as the C++ one with the same number, which is at most `last`.
template <typename Enum>
Enum enum_of(int32_t value, Enum last, const char* name) {
  if (value < 0 || value > static_cast<int32_t>(last)) {
    fail(ErrorKind::InvalidArgument, "there is no {} {}", name, value);
  }
  return static_cast<Enum>(value);
}

Shape shape_of(int32_t rank, const int64_t* dimensions);
MutableTensorView elements_of(const dunnock_tensor& tensor);
std::string_view name_of(const dunnock_tensor& tensor);

template <typename View>
void bind_tensors(std::span<const dunnock_tensor> tensors, std::vector<Binding<View>>& bindings) {
  bindings.clear();
  for (const dunnock_tensor& tensor : tensors) {
    bindings.emplace_back(name_of(tensor), elements_of(tensor));
  }
}

/// Throws unless a struct of the caller's has this release's fields. `whose` is for the message.
template <typename Struct>
const Struct& sized(const Struct& given, const char* whose) {
  if (given.struct_size != sizeof(Struct)) {
    fail(ErrorKind::InvalidArgument, "{} struct_size must be {}, but is {}", whose, sizeof(Struct),
         given.struct_size);
  }
  return given;
}

/// They refer to `options`, which may be null.
RunOptions run_options(const dunnock_run_options* options);

/// Each throws if its handle is null.
const Model& model_of(const dunnock_model* model);
const Port& input_of(const dunnock_model* model, size_t index);

/// The C++ options, with a context in any case.
Options load_options(const dunnock_options* options);

}  // namespace dunnock::c
