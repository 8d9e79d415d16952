"""The papers' systems that are recipes alone. Their sizes are stored, so that listing them needs no torch."""

PARAMETERS = {  # with three classes
    "yolov5s-effv2-od-paper": 6_162_374,
    "yolov5s-effv2": 5_405_456,
    "yolov5s-mobilenetv3": 3_553_190,
    "yolov5s": 7_068_936,
    "yolov5n": 1_778_344,
    "yolov5s-c2f": 8_387_593,
    "yolov3": 61_534_504,
    "yolov3-giou": 61_534_504,
    "csyolov3": 61_591_848,
}
