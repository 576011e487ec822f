#include "convert.hpp"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "core/errors.hpp"

namespace dunnock::python {
namespace {

struct NumpyType {
  char kind;
  int number;
};

/// By DataType. NumPy has bfloat16 only through the package ml_dtypes.
constexpr std::array<NumpyType, 13> kNumpyTypes{{
    {'f', NPY_FLOAT32},
    {'f', NPY_FLOAT16},
    {0, NPY_NOTYPE},
    {'f', NPY_FLOAT64},
    {'i', NPY_INT8},
    {'u', NPY_UINT8},
    {'i', NPY_INT16},
    {'u', NPY_UINT16},
    {'i', NPY_INT32},
    {'u', NPY_UINT32},
    {'i', NPY_INT64},
    {'u', NPY_UINT64},
    {'b', NPY_BOOL},
}};

std::optional<DataType> find_type(const PyArray_Descr* dtype) {
  for (size_t index = 0; index < kNumpyTypes.size(); ++index) {
    const auto type = static_cast<DataType>(index);
    if (kNumpyTypes[index].kind == dtype->kind &&
        size_of(type) == static_cast<size_t>(PyDataType_ELSIZE(dtype))) {
      return type;
    }
  }
  const nb::str name = nb::type_name(reinterpret_cast<PyObject*>(dtype->typeobj));
  if (std::string_view(name.c_str()).ends_with("bfloat16")) return DataType::BFloat16;
  return std::nullopt;
}

/// Takes over what a function of the C API returned.
nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

std::string snake_case(std::string_view name) {
  std::string result;
  for (const char letter : name) {
    if (std::isupper(letter) != 0 && !result.empty()) result += '_';
    result += static_cast<char>(std::tolower(letter));
  }
  return result;
}

std::string bytes_of(const nb::object& source) {
  const auto bytes = nb::borrow<nb::bytes>(source);
  return {bytes.c_str(), bytes.size()};
}

nb::object read_index(nb::handle source, const char* what) {
  if (PyIndex_Check(source.ptr()) == 0) refuse(source, what, "an integer");
  return checked(PyNumber_Index(source.ptr()));
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

std::optional<TensorView> find_view(nb::handle source) {
  if (!PyArray_Check(source.ptr())) return std::nullopt;
  auto* array = reinterpret_cast<PyArrayObject*>(source.ptr());
  const std::optional<DataType> type = find_type(PyArray_DESCR(array));
  if (!type || !PyArray_ISCARRAY_RO(array) || PyArray_NDIM(array) > kMaxRank) return std::nullopt;
  const Shape shape(std::span(PyArray_DIMS(array), PyArray_NDIM(array)));
  return TensorView(*type, shape,
                    {static_cast<const std::byte*>(PyArray_DATA(array)),
                     static_cast<size_t>(shape.element_count()) * size_of(*type)});
}

bool is_plain(nb::handle array) { return PyArray_CheckExact(array.ptr()); }

bool is_writable(nb::handle array) {
  return PyArray_ISWRITEABLE(reinterpret_cast<PyArrayObject*>(array.ptr()));
}

nb::object to_python(const Tensor& tensor) {
  auto* dtype = reinterpret_cast<PyArray_Descr*>(to_python(tensor.type()).release().ptr());
  nb::object array = checked(PyArray_NewFromDescr(
      &PyArray_Type, dtype, tensor.shape().rank(), tensor.shape().begin(), nullptr,
      tensor.mutable_bytes().data(), tensor.bytes().empty() ? 0 : NPY_ARRAY_CARRAY, nullptr));
  nb::capsule owner(new Tensor(tensor),
                    [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  if (PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array.ptr()), owner.release().ptr()) <
      0) {
    throw nb::python_error();
  }
  return array;
}

void refuse(nb::handle source, const char* what, const char* expected) {
  nb::raise_type_error("%s: expected %s, but got %s", what, expected,
                       nb::inst_name(source).c_str());
}

int64_t read_integer(nb::handle source, const char* what, int64_t least, int64_t most) {
  const nb::object number = read_index(source, what);
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
  if (overflow != 0 || value < least || value > most) {
    fail(ErrorKind::InvalidArgument, "{} must be from {} to {}, but is {}", what, least, most,
         nb::str(number).c_str());
  }
  return value;
}

int read_choice(nb::handle source, const char* what, std::span<const char* const> names) {
  const auto given = read_as<std::string>(source, what);
  std::string choices;
  for (int index = 0; index < std::ssize(names); ++index) {
    const std::string name = snake_case(names[index]);
    if (name == given) return index;
    choices += text("{}\"{}\"", index == 0 ? "" : ", ", name);
  }
  fail(ErrorKind::InvalidArgument, "{} must be one of {}, but is \"{}\"", what, choices, given);
}

nb::list read_items(nb::handle source, const char* what) {
  if (nb::isinstance<nb::str>(source) || nb::isinstance<nb::bytes>(source) ||
      !nb::isinstance<nb::iterable>(source)) {
    refuse(source, what, "a sequence");
  }
  return nb::list(source);
}

std::string read_path(nb::handle source) {
  PyObject* bytes = nullptr;
  if (PyUnicode_FSConverter(source.ptr(), static_cast<void*>(&bytes)) == 0)
    throw nb::python_error();
  return bytes_of(nb::steal(bytes));
}

std::vector<std::string> read_paths(nb::handle source) {
  std::vector<std::string> paths;
  for (const nb::handle path : read_items(source, "folders")) paths.push_back(read_path(path));
  return paths;
}

void read(nb::handle source, const char* what, bool& value) {
  if (!PyLong_Check(source.ptr()) && !PyArray_IsScalar(source.ptr(), Bool)) {
    refuse(source, what, "a bool");
  }
  value = PyObject_IsTrue(source.ptr()) == 1;
}

void read(nb::handle source, const char* what, double& value) {
  if (!nb::try_cast(source, value)) refuse(source, what, "a number");
}

void read(nb::handle source, const char* what, float& value) {
  value = static_cast<float>(read_as<double>(source, what));
}

void read(nb::handle source, const char* what, uint64_t& value) {
  if (!nb::try_cast(read_index(source, what), value)) {
    fail(ErrorKind::InvalidArgument, "{} must fit 64 unsigned bits, but is {}", what,
         nb::str(source).c_str());
  }
}

void read(nb::handle source, const char* what, std::string& value) {
  if (!nb::isinstance<nb::str>(source)) refuse(source, what, "a str");
  value = bytes_of(checked(PyUnicode_AsEncodedString(source.ptr(), "utf-8", "surrogateescape")));
}

void read(nb::handle source, const char* what, std::vector<std::byte>& value) {
  if (PyObject_CheckBuffer(source.ptr()) == 0) refuse(source, what, "bytes");
  const std::string bytes = bytes_of(checked(PyBytes_FromObject(source.ptr())));
  const auto* first = reinterpret_cast<const std::byte*>(bytes.data());
  value.assign(first, first + bytes.size());
}

void read(nb::handle source, const char* what, DataType& value) {
  const nb::object dtype = nb::handle(reinterpret_cast<PyObject*>(&PyArrayDescr_Type))(source);
  const std::optional<DataType> type = find_type(reinterpret_cast<PyArray_Descr*>(dtype.ptr()));
  if (!type) unsupported("{}: tensors can't hold {}", what, nb::str(dtype).c_str());
  value = *type;
}

void read(nb::handle source, const char* what, Shape& value) {
  value = source.is_none() ? Shape::unranked() : Shape();
  if (source.is_none()) return;
  for (const nb::handle size : read_items(source, what)) {
    value.push_back(size.is_none() ? kDynamic : read_integer(size, what, kDynamic, INT64_MAX));
  }
}

void read(nb::handle source, const char* what, Quantization& value) {
  if (source.is_none()) return;
  if (!nb::isinstance(source, package_attribute("Quantization"))) {
    refuse(source, what, "a Quantization");
  }
  Fields(source, what)("scales", value.scales)("zero_points", value.zero_points)("axis",
                                                                                 value.axis);
}

void read(nb::handle source, const char* what, TensorInfo& value) {
  const Fields fields(source, what);
  if (!fields.find("dtype")) refuse(source, what, "a TensorInfo or a Port");
  value.shape = Shape::unranked();
  fields("dtype", value.type)("shape", value.shape)("quantization", value.quantization);
}

void read(nb::handle source, const char* what, Value& value) {
  value = source.is_none() ? Value::None : static_cast<Value>(read_as<int32_t>(source, what));
}

void read(nb::handle source, const char* what, TensorView& value) {
  const std::optional<TensorView> view = find_view(source);
  if (!view) refuse(source, what, "a dense array of numbers, with at most 8 dimensions");
  value = *view;
}

Fields::Fields(nb::handle source, const char* what)
    : entries_(nb::isinstance<nb::dict>(source) ? nb::borrow(source)
                                                : nb::getattr(source, "__dict__", nb::none())) {
  if (!nb::isinstance<nb::dict>(entries_)) refuse(source, what, "one of dunnock's dataclasses");
}

nb::handle Fields::find(const char* name) const {
  const nb::handle found = PyDict_GetItemString(entries_.ptr(), name);
  return found.is_none() ? nb::handle() : found;
}

nb::object to_python(std::string_view text) {
  return checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}

nb::object to_python(std::span<const std::byte> bytes) {
  return nb::bytes(bytes.data(), bytes.size());
}

nb::object to_python(DataType type) {
  if (type == DataType::BFloat16) return call(array_function("bfloat16"));
  return checked(reinterpret_cast<PyObject*>(
      PyArray_DescrFromType(kNumpyTypes.at(static_cast<size_t>(type)).number)));
}

nb::object to_python(const Shape& shape) {
  if (!shape.has_rank()) return nb::none();
  return tuple_of(shape, [](int64_t size) -> nb::object {
    if (size == kDynamic) return nb::none();
    return to_python(size);
  });
}

nb::object to_python(const Quantization& quantization) {
  if (quantization.empty()) return nb::none();
  return make("Quantization", quantization.scales, quantization.zero_points, quantization.axis);
}

nb::object to_python(const TensorInfo& info) {
  return make("TensorInfo", info.type, info.shape, info.quantization);
}

nb::object to_python(const Port& port) {
  return make("Port", port.name, port.info.type, port.info.shape, port.info.quantization,
              port.alias, port.default_shape, port.mean, port.deviation, port.sample_rate,
              port.labels, port.bgr, port.declared_shape, port.dimension_names);
}

nb::object to_python(const Metadata& metadata) {
  nb::dict properties;
  for (const auto& [key, text] : metadata.properties) properties[to_python(key)] = to_python(text);
  nb::dict buffers;
  for (const auto& [name, bytes] : metadata.buffers) {
    buffers[to_python(name)] = to_python(std::as_bytes(std::span(bytes)));
  }
  return make("Metadata", metadata.producer, metadata.producer_version, metadata.domain,
              metadata.version ? to_python(*metadata.version) : nb::object(nb::none()),
              metadata.description, metadata.graph_name, metadata.graph_description, properties,
              buffers, metadata.optional_inputs);
}

nb::object to_python(const NodeInfo& node) {
  return make("Node", node.name, node.op, node.backend, node.reason, node.inputs, node.outputs,
              node.depth);
}

nb::object to_python(std::chrono::nanoseconds duration) {
  return to_python(std::chrono::duration<double>(duration).count());
}

nb::object to_python(Value value) { return to_python(static_cast<int32_t>(value)); }

nb::object package_attribute(const char* name) {
  return nb::module_::import_("dunnock").attr(name);
}

nb::object array_function(const char* name) {
  return nb::module_::import_("dunnock._arrays").attr(name);
}

}  // namespace dunnock::python
