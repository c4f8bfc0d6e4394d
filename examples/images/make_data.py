"""Write handwritten digits as PNG files: a folder for each of 12 devices, and one to test on.

The digits are the UCI "Optical Recognition of Handwritten Digits" set, by E. Alpaydin and C. Kaynak, as
scikit-learn ships it.
"""

from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

DATA = Path(__file__).parent / "data"
CLASSES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
DEVICES, TEST_IMAGES = 12, 360

pixels, digits = map(np.asarray, load_digits(return_X_y=True))
for place, index in enumerate(np.random.default_rng(0).permutation(len(digits))):
    owner = "test" if place < TEST_IMAGES else f"devices/camera-{place % DEVICES + 1:02}"
    folder = DATA / owner / CLASSES[int(digits[index])]
    folder.mkdir(parents=True, exist_ok=True)
    ink_on_paper = (255 - pixels[index].reshape(8, 8) * 255 / 16).astype(np.uint8)
    Image.fromarray(ink_on_paper).resize((32, 32), Image.Resampling.BICUBIC).save(folder / f"{index:04}.png")
print(f"Wrote {len(digits):,} images under {DATA}.")
