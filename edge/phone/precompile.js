// node precompile.js PYODIDE ARCHIVE...
//
// Replaces the Python files in each zip archive with bytecode, which only Pyodide's own Python can make.
// Otherwise a phone would spend most of each start compiling them.
const COMPILE = `
import importlib.util, marshal, zipfile

UNCHECKED = importlib.util.MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)  # the header of a .pyc

with zipfile.ZipFile("/source.zip") as source, zipfile.ZipFile("/compiled.zip", "w") as compiled:
    for name in source.namelist():
        content = source.read(name)
        if name.endswith(".py"):
            code = compile(content, name, "exec", dont_inherit=True, optimize=2)
            name, content = name + "c", UNCHECKED + marshal.dumps(code)
        compiled.writestr(zipfile.ZipInfo(name), content)
`;

async function main(pyodide, ...archives) {
  const [fs, {pathToFileURL}] = await Promise.all([import('node:fs'), import('node:url')]);
  const {loadPyodide} = await import(pathToFileURL(`${pyodide}/pyodide.mjs`));
  const python = await loadPyodide({indexURL: pyodide, env: {PYTHONHASHSEED: '0'}});
  for (const archive of archives) {
    python.FS.writeFile('/source.zip', fs.readFileSync(archive));
    python.runPython(COMPILE);
    fs.writeFileSync(archive, python.FS.readFile('/compiled.zip'));
  }
}

main(...process.argv.slice(2)).catch(error => {
  console.error(String(error));
  process.exit(1);
});
