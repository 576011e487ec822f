// Prints the number and the score of the best class for a picture in a binary PPM or PGM file.
//
//   cc best_class.c -o best_class $(pkg-config --cflags --libs dunnock)

#include <dunnock/dunnock.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void stop(const char* message) {
  fprintf(stderr, "best_class: %s\n", message);
  exit(1);
}

static void check(dunnock_status status) {
  if (status != DUNNOCK_OK) stop(dunnock_last_error());
}

/// The caller frees the pixels.
static dunnock_frame read_picture(const char* path) {
  dunnock_frame frame = {.struct_size = sizeof frame};
  FILE* file = fopen(path, "rb");
  char kind[2];
  int most = 0;
  if (!file ||
      fscanf(file, "P%1[56] %5d %5d %3d%*c", kind, &frame.width, &frame.height, &most) != 4 ||
      frame.width < 1 || frame.height < 1 || most != 255) {
    stop("expected a binary PPM or PGM file of 8 bits, without comments");
  }
  frame.format = kind[0] == '6' ? DUNNOCK_PIXELS_RGB : DUNNOCK_PIXELS_GREY;
  frame.pixel_bytes = (size_t)frame.width * frame.height * (kind[0] == '6' ? 3 : 1);
  uint8_t* pixels = malloc(frame.pixel_bytes);
  if (!pixels || fread(pixels, frame.pixel_bytes, 1, file) != 1) stop("the pixels can't be read");
  fclose(file);
  frame.pixels = pixels;
  return frame;
}

static float real_value(const dunnock_tensor* tensor, const dunnock_port* port, size_t index) {
  if (tensor->type == DUNNOCK_FLOAT32) return ((const float*)tensor->data)[index];
  if ((tensor->type != DUNNOCK_INT8 && tensor->type != DUNNOCK_UINT8) ||
      port->quantization_count != 1) {
    stop("expected scores that are float32, or quantised to 8 bits");
  }
  const int stored = tensor->type == DUNNOCK_INT8 ? ((const int8_t*)tensor->data)[index]
                                                  : ((const uint8_t*)tensor->data)[index];
  return port->scales[0] * (float)(stored - port->zero_points[0]);
}

static dunnock_levels levels_named(const char* name) {
  if (strcmp(name, "0..1") == 0) return DUNNOCK_LEVELS_ZERO_TO_ONE;
  if (strcmp(name, "-1..1") == 0) return DUNNOCK_LEVELS_MINUS_ONE_TO_ONE;
  if (strcmp(name, "0..255") == 0) return DUNNOCK_LEVELS_ZERO_TO_255;
  if (strcmp(name, "imagenet") != 0) stop("expected 0..1, -1..1, 0..255 or imagenet");
  return DUNNOCK_LEVELS_IMAGENET;
}

int main(int count, char** words) {
  if (count != 3 && count != 4) {
    stop("usage: best_class MODEL PICTURE [0..1|-1..1|0..255|imagenet]");
  }
  dunnock_frame_options* options;
  check(dunnock_frame_options_create(&options));
  if (count == 4) check(dunnock_frame_options_set_pixels(options, levels_named(words[3])));

  dunnock_model* model;
  dunnock_session* session;
  check(dunnock_model_load(words[1], NULL, &model));
  check(dunnock_session_create(model, &session));

  const dunnock_frame frame = read_picture(words[2]);
  dunnock_tensors *inputs, *outputs;
  dunnock_tensor picture, scores;
  check(dunnock_frame_input(&frame, model, 0, options, &inputs, NULL));
  check(dunnock_tensors_get(inputs, 0, &picture));
  check(dunnock_session_run(session, &picture, 1, NULL, &outputs));
  check(dunnock_tensors_get(outputs, 0, &scores));

  const dunnock_port* port;
  check(dunnock_model_output(model, 0, &port));
  if (scores.bytes == 0) stop("the model gave no scores");
  size_t best = 0;
  for (size_t i = 1; i < scores.bytes / dunnock_type_size(scores.type); ++i) {
    if (real_value(&scores, port, i) > real_value(&scores, port, best)) best = i;
  }
  printf("class %zu, score %.3f\n", best, real_value(&scores, port, best));

  dunnock_tensors_destroy(outputs);
  dunnock_tensors_destroy(inputs);
  free((void*)frame.pixels);
  dunnock_session_destroy(session);
  dunnock_model_destroy(model);
  dunnock_frame_options_destroy(options);
  return 0;
}
