"""Finds objects in a photo with an SSD model that ends in TFLite's detection post-processing.

usage: python detect_objects.py ssd_mobilenet_v1.tflite photo.jpg labels.txt [-o boxes.png]

It needs Pillow.
"""

import argparse
from pathlib import Path

import dunnock
from PIL import Image, ImageDraw, ImageOps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("photo", type=Path)
    parser.add_argument("labels", type=Path, help="a class's name on each line")
    parser.add_argument("--threshold", type=float, default=0.5, help="the least score")
    parser.add_argument("-o", "--output", type=Path, help="the photo with the boxes drawn on it")
    arguments = parser.parse_args()

    model = dunnock.load(arguments.model)
    labels = arguments.labels.read_text().splitlines()
    photo = ImageOps.exif_transpose(Image.open(arguments.photo)).convert("RGB")

    image, mapping = dunnock.frame_input(photo, model.inputs[0])
    boxes, classes, scores, count = (output[0] for output in model.run(image).values())

    pen = ImageDraw.Draw(photo)
    for box, kind, score in zip(boxes[: int(count)], classes, scores):
        if score < arguments.threshold:
            continue
        # A box is top, left, bottom and right, as fractions of the model's input.
        top, bottom = mapping.frame_y(box[0::2] * mapping.input_height)
        left, right = mapping.frame_x(box[1::2] * mapping.input_width)
        label = labels[int(kind)]
        print(f"{label} {score:.2f} ({left:.0f}, {top:.0f}) to ({right:.0f}, {bottom:.0f})")
        pen.rectangle((left, top, right, bottom), outline="red", width=2)
        pen.text((left + 4, top + 2), label, fill="red")
    if arguments.output:
        photo.save(arguments.output)


if __name__ == "__main__":
    main()
