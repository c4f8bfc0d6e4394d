// Pyodide with Umbel's client and its seams, ready to import.
import {loadCrypto} from './crypto.js';
import {prefetch} from './downloads.js';
import {loadLiteRt} from './litert.js';

export async function loadPython(progress) {
  const runtime = await (await served('/phone/runtime.json')).json(), {base} = runtime;
  await prefetch(runtime, progress);
  const archives = [`${base}libraries.zip`, '/phone/umbel.zip'];
  const [python, crypto, litert, ...zips] = await Promise.all([
    // Without `packageBaseUrl`, Pyodide would look for packages on another host. The libraries were compiled
    // without docstrings, which Python must be told.
    import(`${base}pyodide/pyodide.mjs`).then(({loadPyodide}) =>
      loadPyodide({indexURL: `${base}pyodide/`, packageBaseUrl: base, env: {PYTHONOPTIMIZE: '2'}})),
    loadCrypto(base),
    loadLiteRt(base),
    ...archives.map(async url => (await served(url)).arrayBuffer()),
  ]);
  const extractDir = python.runPython('import site; site.getsitepackages()[0]');
  zips.forEach(zip => python.unpackArchive(zip, 'zip', {extractDir}));
  python.registerJsModule('umbel_crypto', crypto);
  python.registerJsModule('umbel_litert', litert);
  return python;
}

async function served(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(await response.text());
  return response;
}
