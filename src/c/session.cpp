#include <algorithm>
#include <atomic>

#include "c/boundary.hpp"

using namespace dunnock;
using namespace dunnock::c;

struct dunnock_run_options {
  std::atomic<bool> cancelled = false;
  std::atomic<int64_t> timeout = DUNNOCK_NO_TIMEOUT;
};

struct dunnock_session {
  Session session;
  // Kept between runs, so that a run needn't allocate them.
  std::vector<Input> inputs{};
  std::vector<Output> outputs{};
};

namespace {

/// A century, in microseconds. The clock's nanoseconds can count only three.
constexpr int64_t kLongestTimeout = int64_t{100} * 365 * 24 * 3600 * 1'000'000;

Session& session_of(dunnock_session* session) { return required(session, "session")->session; }

}  // namespace

RunOptions dunnock::c::run_options(const dunnock_run_options* options) {
  if (options == nullptr) return {};
  RunOptions result{.cancelled = [options] { return options->cancelled.load(); }};
  if (const int64_t timeout = options->timeout; timeout != DUNNOCK_NO_TIMEOUT) {
    result.deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(timeout);
  }
  return result;
}

dunnock_status dunnock_run_options_create(dunnock_run_options** options) {
  return give(options, [] { return new dunnock_run_options; });
}

void dunnock_run_options_destroy(dunnock_run_options* options) { delete options; }

dunnock_status dunnock_run_options_set_cancelled(dunnock_run_options* options, bool cancelled) {
  return attempt([&] { required(options, "options")->cancelled = cancelled; });
}

dunnock_status dunnock_run_options_set_timeout(dunnock_run_options* options, int64_t microseconds) {
  return attempt([&] {
    if (microseconds < DUNNOCK_NO_TIMEOUT) {
      fail(ErrorKind::InvalidArgument,
           "a timeout must be 0 or more, or DUNNOCK_NO_TIMEOUT, but is {}", microseconds);
    }
    required(options, "options")->timeout = std::min(microseconds, kLongestTimeout);
  });
}

dunnock_status dunnock_session_create(const dunnock_model* model, dunnock_session** session) {
  return give(session, [&] { return new dunnock_session{model_of(model).session()}; });
}

void dunnock_session_destroy(dunnock_session* session) { delete session; }

dunnock_status dunnock_session_run(dunnock_session* session, const dunnock_tensor* inputs,
                                   size_t input_count, const dunnock_run_options* options,
                                   dunnock_tensors** outputs) {
  return dunnock_session_run_for(session, inputs, input_count, options, nullptr, 0, outputs);
}

dunnock_status dunnock_session_run_for(dunnock_session* session, const dunnock_tensor* inputs,
                                       size_t input_count, const dunnock_run_options* options,
                                       const char* const* names, size_t name_count,
                                       dunnock_tensors** outputs) {
  return give(outputs, [&] {
    bind_tensors(span_of(inputs, input_count, "inputs"), required(session, "session")->inputs);
    RunOptions run = run_options(options);
    for (const char* name : span_of(names, name_count, "names")) {
      run.outputs.emplace_back(required(name, "a name"));
    }
    return new dunnock_tensors{session->session.run(session->inputs, run)};
  });
}

dunnock_status dunnock_session_run_into(dunnock_session* session, const dunnock_tensor* inputs,
                                        size_t input_count, const dunnock_run_options* options,
                                        const dunnock_tensor* outputs, size_t output_count) {
  return attempt([&] {
    bind_tensors(span_of(inputs, input_count, "inputs"), required(session, "session")->inputs);
    bind_tensors(span_of(outputs, output_count, "outputs"), session->outputs);
    session->session.run_into(session->inputs, session->outputs, run_options(options));
  });
}

dunnock_status dunnock_session_tie(dunnock_session* session, const char* output, const char* input,
                                   const dunnock_tensor* initial) {
  return attempt([&] {
    const std::string_view from = required(output, "output");
    const std::string_view to = required(input, "input");
    if (initial == nullptr) {
      session_of(session).tie(from, to);
    } else {
      session_of(session).tie(from, to, elements_of(*initial));
    }
  });
}

dunnock_status dunnock_session_state(dunnock_session* session, dunnock_tensors** state) {
  return give(state, [&] { return new dunnock_tensors{session_of(session).state()}; });
}

dunnock_status dunnock_session_restore(dunnock_session* session, const dunnock_tensor* state,
                                       size_t count) {
  return attempt([&] {
    std::vector<NamedTensor> tensors;
    for (const dunnock_tensor& tensor : span_of(state, count, "state")) {
      tensors.push_back({std::string(name_of(tensor)), Tensor(elements_of(tensor), nullptr)});
    }
    session_of(session).restore(Tensors(std::move(tensors)));
  });
}

dunnock_status dunnock_session_reset(dunnock_session* session) {
  return attempt([&] { session_of(session).reset(); });
}
