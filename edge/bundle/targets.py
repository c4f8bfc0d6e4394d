"""The systems that a bundle is built for, and the libraries that each needs."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Target:
    name: str
    system: str  # in its owner's words
    machine: str  # as wheels name it
    multiarch: str  # as Python names it; the kernel's name misleads, for a 64-bit one often runs a 32-bit OS
    pythons: tuple[str, ...]  # oldest first
    wheels: tuple[str, ...]  # indirect ones too, since pip would resolve them for the machine it runs on
    pure_wheels: tuple[str, ...] = ()  # taken from another machine's wheel, without its compiled speed-ups
    system_packages: dict[str, str] = field(default_factory=dict)  # module: Debian package


GLIBC = 2, 36  # Bookworm's

PI64 = Target(
    name="pi64",
    system="64-bit Raspberry Pi OS, Bookworm or Trixie",
    machine="aarch64",
    multiarch="aarch64-linux-gnu",
    pythons=("3.11", "3.13"),
    wheels=(
        "ai-edge-litert",
        "cffi",
        "cryptography",
        "msgpack",
        "numpy",
        "pillow",
        "pycparser",
        "websockets",
    ),
)
PI32 = Target(
    name="pi32",
    system="32-bit Raspberry Pi OS Bookworm",
    machine="armv7l",
    multiarch="arm-linux-gnueabihf",
    pythons=("3.11",),  # the last that tflite-runtime was built for
    wheels=("tflite-runtime", "websockets"),
    pure_wheels=("msgpack",),
    system_packages={"numpy": "python3-numpy", "cryptography": "python3-cryptography", "PIL": "python3-pil"},
)
TARGETS = {target.name: target for target in (PI64, PI32)}
