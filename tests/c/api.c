// The C API, called from C. tests/python/test_c_api.py builds this against an install, and runs it
// with a case's name, in a folder that holds the models.

#define _POSIX_C_SOURCE 200809L

#include <dunnock/dunnock.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(bool holds, const char* what, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s\nlast error: %s\n", line, what, dunnock_last_error());
  exit(1);
}

#define CHECK(condition) check(condition, #condition, __LINE__)
#define OK(call) CHECK((call) == DUNNOCK_OK)
#define FAILS(call, kind, words) \
  CHECK((call) == DUNNOCK_ERROR_##kind && strstr(dunnock_last_error(), words))
#define WRONG(call, words) FAILS(call, INVALID_ARGUMENT, words)
#define NULL_REFUSED(call) WRONG(call, "is null")
#define PAIR(port, values) \
  ((dunnock_tensor){port, DUNNOCK_FLOAT32, 1, (int64_t[]){2}, values, 2 * sizeof(float)})

// Counts this thread's calls of malloc, and so of operator new.
static __thread int mallocs;
void* __libc_malloc(size_t bytes);
void* malloc(size_t bytes) {
  ++mallocs;
  return __libc_malloc(bytes);
}

static float one_two[] = {1, 2};

static bool holds(const void* data, float first, float second) {
  return memcmp(data, (float[]){first, second}, 2 * sizeof(float)) == 0;
}

static dunnock_options* new_options(void) {
  dunnock_options* options;
  OK(dunnock_options_create(&options));
  return options;
}

static dunnock_model* load(const char* path, const dunnock_options* options) {
  dunnock_model* model;
  OK(dunnock_model_load(path, options, &model));
  return model;
}

/// Destroys the model's handle, which the session outlives.
static dunnock_session* session_of(dunnock_model* model) {
  dunnock_session* session;
  OK(dunnock_session_create(model, &session));
  dunnock_model_destroy(model);
  return session;
}

/// sums.onnx gives twice = 2 x, and sum = total + x.
static void check_sums(dunnock_model* model) {
  dunnock_session* session = session_of(model);
  const dunnock_tensor inputs[] = {PAIR("total", ((float[]){10, 20})), PAIR(NULL, one_two)};
  dunnock_tensors* outputs;
  OK(dunnock_session_run(session, inputs, 2, NULL, &outputs));
  dunnock_session_destroy(session);

  size_t count;
  dunnock_tensor output;
  OK(dunnock_tensors_count(outputs, &count));
  OK(dunnock_tensors_get(outputs, 0, &output));
  CHECK(count == 2 && strcmp(output.name, "twice") == 0 && holds(output.data, 2, 4));
  OK(dunnock_tensors_find(outputs, "sum", &output));
  CHECK(output.type == DUNNOCK_FLOAT32 && output.rank == 1 && output.shape[0] == 2);
  CHECK(output.bytes == 8 && holds(output.data, 11, 22));
  WRONG(dunnock_tensors_get(outputs, 2, &output), "no tensor 2");
  WRONG(dunnock_tensors_find(outputs, "other", &output), "other");
  dunnock_tensors_destroy(outputs);
}

static void test_facts(void) {
  char release[32];
  sprintf(release, "%d.%d.%d", DUNNOCK_VERSION_MAJOR, DUNNOCK_VERSION_MINOR, DUNNOCK_VERSION_PATCH);
  CHECK(strcmp(dunnock_version(), release) == 0 && *dunnock_last_error() == 0);
  CHECK(dunnock_type_size(DUNNOCK_BFLOAT16) == 2 && dunnock_type_size(DUNNOCK_UINT64) == 8);
  CHECK(strcmp(dunnock_type_name(DUNNOCK_INT16), "int16") == 0);
  CHECK(dunnock_type_size(256) == 0 && dunnock_type_name(-1) == NULL);
}

static void test_ports(void) {
  dunnock_model* model = load("quantized.tflite", NULL);
  const dunnock_port* port;
  size_t count;
  OK(dunnock_model_input_count(model, &count));
  OK(dunnock_model_input(model, 0, &port));
  CHECK(count == 1 && port->type == DUNNOCK_INT8 && port->bytes == 6);
  CHECK(port->rank == 2 && port->shape[0] == 2 && port->shape[1] == 3);
  CHECK(port->quantization_count == 1 && port->scales[0] == 0.5F && port->zero_points[0] == -3);
  WRONG(dunnock_model_output(model, 1, &port), "no output 1 among 1");
  dunnock_model_destroy(model);

  model = load("sums.onnx", NULL);
  OK(dunnock_model_output_count(model, &count));
  OK(dunnock_model_input(model, 0, &port));
  CHECK(count == 2 && strcmp(port->name, "x") == 0 && *port->alias == 0);
  CHECK(port->shape[0] == DUNNOCK_DYNAMIC && port->bytes == 0 && port->quantization_count == 0);
  CHECK(port->dimension_name_count == 1 && strcmp(port->dimension_names[0], "n") == 0);
  dunnock_model_destroy(model);
}

static void test_metadata(void) {
  dunnock_options* options = new_options();
  OK(dunnock_options_set_input_shape(options, "n", 1, (int64_t[]){3}));
  dunnock_model* model = load("described.onnx", options);
  const dunnock_port* port;
  OK(dunnock_model_input(model, 0, &port));
  CHECK(port->shape[0] == 3);
  const dunnock_metadata* metadata;
  OK(dunnock_model_metadata(model, &metadata));
  CHECK(strcmp(metadata->producer, "maker") == 0 && *metadata->domain == 0);
  CHECK(strcmp(metadata->graph_name, "described") == 0 && *metadata->version == 7);
  CHECK(metadata->property_count == 1 && strcmp(metadata->property_keys[0], "letters") == 0);
  CHECK(strcmp(metadata->property_values[0], "abc") == 0);
  dunnock_model_destroy(model);
  dunnock_options_destroy(options);
}

static void test_chosen_outputs(void) {
  dunnock_session* session = session_of(load("sums.onnx", NULL));
  const dunnock_tensor inputs[] = {PAIR(NULL, one_two), PAIR(NULL, one_two)};
  const char* const names[] = {"sum", NULL};
  dunnock_tensors* outputs;
  dunnock_tensor sum;
  size_t count;
  OK(dunnock_session_run_for(session, inputs, 2, NULL, names, 1, &outputs));
  OK(dunnock_tensors_count(outputs, &count));
  OK(dunnock_tensors_get(outputs, 0, &sum));
  CHECK(count == 1 && strcmp(sum.name, "sum") == 0 && holds(sum.data, 2, 4));
  dunnock_tensors_destroy(outputs);
  NULL_REFUSED(dunnock_session_run_for(session, inputs, 2, NULL, names, 2, &outputs));
  dunnock_session_destroy(session);
}

static void test_sources(void) {
  check_sums(load("sums.onnx", NULL));

  static char bytes[4096];
  FILE* file = fopen("sums.onnx", "rb");
  const size_t size = fread(bytes, 1, sizeof bytes, file);
  fclose(file);
  dunnock_model* model;
  OK(dunnock_compile_memory(bytes, size, NULL, "from_memory.dnk"));
  OK(dunnock_model_load_memory(bytes, size, NULL, &model));
  memset(bytes, 0xFF, size);
  check_sums(model);
  FAILS(dunnock_model_load_memory(bytes, size, NULL, &model), INVALID_MODEL, "");
  CHECK(model == NULL);
  FAILS(dunnock_model_load("absent.onnx", NULL, &model), FILE, "absent.onnx");
  FAILS(dunnock_model_load("unknown.onnx", NULL, &model), UNSUPPORTED, "Unheard");

  dunnock_options* options = new_options();
  OK(dunnock_options_set_map_file(options, true));
  OK(dunnock_compile("sums.onnx", options, "from_file.dnk"));
  check_sums(load("from_file.dnk", options));
  check_sums(load("from_memory.dnk", NULL));
  FAILS(dunnock_compile("sums.onnx", NULL, "absent/sums.dnk"), FILE, "absent");
  dunnock_options_destroy(options);
}

static void test_options(void) {
  dunnock_options* options = new_options();
  OK(dunnock_options_set_backends(options, "ref, cpu"));
  OK(dunnock_options_set_fp16(options, true));
  OK(dunnock_options_set_input_shape(options, "x", 1, (int64_t[]){5}));
  OK(dunnock_options_set_input_shape(options, "x", 1, (int64_t[]){2}));
  dunnock_model* model = load("sums.onnx", options);
  const dunnock_port* port;
  OK(dunnock_model_input(model, 0, &port));
  CHECK(port->shape[0] == 2 && port->bytes == 8);
  check_sums(model);

  OK(dunnock_options_set_backends(options, "cpu,abacus"));
  WRONG(dunnock_model_load("sums.onnx", options, &model), "abacus");
  OK(dunnock_options_set_backends(options, "cpu"));
  OK(dunnock_options_set_limit(options, DUNNOCK_LIMIT_NODES, 1));
  FAILS(dunnock_model_load("sums.onnx", options, &model), LIMIT, "nodes");
  WRONG(dunnock_options_set_limit(options, 99, 1), "no limit 99");
  WRONG(dunnock_options_set_limit(options, DUNNOCK_LIMIT_NODES, -1), "-1");
  WRONG(dunnock_options_set_threads(options, -2), "-2");
  dunnock_options_destroy(options);

  options = new_options();
  OK(dunnock_options_set_signature(options, "unsigned"));
  CHECK(dunnock_model_load("quantized.tflite", options, &model) != DUNNOCK_OK);
  CHECK(strstr(dunnock_last_error(), "unsigned"));
  dunnock_options_destroy(options);
}

static void test_buffers(void) {
  dunnock_session* session = session_of(load("sums.onnx", NULL));
  dunnock_run_options* options;
  OK(dunnock_run_options_create(&options));
  OK(dunnock_run_options_set_timeout(options, INT64_MAX));
  float sum[2];
  const dunnock_tensor inputs[] = {PAIR(NULL, one_two), PAIR(NULL, one_two)};
  const dunnock_tensor output = PAIR("sum", sum);
  OK(dunnock_session_run_into(session, inputs, 2, options, &output, 1));
  const int before = mallocs;
  OK(dunnock_session_run_into(session, inputs, 2, options, &output, 1));
  CHECK(holds(sum, 2, 4) && before > 0 && mallocs == before);

  dunnock_tensor bad;
#define WITH(change) \
  (bad = output, bad.change, dunnock_session_run_into(session, inputs, 2, NULL, &bad, 1))
  WRONG(WITH(bytes = 4), "4 bytes");
  WRONG(WITH(type = 256), "no type 256");
  WRONG(WITH(rank = 9), "is 9");
  WRONG(WITH(rank = -1), "is -1");
  WRONG(WITH(shape = (int64_t[]){-2}), "-2");
  WRONG(WITH(shape = (int64_t[]){DUNNOCK_DYNAMIC}), "[?]");
  WRONG(WITH(data = (char*)sum + 1), "aligned");
  NULL_REFUSED(WITH(data = NULL));
  NULL_REFUSED(WITH(shape = NULL));
  FAILS(WITH(type = DUNNOCK_INT32), INVALID_INPUT, "int32");
  FAILS(WITH(name = "other"), INVALID_INPUT, "other");
  FAILS(dunnock_session_run_into(session, inputs, 1, NULL, NULL, 0), INVALID_INPUT, "total");
  dunnock_run_options_destroy(options);
  dunnock_session_destroy(session);
}

static void test_state(void) {
  dunnock_session* session = session_of(load("sums.onnx", NULL));
  float sum[2];
  const dunnock_tensor input = PAIR(NULL, one_two);
  const dunnock_tensor output = PAIR("sum", sum);
#define STEP(first, second)                                           \
  OK(dunnock_session_run_into(session, &input, 1, NULL, &output, 1)); \
  CHECK(holds(sum, first, second))
  OK(dunnock_session_tie(session, "sum", "total", NULL));
  STEP(1, 2);
  dunnock_tensors* state;
  dunnock_tensor saved;
  OK(dunnock_session_state(session, &state));
  OK(dunnock_tensors_get(state, 0, &saved));
  STEP(2, 4);
  OK(dunnock_session_reset(session));
  STEP(1, 2);
  OK(dunnock_session_tie(session, "sum", "total", &PAIR(NULL, ((float[]){10, 20}))));
  STEP(11, 22);
  OK(dunnock_session_restore(session, &saved, 1));
  STEP(2, 4);
  dunnock_tensors_destroy(state);
  dunnock_session_destroy(session);
}

static void* cancel(void* options) {
  nanosleep(&(struct timespec){.tv_nsec = 20 * 1000 * 1000}, NULL);
  OK(dunnock_run_options_set_cancelled(options, true));
  CHECK(*dunnock_last_error() == 0);  // The other thread's failures aren't this one's.
  return NULL;
}

/// count.onnx counts to its input, in a loop.
static void test_stopping(void) {
  dunnock_options* options = new_options();
  OK(dunnock_options_set_limit(options, DUNNOCK_LIMIT_LOOP_TRIPS, INT64_MAX));
  dunnock_session* session = session_of(load("count.onnx", options));
  dunnock_options_destroy(options);
  int64_t trips = INT64_MAX;
  float count = 0;
  const dunnock_tensor input = {.type = DUNNOCK_INT64, .data = &trips, .bytes = sizeof trips};
  const dunnock_tensor output = {.type = DUNNOCK_FLOAT32, .data = &count, .bytes = sizeof count};

  dunnock_run_options* run;
  OK(dunnock_run_options_create(&run));
  WRONG(dunnock_run_options_set_timeout(run, -2), "-2");
  OK(dunnock_run_options_set_timeout(run, 1000));
  FAILS(dunnock_session_run_into(session, &input, 1, run, &output, 1), DEADLINE, "deadline");

  OK(dunnock_run_options_set_timeout(run, DUNNOCK_NO_TIMEOUT));
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, cancel, run) == 0);
  FAILS(dunnock_session_run_into(session, &input, 1, run, &output, 1), CANCELLED, "cancelled");
  pthread_join(thread, NULL);

  trips = 5;
  OK(dunnock_run_options_set_cancelled(run, false));
  OK(dunnock_session_run_into(session, &input, 1, run, &output, 1));
  CHECK(count == 5);
  dunnock_run_options_destroy(run);
  dunnock_session_destroy(session);
}

typedef struct {
  bool refuses;
  size_t given;
  size_t released;
  int warnings;
} Tally;

static void* allocate(void* user, size_t bytes, size_t alignment) {
  Tally* tally = user;
  void* data = NULL;
  if (tally->refuses || posix_memalign(&data, alignment, bytes) != 0) return NULL;
  __atomic_add_fetch(&tally->given, bytes, __ATOMIC_RELAXED);
  return data;
}

static void release(void* user, void* data, size_t bytes, size_t alignment) {
  CHECK((uintptr_t)data % alignment == 0);
  __atomic_add_fetch(&((Tally*)user)->released, bytes, __ATOMIC_RELAXED);
  free(data);
}

static void note(void* user, dunnock_log_level level, const char* message) {
  if (level == DUNNOCK_LOG_WARNING && strstr(message, "opencl")) ++((Tally*)user)->warnings;
}

static void test_context(void) {
  Tally tally = {0};
  dunnock_options* options = new_options();
  OK(dunnock_options_set_threads(options, 3));
  OK(dunnock_options_set_spin(options, 0));
  OK(dunnock_options_set_allocator(options, allocate, release, &tally));
  OK(dunnock_options_set_log(options, note, &tally));
  check_sums(load("sums.onnx", options));
  const size_t alone = tally.given;
  CHECK(alone > 0 && tally.released == alone);

  dunnock_context* context;
  int32_t threads;
  OK(dunnock_options_set_cores(options, (int32_t[]){100000}, 1));
  WRONG(dunnock_context_create(options, &context), "core 100000");
  OK(dunnock_options_set_cores(options, NULL, 0));
  OK(dunnock_context_create(options, &context));
  OK(dunnock_context_threads(context, &threads));
  CHECK(threads == 3);
  dunnock_options_destroy(options);

  options = new_options();
  OK(dunnock_options_set_context(options, context));
  dunnock_context_destroy(context);
  OK(dunnock_options_set_backends(options, "opencl,cpu"));
  OK(dunnock_options_set_device(options, "a device that nobody makes"));
  check_sums(load("sums.onnx", options));
  CHECK(tally.warnings == 1 && tally.given > alone && tally.released == tally.given);

  dunnock_model* model;
  OK(dunnock_options_set_backends(options, "opencl"));
  FAILS(dunnock_model_load("sums.onnx", options, &model), BACKEND, "opencl");
  OK(dunnock_options_set_backends(options, "cpu"));
  tally.refuses = true;
  FAILS(dunnock_model_load("sums.onnx", options, &model), LIMIT, "memory");
  dunnock_options_destroy(options);
}

/// picture.onnx takes float32[1, 3, 2, 3], which may be read as channels first or last.
static void test_frames(void) {
  dunnock_model* model = load("picture.onnx", NULL);
  const uint8_t pixels[] = {10, 20, 30, 40, 50, 60};
  dunnock_frame frame = {.struct_size = sizeof frame,
                         .format = DUNNOCK_PIXELS_BGR,
                         .width = 2,
                         .height = 1,
                         .pixels = pixels,
                         .pixel_bytes = sizeof pixels};
  dunnock_frame_options* options;
  OK(dunnock_frame_options_create(&options));
  OK(dunnock_frame_options_set_fit(options, DUNNOCK_FIT_LETTERBOX));
  OK(dunnock_frame_options_set_padding(options, 2));
  OK(dunnock_frame_options_set_normalization(options, (float[]){10}, (float[]){2}, 1));
  dunnock_tensors* made;
  dunnock_tensor tensor;
  dunnock_frame_mapping mapping;
  OK(dunnock_frame_input(&frame, model, 0, options, &made, &mapping));
  OK(dunnock_tensors_find(made, "x", &tensor));
  const float boxed[] = {-4, -4, -4, -4, -4, -4, 10, 5, 0, 25, 20, 15, -4, -4, -4, -4, -4, -4};
  CHECK(tensor.bytes == sizeof boxed && memcmp(tensor.data, boxed, sizeof boxed) == 0);
  CHECK(mapping.input_width == 2 && mapping.input_height == 3 && mapping.scale_y == 1);
  CHECK(mapping.offset_x == 0 && mapping.offset_y == -1);

  OK(dunnock_frame_options_set_fit(options, DUNNOCK_FIT_STRETCH));
  OK(dunnock_frame_options_set_bgr(options, true));
  OK(dunnock_frame_options_set_channels_first(options, true));
  OK(dunnock_frame_input_into(&frame, model, 0, options, &tensor, NULL));
  const float* planes = tensor.data;
  CHECK(planes[0] == 0 && planes[6] == 5 && planes[12] == 10);

  WRONG(dunnock_frame_options_set_fit(options, 3), "no fit 3");
  WRONG(dunnock_frame_options_set_pixels(options, 4), "no levels 4");
  OK(dunnock_frame_options_set_pixels(options, DUNNOCK_LEVELS_ZERO_TO_ONE));
  WRONG(dunnock_frame_input_into(&frame, model, 0, options, &tensor, NULL), "pixels of 0..255");
  WRONG(dunnock_frame_input_into(&frame, model, 1, NULL, &tensor, NULL), "no input 1");
  NULL_REFUSED(dunnock_frame_input_into(&frame, model, 0, NULL, NULL, NULL));
  frame.height = 2;
  CHECK(dunnock_frame_input_into(&frame, model, 0, NULL, &tensor, NULL) != DUNNOCK_OK);
  frame.format = 9;
  WRONG(dunnock_frame_input_into(&frame, model, 0, NULL, &tensor, NULL), "pixel format 9");
  frame.struct_size = 0;
  WRONG(dunnock_frame_input_into(&frame, model, 0, NULL, &tensor, NULL), "struct_size");
  dunnock_tensors_destroy(made);
  dunnock_frame_options_destroy(options);
  dunnock_model_destroy(model);
}

/// Those that follow a good handle. The Python test gives every function nulls alone.
static void test_nulls(void) {
  dunnock_options* options = new_options();
  NULL_REFUSED(dunnock_options_set_backends(options, NULL));
  NULL_REFUSED(dunnock_options_set_signature(options, NULL));
  NULL_REFUSED(dunnock_options_set_input_shape(options, NULL, 0, NULL));
  NULL_REFUSED(dunnock_options_set_input_shape(options, "x", 1, NULL));
  NULL_REFUSED(dunnock_options_set_device(options, NULL));
  NULL_REFUSED(dunnock_options_set_cache_folder(options, NULL));
  NULL_REFUSED(dunnock_options_add_plugin_folder(options, NULL));
  NULL_REFUSED(dunnock_options_set_cores(options, NULL, 1));
  NULL_REFUSED(dunnock_options_set_log(options, NULL, NULL));
  NULL_REFUSED(dunnock_options_set_allocator(options, allocate, NULL, NULL));
  dunnock_options_destroy(options);

  dunnock_model* model;
  NULL_REFUSED(dunnock_model_load(NULL, NULL, &model));
  NULL_REFUSED(dunnock_model_load_memory(NULL, 1, NULL, &model));
  NULL_REFUSED(dunnock_compile(NULL, NULL, "out.dnk"));
  NULL_REFUSED(dunnock_compile("sums.onnx", NULL, NULL));

  model = load("sums.onnx", NULL);
  dunnock_tensors* tensors;
  dunnock_session* session;
  const dunnock_port* port;
  NULL_REFUSED(dunnock_frame_input(NULL, model, 0, NULL, &tensors, NULL));
  NULL_REFUSED(dunnock_model_input(NULL, 0, &port));
  NULL_REFUSED(dunnock_session_create(NULL, &session));
  session = session_of(model);
  NULL_REFUSED(dunnock_session_run(NULL, NULL, 0, NULL, &tensors));
  NULL_REFUSED(dunnock_session_run(session, NULL, 1, NULL, &tensors));
  NULL_REFUSED(dunnock_session_run_into(session, NULL, 0, NULL, NULL, 1));
  NULL_REFUSED(dunnock_session_tie(session, "sum", NULL, NULL));
  NULL_REFUSED(dunnock_session_restore(session, NULL, 1));
  dunnock_session_destroy(session);
}

static void test_generator(void) {
  dunnock_model* model = load("next.onnx", NULL);  // The likeliest id is the last one's successor.
  dunnock_generator* generator;
  FAILS(dunnock_generator_create(model, NULL, &generator), UNSUPPORTED, "input_ids");
  dunnock_generator_options named = {.struct_size = sizeof named,
                                     .context_length = 4,
                                     .own_names = (const char*[]){"text"},
                                     .usual_names = (const char*[]){"input_ids"},
                                     .name_count = 1};
  OK(dunnock_generator_create(model, &named, &generator));
  dunnock_model_destroy(model);

  dunnock_generation_options options = {.stop = (int64_t[]){3}, .stop_count = 1};
  WRONG(dunnock_generator_start(generator, (int64_t[]){1}, 1, &options), "struct_size");
  options.struct_size = sizeof options;
  OK(dunnock_generator_start(generator, (int64_t[]){1}, 1, &options));
  int64_t id;
  for (int64_t step = 0; step < 3; ++step) {
    OK(dunnock_generator_next(generator, NULL, &id));
    CHECK(id == (step < 2 ? step + 2 : DUNNOCK_NO_ID));
  }
  const float* logits;
  size_t count;
  OK(dunnock_generator_logits(generator, &logits, &count));
  CHECK(count == 5 && holds(logits + 2, 0, 1));
  int64_t length;
  OK(dunnock_generator_cached(generator, &length));
  CHECK(length == 2);

  OK(dunnock_generator_context_length(generator, &length));
  OK(dunnock_generator_start(generator, (int64_t[]){0, 1, 2, 3}, (size_t)length, NULL));
  OK(dunnock_generator_next(generator, NULL, &id));
  CHECK(id == 4);
  FAILS(dunnock_generator_next(generator, NULL, &id), LIMIT, "context length of 4");
  WRONG(dunnock_generator_encode(generator, NULL, 0, NULL), "no encoder");
  OK(dunnock_generator_reset(generator));
  dunnock_generator_destroy(generator);
}

static void check_message_has_gone(void) {
  if (*dunnock_last_error() != 0) _Exit(1);
}

static void test_exit(void) {
  NULL_REFUSED(dunnock_session_reset(NULL));
  CHECK(atexit(check_message_has_gone) == 0);
}

int main(int count, char** words) {
  const struct {
    const char* name;
    void (*function)(void);
  } cases[] = {{"facts", test_facts},       {"ports", test_ports},
               {"sources", test_sources},   {"options", test_options},
               {"buffers", test_buffers},   {"state", test_state},
               {"stopping", test_stopping}, {"context", test_context},
               {"frames", test_frames},     {"nulls", test_nulls},
               {"exit", test_exit},         {"generator", test_generator},
               {"metadata", test_metadata}, {"chosen_outputs", test_chosen_outputs}};
  for (size_t i = 0; count == 2 && i < sizeof cases / sizeof *cases; ++i) {
    if (strcmp(words[1], cases[i].name) == 0) {
      cases[i].function();
      return 0;
    }
  }
  return 2;
}
