"""Make up accelerometer readings from 12 pumps, and from 20 others to test on.

A window is half a second of three axes at 256 Hz. Each pump has its own speed and mounting, and has had
only one of the three faults.
"""

from pathlib import Path

import numpy as np

DATA = Path(__file__).parent / "data"
FAULTS = ["imbalance", "misalignment", "worn bearing"]
SECONDS = np.arange(128) / 256

rng = np.random.default_rng(0)


def window(condition: str, turns_a_second: float) -> np.ndarray:
    angle = 2 * np.pi * turns_a_second * SECONDS + rng.uniform(0, 2 * np.pi)
    severity = rng.uniform(0.6, 1.4)
    sway = 0.5 + severity * (condition == "imbalance")
    axes = np.stack([sway * np.sin(angle), sway * np.cos(angle), 0.2 * np.sin(angle)], axis=1)
    if condition == "misalignment":  # twice a turn, mostly along the shaft
        axes += severity * np.outer(np.sin(2 * angle), [0.3, 0.3, 0.7])
    if condition == "worn bearing":  # knocks, each of which rings at 100 Hz
        ringing = np.exp(-(0.7 * angle % (2 * np.pi)) / 2) * np.sin(2 * np.pi * 100 * SECONDS)
        axes += severity * np.outer(ringing, [2.0, 1.2, 0.6])
    return axes + rng.normal(scale=0.35, size=axes.shape)


def pump(conditions: list[str], windows: int) -> tuple[np.ndarray, np.ndarray]:
    speed, mounting = rng.uniform(16, 26), rng.uniform(0.8, 1.2, size=3)
    labels = rng.choice(conditions, windows)
    return np.stack([window(label, speed) * mounting for label in labels]).astype(np.float32), labels


(DATA / "devices").mkdir(parents=True, exist_ok=True)
for number in range(12):
    x, y = pump(["healthy", FAULTS[number % 3]], 200)
    np.savez(DATA / f"devices/pump-{number + 1:02}.npz", x=x, y=y)
x, y = map(np.concatenate, zip(*(pump(["healthy", *FAULTS], 40) for _ in range(20)), strict=True))
np.savez(DATA / "test.npz", x=x, y=y)
print(f"Wrote 12 pumps' readings and {len(y)} test windows under {DATA}.")
