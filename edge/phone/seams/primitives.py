"""protocol/primitives.py in a browser, on web/crypto.js."""

import umbel_crypto as noble  # pyright: ignore[reportMissingImports]
from pyodide.ffi import JsException, to_js  # pyright: ignore[reportMissingImports]


class PrivateKey:
    def __init__(self, secret: bytes) -> None:
        self._secret = to_js(secret)
        self.public: bytes = noble.publicKey(self._secret).to_bytes()

    def exchange(self, public: bytes) -> bytes:
        try:
            return noble.exchange(self._secret, to_js(public)).to_bytes()
        except JsException as error:
            raise ValueError("no usable key") from error


class Keystream:
    def __init__(self, key: bytes) -> None:
        self._key, self._position = to_js(key), 0

    def fill(self, out: memoryview) -> None:
        noble.fillStream(self._key, self._position, out)
        self._position += len(out)


def encrypt(key: bytes, nonce: bytes, data: bytes | memoryview) -> bytes:
    return noble.encrypt(to_js(key), to_js(nonce), data).to_bytes()


def decrypt(key: bytes, nonce: bytes, data: bytes) -> bytes:
    try:
        return noble.decrypt(to_js(key), to_js(nonce), data).to_bytes()
    except JsException as error:
        raise ValueError("wrong key or altered data") from error
