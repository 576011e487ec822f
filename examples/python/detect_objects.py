"""Finds objects in a photo with an SSD model, or with a YOLO one whose head is named.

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
    parser.add_argument("labels", type=Path, nargs="?", help="unless the model has its own")
    parser.add_argument("--head", choices=["yolox", "yolov5", "yolov8"])
    parser.add_argument("--pixels", choices=["0..1", "-1..1", "0..255", "imagenet"])
    parser.add_argument("--threshold", type=float, default=0.5, help="the least score")
    parser.add_argument("-o", "--output", type=Path, help="the photo with the boxes drawn on it")
    arguments = parser.parse_args()

    model = dunnock.load(arguments.model)
    photo = ImageOps.exif_transpose(Image.open(arguments.photo)).convert("RGB")
    head = arguments.head

    image, mapping = dunnock.frame_input(photo, model.inputs[0], pixels=arguments.pixels, head=head)
    outputs = model.run(image)
    detections = dunnock.detect(
        model, outputs, mapping, labels=arguments.labels, head=head, threshold=arguments.threshold
    )

    pen = ImageDraw.Draw(photo)
    for found in detections:
        left, top, right, bottom = found.box
        print(
            f"{found.label} {found.score:.2f} ({left:.0f}, {top:.0f}) to ({right:.0f}, {bottom:.0f})"
        )
        pen.rectangle(found.box, outline="red", width=2)
        pen.text((left + 4, top + 2), found.label, fill="red")
    if arguments.output:
        photo.save(arguments.output)


if __name__ == "__main__":
    main()
