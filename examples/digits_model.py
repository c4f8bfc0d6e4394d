"""Make the model that `umbel simulate` trains when it is given no job. Needs the `keras` extra.

python examples/digits_model.py server/simulation/digits.tflite
"""

import sys

import keras

from umbel.edge import export

keras.utils.set_random_seed(0)
model = keras.Sequential(
    [
        keras.Input((64,)),
        keras.layers.Rescaling(1 / 16),  # scikit-learn's digits have pixels from 0 to 16.
        keras.layers.Dense(64, activation="relu"),
        keras.layers.Dense(10, activation="softmax"),
    ]
)
export(model, sys.argv[1] if len(sys.argv) > 1 else "digits.tflite")
