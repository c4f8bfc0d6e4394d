"""Export a small convolutional network. Devices scale their images to its input, and make them grey."""

from pathlib import Path

import keras

from umbel.edge import export

keras.utils.set_random_seed(0)
model = keras.Sequential(
    [
        keras.Input((16, 16, 1)),
        keras.layers.Rescaling(-1 / 255, offset=1),  # Pixels arrive as 0 to 255. Make paper 0 and ink 1.
        keras.layers.Conv2D(16, 3, activation="relu"),
        keras.layers.MaxPooling2D(),
        keras.layers.Conv2D(32, 3, activation="relu"),
        keras.layers.Flatten(),
        keras.layers.Dense(10, activation="softmax"),
    ]
)
export(model, Path(__file__).parent / "model.tflite")
