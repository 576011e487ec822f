#pragma once

// Dunnock for C99, and for languages that call C. Functions mean what their C++ namesakes do.
//
// A function that can fail returns a status, and then sets any handle that it would have given to
// NULL. A pointer may be NULL only where that is said, or where its count is 0. Strings end with
// a zero byte. Nothing that the caller passes is kept after the call, except callbacks' `user`.
//
// Handles may be destroyed in any order, and destroying NULL does nothing. A function that takes a
// const handle may be called from several threads at once. Later releases may add constants to any
// list.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "dunnock/export.hpp"
#include "dunnock/version.hpp"

#ifdef __cplusplus
extern "C" {
#endif

/// The library's release, such as "0.1.0".
DUNNOCK_API const char* dunnock_version(void);

// Failures

typedef int32_t dunnock_status;
enum {
  DUNNOCK_OK = 0,
  DUNNOCK_ERROR_INVALID_MODEL = 1,     ///< The file is damaged, or contradicts itself.
  DUNNOCK_ERROR_UNSUPPORTED = 2,       ///< The model needs something that isn't implemented.
  DUNNOCK_ERROR_INVALID_INPUT = 3,     ///< A tensor given to a run doesn't suit the model.
  DUNNOCK_ERROR_INVALID_ARGUMENT = 4,  ///< An option or a call is wrong.
  DUNNOCK_ERROR_FILE = 5,              ///< A file can't be read or written.
  DUNNOCK_ERROR_LIMIT = 6,             ///< A limit would be passed, or memory ran out.
  DUNNOCK_ERROR_BACKEND = 7,           ///< A back end is unavailable or has failed.
  DUNNOCK_ERROR_CANCELLED = 8,         ///< The caller stopped the run.
  DUNNOCK_ERROR_DEADLINE = 9,          ///< The run passed its timeout.
  DUNNOCK_ERROR_OTHER = -1             ///< The system, a plug-in or a callback failed.
};

/// The message of this thread's last failure, or "". It is valid until the thread's next failure,
/// or until the thread or the program starts to exit.
DUNNOCK_API const char* dunnock_last_error(void);

// Tensors

typedef int32_t dunnock_type;
enum {
  DUNNOCK_FLOAT32 = 0,
  DUNNOCK_FLOAT16 = 1,
  DUNNOCK_BFLOAT16 = 2,
  DUNNOCK_FLOAT64 = 3,
  DUNNOCK_INT8 = 4,
  DUNNOCK_UINT8 = 5,
  DUNNOCK_INT16 = 6,
  DUNNOCK_UINT16 = 7,
  DUNNOCK_INT32 = 8,
  DUNNOCK_UINT32 = 9,
  DUNNOCK_INT64 = 10,
  DUNNOCK_UINT64 = 11,
  DUNNOCK_BOOL = 12  ///< One byte, 0 or 1.
};

/// Bytes in one element, or 0 if there is no such type.
DUNNOCK_API size_t dunnock_type_size(dunnock_type type);
/// NumPy's name for the type, such as "float32", or NULL if there is no such type.
DUNNOCK_API const char* dunnock_type_name(dunnock_type type);

/// A dimension, or a rank, that is known only at run time.
enum { DUNNOCK_DYNAMIC = -1 };

/// A view of dense, row-major elements, aligned to their own size. It owns nothing.
typedef struct dunnock_tensor {
  /// The port that it is for. Tensors with NULL here take the remaining ports in order.
  const char* name;
  dunnock_type type;
  int32_t rank;
  const int64_t* shape;
  /// An input's elements are only read.
  void* data;
  /// Exactly what the type and the shape need.
  size_t bytes;
} dunnock_tensor;

/// Tensors whose memory Dunnock allocated, and the caller owns. Views of them are valid until they
/// are destroyed, and may be given to a run.
typedef struct dunnock_tensors dunnock_tensors;

DUNNOCK_API dunnock_status dunnock_tensors_count(const dunnock_tensors* tensors, size_t* count);
DUNNOCK_API dunnock_status dunnock_tensors_get(const dunnock_tensors* tensors, size_t index,
                                               dunnock_tensor* tensor);
DUNNOCK_API dunnock_status dunnock_tensors_find(const dunnock_tensors* tensors, const char* name,
                                                dunnock_tensor* tensor);
DUNNOCK_API void dunnock_tensors_destroy(dunnock_tensors* tensors);

// Options and contexts

/// How to load a model or to make a context. NULL, in their place, means the defaults.
typedef struct dunnock_options dunnock_options;
/// Worker threads, an allocator and a log, which any number of models may share.
typedef struct dunnock_context dunnock_context;

DUNNOCK_API dunnock_status dunnock_options_create(dunnock_options** options);
DUNNOCK_API void dunnock_options_destroy(dunnock_options* options);

/// In order of preference, node by node, such as "opencl,cpu". The default is "cpu,ref".
DUNNOCK_API dunnock_status dunnock_options_set_backends(dunnock_options* options,
                                                        const char* backends);
/// The TFLite signature to load. The default is the file's first subgraph.
DUNNOCK_API dunnock_status dunnock_options_set_signature(dunnock_options* options,
                                                         const char* signature);
/// A shape in place of the one that the file declares. It may hold DUNNOCK_DYNAMIC. A dimension's
/// name, with one size, sets that dimension in every input that has it.
DUNNOCK_API dunnock_status dunnock_options_set_input_shape(dunnock_options* options,
                                                           const char* input, int32_t rank,
                                                           const int64_t* shape);
/// Allows half-precision arithmetic, on back ends that have it.
DUNNOCK_API dunnock_status dunnock_options_set_fp16(dunnock_options* options, bool fp16);
/// Uses a .dnk file's weights where they lie. The file must not change while the model lives.
DUNNOCK_API dunnock_status dunnock_options_set_map_file(dunnock_options* options, bool map_file);
/// The OpenCL device, by number or by a part of its name.
DUNNOCK_API dunnock_status dunnock_options_set_device(dunnock_options* options, const char* device);
/// Searches for each layer's fastest tiles on the device, unless the cache already has them.
DUNNOCK_API dunnock_status dunnock_options_set_tune(dunnock_options* options, bool tune);
/// Where device programs and tuning results are kept; if it is "", they aren't.
DUNNOCK_API dunnock_status dunnock_options_set_cache_folder(dunnock_options* options,
                                                            const char* folder);
/// Where back ends are looked for, after the install's own folder. Their code is trusted.
DUNNOCK_API dunnock_status dunnock_options_add_plugin_folder(dunnock_options* options,
                                                             const char* folder);

typedef int32_t dunnock_limit;
enum {
  DUNNOCK_LIMIT_TENSOR_BYTES = 0,
  DUNNOCK_LIMIT_TOTAL_BYTES = 1,  ///< All that a load holds at once, and likewise a session.
  DUNNOCK_LIMIT_NODES = 2,
  DUNNOCK_LIMIT_NESTING = 3,     ///< Subgraphs and functions within each other.
  DUNNOCK_LIMIT_LOOP_TRIPS = 4,  ///< In one run.
  DUNNOCK_LIMIT_OPERATIONS = 5   ///< In one run.
};

DUNNOCK_API dunnock_status dunnock_options_set_limit(dunnock_options* options, dunnock_limit limit,
                                                     int64_t value);

/// Without a context, or with NULL, a model makes its own from the five settings that follow. With
/// one, they have no effect on the model.
DUNNOCK_API dunnock_status dunnock_options_set_context(dunnock_options* options,
                                                       const dunnock_context* context);
/// Threads that work on a run, the caller's among them. The default, 0, is one for each fast core.
DUNNOCK_API dunnock_status dunnock_options_set_threads(dunnock_options* options, int32_t threads);
/// The cores that the worker threads may run on.
DUNNOCK_API dunnock_status dunnock_options_set_cores(dunnock_options* options, const int32_t* cores,
                                                     size_t count);
/// How long an idle worker spins before it sleeps.
DUNNOCK_API dunnock_status dunnock_options_set_spin(dunnock_options* options, int32_t microseconds);

typedef int32_t dunnock_log_level;
enum { DUNNOCK_LOG_INFO = 0, DUNNOCK_LOG_WARNING = 1 };
typedef void (*dunnock_log_function)(void* user, dunnock_log_level level, const char* message);

/// `function` is called from any thread. The default writes warnings to standard error. `user` may
/// be NULL.
DUNNOCK_API dunnock_status dunnock_options_set_log(dunnock_options* options,
                                                   dunnock_log_function function, void* user);

/// Returns NULL if there isn't the memory.
typedef void* (*dunnock_allocate_function)(void* user, size_t bytes, size_t alignment);
typedef void (*dunnock_release_function)(void* user, void* data, size_t bytes, size_t alignment);

/// Supplies the memory for weights, working memory and results. Both are called from any thread,
/// until the last model, session and result that came of these options is destroyed. `user` may be
/// NULL.
DUNNOCK_API dunnock_status dunnock_options_set_allocator(dunnock_options* options,
                                                         dunnock_allocate_function allocate,
                                                         dunnock_release_function release,
                                                         void* user);

/// Of the options, it uses the threads, cores, spin, log and allocator.
DUNNOCK_API dunnock_status dunnock_context_create(const dunnock_options* options,
                                                  dunnock_context** context);
DUNNOCK_API dunnock_status dunnock_context_threads(const dunnock_context* context,
                                                   int32_t* threads);
DUNNOCK_API void dunnock_context_destroy(dunnock_context* context);

// Models

/// Immutable, so any number of threads may use it.
typedef struct dunnock_model dunnock_model;

/// One of a model's inputs or outputs, valid until the model's handle is destroyed. Later releases
/// may add fields at the end.
typedef struct dunnock_port {
  const char* name;
  /// Its name in the TFLite signature, which serves wherever `name` does, or "".
  const char* alias;
  dunnock_type type;
  /// The rank, or any dimension, may be DUNNOCK_DYNAMIC.
  int32_t rank;
  const int64_t* shape;
  /// The size of its elements in all, or 0 if anything is dynamic.
  size_t bytes;
  /// real = scale * (stored - zero_point). There are no pairs if it isn't quantised, one for the
  /// whole tensor, or else one for each index along the axis.
  size_t quantization_count;
  const float* scales;
  const int32_t* zero_points;
  int32_t quantization_axis;
  /// From the file's metadata: an audio input's samples a second, or 0.
  int32_t sample_rate;
  /// From the file's metadata: the names of an output's classes.
  size_t label_count;
  const char* const* labels;
  /// None, or one for each axis that the file declares, which is "" if that axis has no name.
  size_t dimension_name_count;
  const char* const* dimension_names;
} dunnock_port;

/// What a file says of the model as a whole, valid until the model's handle is destroyed. A text
/// that it lacks is "". Later releases may add fields at the end.
typedef struct dunnock_metadata {
  const char* producer;
  const char* producer_version;
  const char* domain;
  /// NULL if the file has none.
  const int64_t* version;
  const char* description;
  const char* graph_name;
  const char* graph_description;
  /// ONNX's keys and their texts, in the file's order.
  size_t property_count;
  const char* const* property_keys;
  const char* const* property_values;
} dunnock_metadata;

/// Reads a .tflite, .onnx, .armnn or .dnk file, which it tells apart by their contents.
DUNNOCK_API dunnock_status dunnock_model_load(const char* path, const dunnock_options* options,
                                              dunnock_model** model);
DUNNOCK_API dunnock_status dunnock_model_load_memory(const void* data, size_t bytes,
                                                     const dunnock_options* options,
                                                     dunnock_model** model);
DUNNOCK_API void dunnock_model_destroy(dunnock_model* model);

DUNNOCK_API dunnock_status dunnock_model_input_count(const dunnock_model* model, size_t* count);
DUNNOCK_API dunnock_status dunnock_model_input(const dunnock_model* model, size_t index,
                                               const dunnock_port** port);
DUNNOCK_API dunnock_status dunnock_model_output_count(const dunnock_model* model, size_t* count);
DUNNOCK_API dunnock_status dunnock_model_output(const dunnock_model* model, size_t index,
                                                const dunnock_port** port);
DUNNOCK_API dunnock_status dunnock_model_metadata(const dunnock_model* model,
                                                  const dunnock_metadata** metadata);

/// Saves a model as a .dnk file, which loads faster with the same options on this machine, and
/// opens on any. An earlier file at `compiled_path` stays whole until the new one is.
DUNNOCK_API dunnock_status dunnock_compile(const char* path, const dunnock_options* options,
                                           const char* compiled_path);
DUNNOCK_API dunnock_status dunnock_compile_memory(const void* data, size_t bytes,
                                                  const dunnock_options* options,
                                                  const char* compiled_path);

// Sessions

/// When a run is to end early. NULL, in their place, means never. They may serve many runs at once,
/// and be set from any thread meanwhile.
typedef struct dunnock_run_options dunnock_run_options;

DUNNOCK_API dunnock_status dunnock_run_options_create(dunnock_run_options** options);
DUNNOCK_API void dunnock_run_options_destroy(dunnock_run_options* options);
/// While this is true, runs under way and later ones fail with DUNNOCK_ERROR_CANCELLED.
DUNNOCK_API dunnock_status dunnock_run_options_set_cancelled(dunnock_run_options* options,
                                                             bool cancelled);

enum { DUNNOCK_NO_TIMEOUT = -1 };

/// Each later run that takes this long fails with DUNNOCK_ERROR_DEADLINE.
DUNNOCK_API dunnock_status dunnock_run_options_set_timeout(dunnock_run_options* options,
                                                           int64_t microseconds);

/// One caller's working memory and recurrent state. One thread may use it at a time. A run that
/// fails leaves the state as it was, and the session usable.
typedef struct dunnock_session dunnock_session;

DUNNOCK_API dunnock_status dunnock_session_create(const dunnock_model* model,
                                                  dunnock_session** session);
DUNNOCK_API void dunnock_session_destroy(dunnock_session* session);

/// The inputs are read in place, and their shapes set the dynamic dimensions. The outputs are in
/// the model's order.
DUNNOCK_API dunnock_status dunnock_session_run(dunnock_session* session,
                                               const dunnock_tensor* inputs, size_t input_count,
                                               const dunnock_run_options* options,
                                               dunnock_tensors** outputs);
/// Gives just the named outputs, in that order, and skips the work that neither they nor the state
/// need. With no names, it gives all.
DUNNOCK_API dunnock_status dunnock_session_run_for(dunnock_session* session,
                                                   const dunnock_tensor* inputs, size_t input_count,
                                                   const dunnock_run_options* options,
                                                   const char* const* names, size_t name_count,
                                                   dunnock_tensors** outputs);
/// Writes into the caller's buffers, which must have the results' types and shapes, and overlap
/// nothing. Outputs may be left out, which skips their work. With unchanged shapes and outputs on
/// `cpu`, it allocates nothing.
DUNNOCK_API dunnock_status dunnock_session_run_into(
    dunnock_session* session, const dunnock_tensor* inputs, size_t input_count,
    const dunnock_run_options* options, const dunnock_tensor* outputs, size_t output_count);

/// Makes an input part of the state: a run that isn't given it takes the last run's `output`. It
/// starts as a copy of `initial`, or if that is NULL, as zeros.
DUNNOCK_API dunnock_status dunnock_session_tie(dunnock_session* session, const char* output,
                                               const char* input, const dunnock_tensor* initial);
/// A copy of the model's variables and the tied inputs.
DUNNOCK_API dunnock_status dunnock_session_state(dunnock_session* session, dunnock_tensors** state);
/// Sets those of them that `state` names.
DUNNOCK_API dunnock_status dunnock_session_restore(dunnock_session* session,
                                                   const dunnock_tensor* state, size_t count);
/// Returns them all to their first values.
DUNNOCK_API dunnock_status dunnock_session_reset(dunnock_session* session);

// Generation

/// A decoder and its cache. One thread may use it at a time. It keeps its models alive. A call that
/// fails or is cancelled leaves it usable, and may be made again.
typedef struct dunnock_generator dunnock_generator;

/// A field that is left as zeros has its default.
typedef struct dunnock_generator_options {
  /// sizeof(dunnock_generator_options), which lets later releases add fields.
  size_t struct_size;
  /// For a decoder that attends to an encoder's outputs.
  const dunnock_model* encoder;
  /// For a decoder that can't start from an empty cache: the one that takes the first ids.
  const dunnock_model* first_decoder;
  /// The most ids in one run, which bounds a prompt's working memory. The default is 256.
  int64_t chunk;
  /// The most ids that the model may read, if its tables of positions allow more.
  int64_t context_length;
  /// For ports that are named in another way: their names, and the usual ones that they stand for.
  const char* const* own_names;
  const char* const* usual_names;
  size_t name_count;
} dunnock_generator_options;

/// How ids are chosen, and when they end. A field that is left as zeros has its default.
typedef struct dunnock_generation_options {
  /// sizeof(dunnock_generation_options), which lets later releases add fields.
  size_t struct_size;
  /// The default is no bound.
  int64_t max_new_tokens;
  /// One of these is the last id that is given.
  const int64_t* stop;
  size_t stop_count;
  /// Divides the logits. The default is 1 with `top_k` or `top_p`, and otherwise the likeliest id
  /// is taken.
  float temperature;
  /// Samples among the `top_k` likeliest ids, and the fewest of those that have the share `top_p`
  /// of their probability.
  float top_p;
  int64_t top_k;
  /// The same seed and logits give the same ids on every platform. 0 is a seed like any other.
  uint64_t seed;
  /// Ids that are never chosen, and those that aren't chosen first.
  const int64_t* suppress;
  size_t suppress_count;
  const int64_t* suppress_first;
  size_t suppress_first_count;
} dunnock_generation_options;

/// `options` may be NULL.
DUNNOCK_API dunnock_status dunnock_generator_create(const dunnock_model* decoder,
                                                    const dunnock_generator_options* options,
                                                    dunnock_generator** generator);
DUNNOCK_API void dunnock_generator_destroy(dunnock_generator* generator);

/// Runs the encoder, whose outputs the later generations attend to, and empties the cache.
DUNNOCK_API dunnock_status dunnock_generator_encode(dunnock_generator* generator,
                                                    const dunnock_tensor* inputs,
                                                    size_t input_count,
                                                    const dunnock_run_options* options);
/// Begins a generation, in place of any other. `ids` is the whole conversation, and the longest
/// start of it that is in the cache isn't computed again. `options` may be NULL.
DUNNOCK_API dunnock_status dunnock_generator_start(dunnock_generator* generator, const int64_t* ids,
                                                   size_t count,
                                                   const dunnock_generation_options* options);

enum { DUNNOCK_NO_ID = -1 };

/// Gives the next id, or DUNNOCK_NO_ID once the generation has ended. Past the context length, it
/// fails with DUNNOCK_ERROR_LIMIT.
DUNNOCK_API dunnock_status dunnock_generator_next(dunnock_generator* generator,
                                                  const dunnock_run_options* options, int64_t* id);
/// The model's logits that the last id was chosen from, or none. They are valid until the next call
/// that is given the generator as other than const.
DUNNOCK_API dunnock_status dunnock_generator_logits(const dunnock_generator* generator,
                                                    const float** logits, size_t* count);
/// How many of the conversation's first ids are in the cache.
DUNNOCK_API dunnock_status dunnock_generator_cached(const dunnock_generator* generator,
                                                    int64_t* count);
/// The less of the option and what the model's tables allow, or 0 if neither bounds it.
DUNNOCK_API dunnock_status dunnock_generator_context_length(const dunnock_generator* generator,
                                                            int64_t* length);
/// Ends any generation, empties the cache and frees its memory.
DUNNOCK_API dunnock_status dunnock_generator_reset(dunnock_generator* generator);

// Camera frames

/// A pixel's bytes, in the order that they lie in memory. Alpha is passed over.
typedef int32_t dunnock_pixel_format;
enum {
  DUNNOCK_PIXELS_RGB = 0,
  DUNNOCK_PIXELS_BGR = 1,
  DUNNOCK_PIXELS_RGBA = 2,
  DUNNOCK_PIXELS_BGRA = 3,
  DUNNOCK_PIXELS_GREY = 4,
  DUNNOCK_PIXELS_NV12 = 5,
  DUNNOCK_PIXELS_NV21 = 6,
  /// Levels of 16 bits, in the processor's byte order.
  DUNNOCK_PIXELS_RGB16 = 7,
  DUNNOCK_PIXELS_GREY16 = 8
};

/// How luma and chroma give colours. Luma spans 16 to 235, or 0 to 255 in a full range.
typedef int32_t dunnock_yuv_encoding;
enum {
  DUNNOCK_YUV_BT601 = 0,
  DUNNOCK_YUV_BT601_FULL = 1,
  DUNNOCK_YUV_BT709 = 2,
  DUNNOCK_YUV_BT709_FULL = 3
};

/// A view of pixels, top row first. The fields from `encoding` on may be left as zeros.
typedef struct dunnock_frame {
  /// sizeof(dunnock_frame), which lets later releases add fields.
  size_t struct_size;
  const uint8_t* pixels;
  size_t pixel_bytes;
  dunnock_pixel_format format;
  int32_t width;
  int32_t height;
  dunnock_yuv_encoding encoding;
  /// The bytes from the start of one row to the next. 0 means that there is no gap.
  int64_t stride;
  /// For NV12 and NV21. Without it, the plane follows `height` rows of luma in `pixels`.
  const uint8_t* chroma;
  size_t chroma_bytes;
  /// 0 means the luma's stride, or a whole row of chroma if that is longer.
  int64_t chroma_stride;
} dunnock_frame;

/// Takes a position in the input back to the frame: frame x = input x * scale_x + offset_x.
typedef struct dunnock_frame_mapping {
  int32_t input_width;
  int32_t input_height;
  float scale_x;
  float scale_y;
  float offset_x;
  float offset_y;
} dunnock_frame_mapping;

/// How a frame becomes an input. NULL, in their place, means the defaults.
typedef struct dunnock_frame_options dunnock_frame_options;

DUNNOCK_API dunnock_status dunnock_frame_options_create(dunnock_frame_options** options);
DUNNOCK_API void dunnock_frame_options_destroy(dunnock_frame_options* options);

typedef int32_t dunnock_fit;
enum {
  DUNNOCK_FIT_STRETCH = 0,   ///< All of the frame fills the input. The default.
  DUNNOCK_FIT_CROP = 1,      ///< The middle of the frame fills the input, undistorted.
  DUNNOCK_FIT_LETTERBOX = 2  ///< All of the frame lies in the middle of the input, undistorted.
};

DUNNOCK_API dunnock_status dunnock_frame_options_set_fit(dunnock_frame_options* options,
                                                         dunnock_fit fit);

/// What a model wants black and white to be. A float input needs this, a normalisation or metadata.
typedef int32_t dunnock_levels;
enum {
  DUNNOCK_LEVELS_ZERO_TO_ONE = 0,
  DUNNOCK_LEVELS_MINUS_ONE_TO_ONE = 1,
  DUNNOCK_LEVELS_ZERO_TO_255 = 2,
  DUNNOCK_LEVELS_IMAGENET = 3  ///< 0 to 1, less ImageNet's means, over its deviations.
};

DUNNOCK_API dunnock_status dunnock_frame_options_set_pixels(dunnock_frame_options* options,
                                                            dunnock_levels levels);
/// The level of a letterbox's bars. The default is 114.
DUNNOCK_API dunnock_status dunnock_frame_options_set_padding(dunnock_frame_options* options,
                                                             uint8_t level);
/// The model wants blue, green and red, in that order.
DUNNOCK_API dunnock_status dunnock_frame_options_set_bgr(dunnock_frame_options* options, bool bgr);
/// The default is channels last, if the last dimension is 1 or 3.
DUNNOCK_API dunnock_status dunnock_frame_options_set_channels_first(dunnock_frame_options* options,
                                                                    bool channels_first);
/// A level, 0 to 255, becomes (level - mean) / deviation, which is quantised if the input is.
/// `count` is 1, or the number of channels. The default is from the model's metadata; if it has
/// none, levels are kept, less 128 for int8.
DUNNOCK_API dunnock_status dunnock_frame_options_set_normalization(dunnock_frame_options* options,
                                                                   const float* mean,
                                                                   const float* deviation,
                                                                   size_t count);

/// Resizes, lays out and normalises `frame` for the model's input number `input`. It gives one
/// tensor, with that input's name. `mapping` may be NULL.
DUNNOCK_API dunnock_status dunnock_frame_input(const dunnock_frame* frame,
                                               const dunnock_model* model, size_t input,
                                               const dunnock_frame_options* options,
                                               dunnock_tensors** tensors,
                                               dunnock_frame_mapping* mapping);
/// The same, into the caller's buffer, whose shape sets the dynamic dimensions.
DUNNOCK_API dunnock_status dunnock_frame_input_into(const dunnock_frame* frame,
                                                    const dunnock_model* model, size_t input,
                                                    const dunnock_frame_options* options,
                                                    const dunnock_tensor* tensor,
                                                    dunnock_frame_mapping* mapping);

#ifdef __cplusplus
}
#endif
