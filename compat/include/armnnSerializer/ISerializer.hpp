#pragma once

#error "Dunnock has no .armnn files. Load the .tflite or .onnx model, or see docs/compiled.md."
