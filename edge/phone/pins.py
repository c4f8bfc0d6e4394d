"""The libraries that the page runs on, each by version and by the SHA-256 of its package."""

from dataclasses import dataclass

PYTHON, PLATFORM = "3.14", "pyemscripten_2026_0_wasm32"  # Pyodide's, which the wheels must match


@dataclass(frozen=True)
class Pin:
    name: str
    version: str
    sha256: str
    files: tuple[str, ...] = ()  # of an npm package: those that the page loads. Their imports follow.


NPM = (
    Pin(
        "pyodide",
        "314.0.8",
        "9a52704e0ae5b07aaacb8e4fed9f1658e8024694a078695ea45ac79dee4cefcb",
        ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "python_stdlib.zip", "pyodide-lock.json"),
    ),
    # web/litert.js calls the WebAssembly module beneath this package's API, which another version may change.
    Pin(
        "@litertjs/core",
        "2.5.3",
        "a97660833e9e7e1063c95e12016718881240b14f7438728a2f62785e912d30fd",
        ("wasm/litert_wasm_compat_internal.js", "wasm/litert_wasm_compat_internal.wasm"),
    ),
    Pin(
        "@noble/ciphers",
        "2.5.0",
        "4a3951c6f4522be9589dea91bd483486692286b739bd672a53bb2dec77f9c69f",
        ("chacha.js",),
    ),
    Pin(
        "@noble/curves",
        "2.5.2",
        "3ff0c93cd8d47161526abf152a3fbdb6abb1aa1ae93b7dd81823c7748fbaf8e1",
        ("ed25519.js",),
    ),
    Pin("@noble/hashes", "2.5.1", "18479df876992847d34781934b9a516afe86288718e34b7b320fbb02a01254ce"),
)
WHEELS = (
    Pin("numpy", "2.6.0", "25d2d483a1f15de63ea4a840f2ba0995bcf6e752a51394d67d3460632022a7fc"),
    Pin("msgpack", "1.2.4", "06a0657a4110d563255006b7cb7147432f67827144e429c2cdb1c967548d1817"),
)
