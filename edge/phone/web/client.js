// The page's handle on the worker.

export class Client {
  #worker = new Worker('/phone/worker.js', {type: 'module'});
  #waiting = [];

  constructor(hear) {
    this.#worker.onmessage = ({data}) => {
      if ('downloaded' in data) return hear(data);
      data.news?.forEach(hear);
      const {resolve, reject} = this.#waiting.shift();
      if ('error' in data) reject(Object.assign(new Error(data.error), {garbled: data.garbled}));
      else resolve(data.value);
    };
    this.#worker.onerror = () => {
      const error = new Error('The page could not start. Check the connection, or use a newer browser.');
      this.#waiting.splice(0).forEach(({reject}) => reject(error));
    };
  }

  get busy() {
    return this.#waiting.length > 0;
  }

  // A method of `Phone`, in client/phone/phone.py.
  call(method, ...args) {
    this.#worker.postMessage({method, args}, args.filter(each => each instanceof ArrayBuffer));
    return new Promise((resolve, reject) => this.#waiting.push({resolve, reject}));
  }

  // Also in the middle of training. Open calls are never answered.
  end() {
    this.#worker.onmessage = null;
    this.#worker.terminate();
  }
}
