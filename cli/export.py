"""`umbel export`: a Keras model, as a file that devices can train."""

import argparse
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL.keras", help="a model saved by Keras 3")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the .tflite to write")
    parser.add_argument(
        "--batch-size",
        type=int,
        default=32,
        metavar="N",
        help="rows that a device works on at once; a job may use any batch size (default: 32)",
    )
    parser.add_argument(
        "--loss",
        metavar="LOSS",
        help="categorical, binary or mse (default: the compiled loss, or else what fits the last layer)",
    )


def run(args: argparse.Namespace) -> None:
    from ..edge.exporter import export_alone

    model = export_alone(args.model, args.out, args.batch_size, args.loss)
    loss = f"{model.loss} loss{' from logits' if model.logits else ''}"
    print(f"Wrote {args.out}: {model.trainable:,} trainable weights, {loss}, checked against TensorFlow.")
