// LiteRT.js for seams/runtime.py. Python cannot await, and the package's API is asynchronous, so this calls
// the WebAssembly module beneath it.
import {viewing} from './buffers.js';

const OPTIONS = {accelerator: 'wasm', cpuOptions: {numThreads: 1}, gpuOptions: {}, webNNOptions: {}};
const DTYPES = {1: 'float32', 2: 'int32'};

export async function loadLiteRt(base) {
  const build = `${base}@litertjs/core/wasm/litert_wasm_compat_internal`;
  const {default: instantiate} = await import(`${build}.js`);
  const wasm = await instantiate({locateFile: () => `${build}.wasm`, printErr: console.debug});
  const environment = wasm.LiteRtEnvironment.create(null);
  return {load: content => new Graph(wasm, environment, content)};
}

class Graph {
  #wasm;
  #compiled;
  #buffers;
  #arrays = [];
  #owned = [];

  constructor(wasm, environment, content) {
    this.#wasm = wasm;
    try {
      const model = this.#own(viewing(content, bytes => this.#load(environment, bytes)));
      this.#compiled = this.#own(wasm.compileModel(environment, model, OPTIONS));
      const signature = this.#own(model.getSignature(0));
      this.inputs = this.#items(signature.inputNames()).map((_, i) =>
        this.#describe(model.getInputTensorType(0, i)));
      this.outputs = this.#items(signature.outputNames()).map((_, i) =>
        this.#describe(model.getOutputTensorType(0, i)));
      this.#buffers = this.inputs.map(tensor => this.#allocate(environment, tensor));
    } catch (error) {
      this.delete();
      throw error;
    }
  }

  // Takes Python's array for each input, then for each output.
  bind(...arrays) {
    this.#arrays = arrays;
  }

  invoke() {
    const {WRITE, READ} = this.#wasm.LiteRtTensorBufferLockMode;
    this.#buffers.forEach((buffer, i) => this.#pair(buffer, WRITE, i, (lite, python) => lite.set(python)));
    const results = this.#compiled.run(0, this.#buffers);
    try {
      results.forEach((buffer, i) =>
        this.#pair(buffer, READ, this.inputs.length + i, (lite, python) => python.set(lite)));
    } finally {
      results.forEach(buffer => buffer.delete());
    }
  }

  delete() {
    this.#arrays.forEach(array => array.destroy());
    this.#owned.reverse().forEach(each => each.delete());
  }

  #own(object) {
    this.#owned.push(object);
    return object;
  }

  #items(vector) {
    return Array.from({length: this.#own(vector).size()}, (_, i) => vector.get(i));
  }

  #load(environment, bytes) {
    const wasm = this.#wasm, address = wasm._malloc(bytes.length);
    if (!address) throw new Error('the phone has too little memory');
    this.#own({delete: () => wasm._free(address)});
    wasm.HEAPU8.set(bytes, address);
    return wasm.loadModel(environment, address, bytes.length);
  }

  #describe(type) {
    const sizes = this.#items(this.#own(this.#own(type).layout()).dimensions());
    const code = type.elementType().value;
    return {shape: sizes.map(size => (size < 0 ? 1 : size)), dtype: DTYPES[code], code};
  }

  #allocate(environment, {shape, code}) {
    const wasm = this.#wasm, sizes = this.#own(new wasm.VectorInt32());
    shape.forEach(size => sizes.push_back(size));
    const layout = this.#own(wasm.LiteRtLayout.create(sizes));
    const type = this.#own(wasm.LiteRtRankedTensorType.create({value: code}, layout));
    const memory = wasm.LiteRtTensorBufferType.HOST_MEMORY;
    return this.#own(wasm.LiteRtTensorBuffer.createManaged(environment, memory, type, type.bytes()));
  }

  #pair(buffer, mode, index, copy) {
    const address = buffer.lock(mode);
    try {
      viewing(this.#arrays[index], bytes => copy(this.#wasm.HEAPU8.subarray(address, address + bytes.length), bytes));
    } finally {
      buffer.unlock();
    }
  }
}
