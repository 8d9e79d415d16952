"""A picture's size and rotation, read without decoding it."""

from pathlib import Path
from typing import NamedTuple

from PIL import Image

from vehicle_det.core.errors import DataError

EXIF_ORIENTATION = 274
SIDEWAYS = (5, 6, 7, 8)


class Header(NamedTuple):
    stored_hw: tuple[int, int]
    orientation: int  # EXIF's, 1 to 8

    @property
    def upright_hw(self) -> tuple[int, int]:
        return self.stored_hw[::-1] if self.orientation in SIDEWAYS else self.stored_hw

    def turn_upright(self, left: float, top: float, right: float, bottom: float) -> tuple[float, float, float, float]:
        """Move a box from the pixels as stored to the picture as shown."""
        height, width = self.stored_hw
        if self.orientation in (2, 3, 7, 8):
            left, right = width - right, width - left
        if self.orientation in (3, 4, 6, 7):
            top, bottom = height - bottom, height - top
        return (top, left, bottom, right) if self.orientation in SIDEWAYS else (left, top, right, bottom)


def read_header(path: Path) -> Header:
    try:
        with Image.open(path) as picture:
            # The PNG reader's own getexif decodes every pixel.
            orientation = Image.Image.getexif(picture).get(EXIF_ORIENTATION, 1)
            width, height = picture.size
            if picture.format == "TIFF" and orientation in SIDEWAYS:  # Pillow gives a TIFF's size as shown
                width, height = height, width
    except Image.DecompressionBombError as error:
        raise DataError(f"{path} is too large: {error}") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise DataError(f"{path} cannot be read as a picture") from error
    return Header((height, width), orientation)
