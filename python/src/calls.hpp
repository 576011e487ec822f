#pragma once

// The ways out of the interpreter and back in.

#include <cxxabi.h>
#include <nanobind/nanobind.h>

#include <initializer_list>

namespace dunnock::python {

namespace nb = nanobind;

/// A callback's Python exception on its way through the engine, which might translate a
/// std::exception.
struct Raised {
  nb::python_error error;
};

/// An interpreter that is ending unwinds any other thread that asks for its lock, which through C++
/// frames would abort the process. Such a thread waits here for the end instead.
[[noreturn]] void wait_for_exit();

void restore_thread(PyThreadState* state);

nb::object call_with(nb::handle function, std::initializer_list<PyObject*> arguments);

/// The way to call what is written in Python. That may let go of the lock for good, and then no
/// object in the callers' frames can be released.
template <typename... Objects>
nb::object call(nb::handle function, const Objects&... arguments) {
  return call_with(function, {arguments.ptr()...});
}

/// Calls a function that doesn't touch Python, and lets other threads run meanwhile.
template <typename Function>
auto without_lock(const Function& function) {
  const struct Release {
    PyThreadState* state = PyEval_SaveThread();
    ~Release() { restore_thread(state); }
  } release;
  return function();
}

/// Calls a function that touches Python, from the engine, on any thread.
template <typename Function>
auto with_lock(const Function& function) {
  PyGILState_STATE state{};
  try {
    state = PyGILState_Ensure();
  } catch (const abi::__forced_unwind&) {
    wait_for_exit();
  }
  const struct Hold {
    PyGILState_STATE state;
    ~Hold() { PyGILState_Release(state); }
  } hold{state};
  try {
    return function();
  } catch (nb::python_error& error) {
    throw Raised{std::move(error)};
  } catch (const abi::__forced_unwind&) {
    wait_for_exit();
  }
}

/// For RunOptions::cancelled. Now and then it runs Python's signal handlers, and throws what they
/// raise.
class SignalPoll {
 public:
  bool operator()();

 private:
  long long next_milliseconds_ = 0;
};

/// Has dunnock::Error and Raised reach Python as its exceptions.
void register_errors();

}  // namespace dunnock::python
