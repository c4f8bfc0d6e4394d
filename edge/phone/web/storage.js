// What the browser keeps, in IndexedDB. "home" holds the device's files, and "page" its owner's choices.

const FORMAT = 1;

const database = new Promise((resolve, reject) => {
  const request = indexedDB.open('umbel', FORMAT);
  request.onupgradeneeded = () => ['home', 'page'].forEach(name => request.result.createObjectStore(name));
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(refusal(request.error));
});

async function transact(store, mode, act) {
  const transaction = (await database).transaction(store, mode);
  const requests = act(transaction.objectStore(store));
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(requests.map(request => request.result));
    transaction.onabort = () => reject(refusal(transaction.error));
  });
}

function refusal(error) {
  return new Error(`This browser cannot store the phone's files. Free some space, or leave private mode. (${error?.name})`);
}

export async function readAll(store) {
  const [keys, values] = await transact(store, 'readonly', each => [each.getAllKeys(), each.getAll()]);
  return Object.fromEntries(keys.map((key, i) => [key, values[i]]));
}

// All of `changes` or none. A value of null or undefined removes its key.
export function write(store, changes) {
  return transact(store, 'readwrite', each =>
    Object.entries(changes).map(([key, value]) => (value == null ? each.delete(key) : each.put(value, key))));
}
