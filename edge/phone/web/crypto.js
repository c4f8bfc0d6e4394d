// X25519, ChaCha20 and ChaCha20-Poly1305 from the noble libraries, for seams/primitives.py.
import {viewing} from './buffers.js';

const BLOCK = 64;
const NO_NONCE = new Uint8Array(12);

export async function loadCrypto(base) {
  const [{chacha20, chacha20poly1305}, {x25519}] = await Promise.all([
    import(`${base}@noble/ciphers/chacha.js`),
    import(`${base}@noble/curves/ed25519.js`),
  ]);

  function fillStream(key, position, out) {
    const skip = position % BLOCK;
    const stream = new Uint8Array(skip + out.length);
    chacha20(key, NO_NONCE, stream, stream, (position - skip) / BLOCK);
    out.set(stream.subarray(skip));
  }

  return {
    publicKey: secret => x25519.getPublicKey(secret),
    exchange: (secret, other) => x25519.getSharedSecret(secret, other),
    fillStream: (key, position, out) => viewing(out, bytes => fillStream(key, position, bytes)),
    encrypt: (key, nonce, data) => viewing(data, bytes => chacha20poly1305(key, nonce).encrypt(bytes)),
    decrypt: (key, nonce, data) => viewing(data, bytes => chacha20poly1305(key, nonce).decrypt(bytes)),
  };
}
