// Keeps the runtime's large files in Cache Storage, and reports their progress. A browser's own cache is not
// enough: it stores nothing from a server whose certificate the owner has accepted by hand.

const LARGE = /\.(wasm|zip)$/;

// Starts every download, and has `fetch`, with which the libraries load themselves, answer from them.
export async function prefetch({base, sizes}, progress) {
  const cache = await openCache(base).catch(() => null);
  const names = Object.keys(sizes).filter(name => LARGE.test(name));
  const total = names.reduce((sum, name) => sum + sizes[name], 0);
  const network = globalThis.fetch.bind(globalThis);
  let done = 0;

  async function obtain(url) {
    const kept = await cache?.match(url);
    if (kept) return kept;
    const response = await network(url);
    if (!response.ok) throw new Error(`The server answered ${response.status} for ${url}.`);
    const counter = new TransformStream({
      transform(chunk, out) {
        progress((done += chunk.length) / total);
        out.enqueue(chunk);
      },
    });
    const headers = {'Content-Type': response.headers.get('Content-Type')};
    const counted = new Response(response.body.pipeThrough(counter), {headers});
    cache?.put(url, counted.clone()).catch(console.debug); // with no room, it is fetched again next time
    return counted;
  }

  const waiting = new Map(names.map(name => [base + name, obtain(base + name)]));
  globalThis.fetch = (url, options) => {
    const path = new URL(url, location).pathname, response = waiting.get(path);
    waiting.delete(path);
    return response ?? network(url, options);
  };
}

async function openCache(name) {
  for (const other of await caches.keys()) if (other !== name) await caches.delete(other);
  return caches.open(name);
}
