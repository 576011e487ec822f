// Runs. This is the hot path.

#include <array>

#include "bindings.hpp"
#include "core/bools.hpp"
#include "core/errors.hpp"
#include "core/memory.hpp"
#include "dunnock/profile.hpp"

namespace dunnock::python {
namespace {

// Some thirty years, which the clock can still count.
constexpr double kEndlessSeconds = 1e9;

/// One side of a model, with its names as Python's strings.
struct Ports {
  explicit Ports(const std::vector<Port>& all) : ports(all) {
    for (size_t index = 0; index < ports.size(); ++index) {
      if (!ports[index].alias.empty()) numbers[to_python(ports[index].alias)] = index;
    }
    for (size_t index = 0; index < ports.size(); ++index) {
      numbers[names.emplace_back(to_python(ports[index].name))] = index;
      unnamed.push_back(&ports[index]);
    }
  }

  [[nodiscard]] const Port* find(nb::handle name) const {
    PyObject* number = PyDict_GetItem(numbers.ptr(), name.ptr());
    return number == nullptr ? nullptr : &ports[PyLong_AsSize_t(number)];
  }

  /// Calls bind(port, array) for each of a dict's entries, or for one array, or for each of a tuple
  /// or a list if there are several ports. Gives whether that is the form, and `bind` took them
  /// all.
  template <typename Bind>
  bool bind_all(nb::handle given, const Bind& bind) const {
    if (PyDict_CheckExact(given.ptr()) || given.type().is(outputs_type)) {
      for (const auto [name, array] : nb::borrow<nb::dict>(given)) {
        const Port* port = find(name);
        if (port == nullptr || !bind(*port, array)) return false;
      }
      return true;
    }
    if (!PyTuple_CheckExact(given.ptr()) && !PyList_CheckExact(given.ptr())) {
      return !unnamed.empty() && bind(*unnamed.front(), given);
    }
    const auto item = PyTuple_CheckExact(given.ptr()) ? PyTuple_GetItem : PyList_GetItem;
    const Py_ssize_t count = Py_SIZE(given.ptr());
    // For one port, they may be the rows of one tensor.
    if (unnamed.size() == 1 || count > std::ssize(unnamed)) return false;
    for (Py_ssize_t index = 0; index < count; ++index) {
      if (!bind(*unnamed[index], item(given.ptr(), index))) return false;
    }
    return true;
  }

  const std::vector<Port>& ports;
  /// Those that arrays without names go to.
  std::vector<const Port*> unnamed;
  std::vector<nb::object> names;
  nb::dict numbers;
  /// The dict that runs give.
  nb::object outputs_type = package_attribute("Outputs");
};

nb::object named_copies(std::span<const Input> tensors) {
  return tuple_of(tensors, [](const Input& each) {
    return nb::make_tuple(to_python(each.name), to_python(Tensor(each.tensor)));
  });
}

/// A session that refuses a second caller.
class GuardedSession {
 public:
  /// One that `forgets` goes back to its first state after each run.
  GuardedSession(const Model& model, bool forgets)
      : session_(model.session()),
        input_ports_(model.inputs()),
        output_ports_(model.outputs()),
        forgets_(forgets) {}

  /// The outputs, or `buffers` if those are given. None, without a run, if an array isn't one that
  /// its port can use in place. `arguments` are those of the call in Python, and `chosen` is None
  /// or the outputs' names.
  nb::object run(const nb::tuple& arguments, nb::handle buffers, nb::handle timeout,
                 const std::stop_source* stop, nb::handle chosen) {
    RunOptions options{.stop = stop != nullptr ? stop->get_token() : std::stop_token(),
                       .cancelled = SignalPoll()};
    if (!timeout.is_none()) options.deadline = deadline_after(read_as<double>(timeout, "timeout"));
    const Turn turn(*this);
    const bool is_single = arguments.size() == 1;
    if (!bind_inputs(is_single ? PyTuple_GetItem(arguments.ptr(), 0) : arguments.ptr()))
      return nb::none();
    if (!buffers.is_none()) {
      if (!bind_outputs(buffers)) return nb::none();
      without_lock([&] { session_.run_into(inputs_, outputs_, options); });
      if (forgets_) session_.reset();
      return nb::borrow(buffers);
    }
    if (!chosen.is_none()) choose_outputs(chosen, options);
    const Tensors tensors = without_lock([&] { return session_.run(inputs_, options); });
    if (forgets_) session_.reset();
    const std::vector<nb::object>& names = chosen.is_none() ? output_ports_.names : chosen_;
    nb::object results = call(output_ports_.outputs_type);
    for (size_t index = 0; index < tensors.size(); ++index) {
      if (PyDict_SetItem(results.ptr(), names[index].ptr(), to_python(tensors[index]).ptr()) < 0) {
        throw nb::python_error();
      }
    }
    return results;
  }

  void tie(nb::handle output, nb::handle input, nb::handle initial) {
    const Turn turn(*this);
    const auto from = read_as<std::string>(output, "output");
    const auto to = read_as<std::string>(input, "input");
    if (initial.is_none()) {
      session_.tie(from, to);
    } else {
      session_.tie(from, to, read_as<TensorView>(initial, "initial"));
    }
    std::erase(input_ports_.unnamed, input_ports_.find(input));
  }

  nb::object state() {
    const Turn turn(*this);
    return to_python(session_.state());
  }

  void restore(nb::handle state) {
    const Turn turn(*this);
    session_.restore(read_tensors(state));
  }

  void reset() {
    const Turn turn(*this);
    session_.reset();
  }

  void observe(nb::handle observer) {
    const Turn turn(*this);
    observer_ = nb::borrow(observer);
    if (observer.is_none()) return session_.observe({});
    if (nb::isinstance<Profiler>(observer)) return session_.observe(nb::cast<Profiler>(observer));
    session_.observe([observer](const WorkloadEvent& event) {
      with_lock([&] {
        call(observer, make("WorkloadEvent", event.id, event.name, event.backend, event.kernel,
                            event.duration, event.operations, event.bytes,
                            named_copies(event.inputs), named_copies(event.outputs)));
      });
    });
  }

  /// Shows the observer to the collector, as it may refer to the session.
  static int traverse(PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    if (nb::inst_ready(self)) Py_VISIT(nb::inst_ptr<GuardedSession>(self)->observer_.ptr());
    return 0;
  }

 private:
  /// One call's hold on the session. It starts and ends under the interpreter's lock.
  class Turn {
   public:
    explicit Turn(GuardedSession& owner) : owner_(owner) {
      if (std::exchange(owner_.busy_, true)) {
        fail(ErrorKind::InvalidArgument,
             "the session is in the middle of a run; give each thread a session of its own, or "
             "use model.run");
      }
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      owner_.held_.clear();
      owner_.busy_ = false;
    }

   private:
    GuardedSession& owner_;
  };

  static std::optional<std::chrono::steady_clock::time_point> deadline_after(double seconds) {
    if (!(seconds >= 0)) {
      fail(ErrorKind::InvalidArgument, "timeout must be 0 seconds or more, but is {}", seconds);
    }
    if (seconds > kEndlessSeconds) return std::nullopt;
    return std::chrono::steady_clock::now() + std::chrono::duration_cast<std::chrono::nanoseconds>(
                                                  std::chrono::duration<double>(seconds));
  }

  void choose_outputs(nb::handle names, RunOptions& options) {
    chosen_.clear();
    if (nb::isinstance<nb::str>(names)) {
      chosen_.push_back(nb::borrow(names));
    } else if (PyList_CheckExact(names.ptr())) {
      for (const nb::handle name : nb::borrow<nb::list>(names)) chosen_.push_back(nb::borrow(name));
    } else {
      for (const nb::handle name : read_items(names, "outputs"))
        chosen_.push_back(nb::borrow(name));
    }
    if (chosen_.empty()) {
      fail(ErrorKind::InvalidArgument, "outputs is empty; name some, or leave it out to get all");
    }
    bool is_all = chosen_.size() == output_ports_.ports.size();
    for (size_t index = 0; is_all && index < chosen_.size(); ++index) {
      is_all = output_ports_.find(chosen_[index]) == &output_ports_.ports[index];
    }
    if (is_all) return;
    options.outputs.reserve(chosen_.size());
    for (const nb::object& name : chosen_) {
      const Port* port = output_ports_.find(name);
      options.outputs.push_back(port != nullptr ? port->name
                                                : read_as<std::string>(name, "outputs"));
    }
  }

  bool bind_inputs(nb::handle arrays) {
    inputs_.clear();
    return input_ports_.bind_all(arrays, [&](const Port& port, nb::handle array) {
      const std::optional<TensorView> view = find_view(array);
      if (!view || !is_plain(array) || view->type() != port.info.type) return false;
      if (has_faulty_bools(*view)) return false;  // To NumPy, any byte but 0 is true.
      inputs_.emplace_back(port.name, *view);
      held_.push_back(nb::borrow(array));
      return true;
    });
  }

  bool bind_outputs(nb::handle arrays) {
    outputs_.clear();
    return output_ports_.bind_all(arrays, [&](const Port& port, nb::handle array) {
      const std::optional<TensorView> view = find_view(array);
      if (!view || !is_plain(array) || !is_writable(array)) return false;
      outputs_.emplace_back(port.name,
                            mutable_view_of(view->type(), view->shape(),
                                            const_cast<std::byte*>(view->bytes().data())));
      held_.push_back(nb::borrow(array));
      return true;
    });
  }

  Session session_;
  Ports input_ports_;
  Ports output_ports_;
  nb::object observer_;
  bool forgets_;
  bool busy_ = false;
  // The present run's. They are members so that a run needn't allocate them.
  std::vector<Input> inputs_;
  std::vector<Output> outputs_;
  std::vector<nb::object> chosen_;
  /// Another thread might take an array out of the caller's dict during the run.
  std::vector<nb::object> held_;
};

}  // namespace

Tensors read_tensors(nb::handle source) {
  std::vector<NamedTensor> tensors;
  for (const nb::handle pair : read_items(source, "tensors")) {
    const auto name = read_as<std::string>(pair[0], "name");
    tensors.push_back({name, Tensor(read_as<TensorView>(pair[1], name.c_str()))});
  }
  return Tensors(std::move(tensors));
}

std::vector<Input> inputs_of(const Tensors& tensors) {
  std::vector<Input> inputs;
  for (const NamedTensor& each : tensors) inputs.emplace_back(each.name, each.tensor);
  return inputs;
}

nb::object to_python(const Tensors& tensors) {
  return tuple_of(tensors, [](const NamedTensor& each) {
    return nb::make_tuple(to_python(each.name), to_python(each.tensor));
  });
}

void bind_session(nb::module_& module) {
  const auto optional = nb::arg().none();
  nb::class_<std::stop_source>(module, "Stop")
      .def(nb::init<>())
      .def("request", [](std::stop_source& self) { self.request_stop(); });
  const std::array<PyType_Slot, 2> slots{
      {{Py_tp_traverse, reinterpret_cast<void*>(GuardedSession::traverse)}, {0, nullptr}}};
  nb::class_<GuardedSession>(module, "Session", nb::type_slots(slots.data()))
      .def(nb::init<const Model&, bool>())
      .def("run", &GuardedSession::run, nb::arg(), optional, optional, optional, optional)
      .def("tie", &GuardedSession::tie, nb::arg(), nb::arg(), optional)
      .def("state", &GuardedSession::state)
      .def("restore", &GuardedSession::restore)
      .def("reset", &GuardedSession::reset)
      .def("observe", &GuardedSession::observe, optional);
}

}  // namespace dunnock::python
