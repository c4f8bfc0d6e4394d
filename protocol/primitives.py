"""X25519, ChaCha20 and ChaCha20-Poly1305 from `cryptography`.

This is a seam: the phone page supplies a module with the same names, on a JavaScript library.
ChaCha20 is used because Raspberry Pis up to the 4 have no AES instructions.
"""

import cryptography
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

_ZEROS = memoryview(bytes(1 << 17))
_SEALS_VIEWS = int(cryptography.__version__.split(".")[0]) >= 41  # 32-bit Pi OS ships 38


class PrivateKey:
    """An X25519 key, from 32 random bytes."""

    def __init__(self, secret: bytes) -> None:
        self._key = X25519PrivateKey.from_private_bytes(secret)
        self.public: bytes = self._key.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw)

    def exchange(self, public: bytes) -> bytes:
        """The shared secret. Raises ValueError if `public` is no usable key."""
        return self._key.exchange(X25519PublicKey.from_public_bytes(public))


class Keystream:
    """The ChaCha20 stream of a key that serves no other purpose."""

    def __init__(self, key: bytes) -> None:
        self._cipher = Cipher(algorithms.ChaCha20(key, bytes(16)), None).encryptor()

    def fill(self, out: memoryview) -> None:
        """Write the stream's next bytes over `out`, a view of bytes."""
        for start in range(0, len(out), len(_ZEROS)):
            part = out[start : start + len(_ZEROS)]
            self._cipher.update_into(_ZEROS[: len(part)], part)


def encrypt(key: bytes, nonce: bytes, data: bytes | memoryview) -> bytes:
    return ChaCha20Poly1305(key).encrypt(nonce, data if _SEALS_VIEWS else bytes(data), None)


def decrypt(key: bytes, nonce: bytes, data: bytes) -> bytes:
    """Raises ValueError unless `data` is what `encrypt` gave for this key and nonce."""
    try:
        return ChaCha20Poly1305(key).decrypt(nonce, data, None)
    except InvalidTag as error:
        raise ValueError("wrong key or altered data") from error
