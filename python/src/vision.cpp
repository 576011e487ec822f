// Frames to inputs, and outputs to classes, boxes and masks.

#include <array>

#include "bindings.hpp"
#include "dunnock/decode.hpp"

namespace dunnock::python {
namespace {

/// Sets `value` if the field is given. `names` are the enumerators', in order.
template <typename Enum, typename Target, size_t Count>
void choose(const Fields& fields, const char* name, const std::array<const char*, Count>& names,
            Target& value) {
  if (const nb::handle found = fields.find(name))
    value = static_cast<Enum>(read_choice(found, name, names));
}

Head read_head(const Fields& fields) {
  Head head = Head::None;
  choose<Head>(fields, "head", std::array{"None", "Yolox", "Yolov5", "Yolov8"}, head);
  return head;
}

nb::object convert_frame(nb::handle pixels, nb::handle input, nb::handle settings) {
  const Fields fields(settings, "settings");
  Frame frame{.pixels = read_as<TensorView>(pixels, "pixels").values<std::uint8_t>()};
  choose<PixelFormat>(
      fields, "format",
      std::array{"Rgb", "Bgr", "Rgba", "Bgra", "Grey", "Nv12", "Nv21", "Rgb16", "Grey16"},
      frame.format);
  choose<YuvEncoding>(fields, "encoding", std::array{"Bt601", "Bt601Full", "Bt709", "Bt709Full"},
                      frame.encoding);
  fields("width", frame.width)("height", frame.height)("stride", frame.stride);

  FrameOptions options = frame_options_for(read_head(fields));
  choose<Fit>(fields, "fit", std::array{"Stretch", "Crop", "Letterbox"}, options.fit);
  choose<Pixels>(fields, "pixels", std::array{"0..1", "-1..1", "0..255", "imagenet"},
                 options.pixels);
  fields("bgr", options.bgr)("mean", options.mean)("deviation", options.deviation);
  fields("padding", options.padding)("channels_first", options.channels_first);

  Port port{.info = read_as<TensorInfo>(input, "port")};
  const Fields of_port(input, "port");
  of_port("name", port.name)("default_shape", port.default_shape);
  of_port("mean", port.mean)("deviation", port.deviation);
  if (!fields.find("bgr")) of_port("bgr", port.bgr);

  const FrameInput result = without_lock([&] { return frame_input(frame, port, options); });
  const FrameMapping& mapping = result.mapping;
  return nb::make_tuple(to_python(result.tensor),
                        make("FrameMapping", mapping.input_width, mapping.input_height,
                             mapping.scale_x, mapping.scale_y, mapping.offset_x, mapping.offset_y,
                             mapping.frame_width, mapping.frame_height, mapping.channels_first));
}

FrameMapping read_mapping(nb::handle source) {
  FrameMapping mapping;
  const Fields fields(source, "mapping");
  fields("input_width", mapping.input_width)("input_height", mapping.input_height);
  fields("scale_x", mapping.scale_x)("scale_y", mapping.scale_y);
  fields("offset_x", mapping.offset_x)("offset_y", mapping.offset_y);
  fields("frame_width", mapping.frame_width)("frame_height", mapping.frame_height);
  fields("channels_first", mapping.channels_first);
  return mapping;
}

DecodeOptions read_options(nb::handle settings) {
  const Fields fields(settings, "settings");
  DecodeOptions options{.head = read_head(fields)};
  fields("labels", options.labels)("top", options.top)("threshold", options.threshold);
  fields("overlap", options.overlap)("output", options.output);
  return options;
}

nb::object classes_of(const std::vector<Class>& classes) {
  return tuple_of(classes, [](const Class& found) {
    return make("Class", found.index, found.label, found.score, found.row.value_or(0));
  });
}

}  // namespace

void bind_vision(nb::module_& module) {
  module.def("convert_frame", convert_frame);
  module.def("read_labels",
             [](nb::handle path) { return to_python(read_labels(read_path(path))); });
  module.def("classify", [](const Model& model, nb::handle outputs, nb::handle settings) {
    return classes_of(classify(model, read_tensors(outputs), read_options(settings)));
  });
  module.def("detect",
             [](const Model& model, nb::handle outputs, nb::handle mapping, nb::handle settings) {
               return tuple_of(detect(model, read_tensors(outputs), read_mapping(mapping),
                                      read_options(settings)),
                               [](const Detection& found) {
                                 return make("Detection", found.index, found.label, found.score,
                                             std::vector(found.box.begin(), found.box.end()));
                               });
             });
  module.def("segment", [](const Model& model, nb::handle outputs, nb::handle given,
                           nb::handle settings) {
    const FrameMapping mapping = read_mapping(given);
    const Segmentation found =
        segment(model, read_tensors(outputs), mapping, read_options(settings));
    return make("Segmentation", Tensor::of({mapping.frame_height, mapping.frame_width}, found.mask),
                classes_of(found.classes));
  });
}

}  // namespace dunnock::python
