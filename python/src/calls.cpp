#include "calls.hpp"

#include <unistd.h>

#include <climits>

#include "convert.hpp"
#include "dunnock/error.hpp"
#include "platform/process.hpp"

namespace dunnock::python {
namespace {

// Each look at the signals may wait 5 ms for another Python thread.
constexpr int kMillisecondsBetweenPolls = 100;

const char* class_name(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::InvalidModel: return "InvalidModelError";
    case ErrorKind::Unsupported: return "UnsupportedError";
    case ErrorKind::InvalidInput: return "InvalidInputError";
    case ErrorKind::InvalidArgument: return "InvalidArgumentError";
    case ErrorKind::File: return "FileError";
    case ErrorKind::Limit: return "LimitError";
    case ErrorKind::Backend: return "BackendError";
    case ErrorKind::Cancelled: return "CancelledError";
    case ErrorKind::Deadline: return "DeadlineError";
  }
  return "Error";
}

void translate(const std::exception_ptr& failure, void* /*payload*/) {
  if (!failure) wait_for_exit();  // A thread that is being ended unwinds with no C++ exception.
  try {
    std::rethrow_exception(failure);
  } catch (Raised& raised) {
    raised.error.restore();
  } catch (const Error& error) {
    // Unlike a name, a message must be printable.
    const std::string_view message = error.what();
    const nb::object text =
        nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "backslashreplace"));
    PyErr_SetObject(package_attribute(class_name(error.kind())).ptr(), text.ptr());
  }
}

}  // namespace

void wait_for_exit() {
  while (true) pause();
}

void restore_thread(PyThreadState* state) {
  try {
    PyEval_RestoreThread(state);
  } catch (const abi::__forced_unwind&) {
    wait_for_exit();
  }
}

nb::object call_with(nb::handle function, std::initializer_list<PyObject*> arguments) {
  PyObject* result = nullptr;
  try {
    result = PyObject_Vectorcall(function.ptr(), arguments.begin(), arguments.size(), nullptr);
  } catch (const abi::__forced_unwind&) {
    wait_for_exit();
  }
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

bool SignalPoll::operator()() {
  const long long now = platform::coarse_milliseconds();  // This is called before every task.
  if (now < next_milliseconds_) return false;
  const bool is_first = next_milliseconds_ == 0;
  next_milliseconds_ = now + kMillisecondsBetweenPolls;
  if (is_first) return false;
  if (!platform::is_main_thread()) {
    next_milliseconds_ = LLONG_MAX;  // Only the main thread handles signals.
    return false;
  }
  with_lock([] {
    if (PyErr_CheckSignals() < 0) throw nb::python_error();
  });
  return false;
}

void register_errors() { nb::register_exception_translator(translate); }

}  // namespace dunnock::python
