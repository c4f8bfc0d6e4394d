// Keeps the client's session connected. The socket is the page's, so that Stop cuts it even while the worker
// trains. Messages are opaque here.

const GOODBYE = 1000, BACK_SOON = 4000; // after any code but the first, the server keeps the phone's place
const FIRST_BACK_OFF = 100, LONGEST_BACK_OFF = 5000, ADMISSION = 30_000, OVERLAP = 5000, TICK = 500;

export class Line {
  #client;
  #watch;
  #socket = null;
  #timer;
  #settle;
  #listeners = new AbortController();
  #backOff = 0;
  #dueAt = 0; // when to dial, or to give up on a silent socket
  #patience = ADMISSION;
  #unsent = 0;
  #woken = false;

  // `watch` hears {online} and {sent}, in bytes.
  constructor(client, watch) {
    this.#client = client;
    this.#watch = watch;
  }

  // Resolves with {status, reason} when the session has ended.
  run() {
    const {signal} = this.#listeners;
    addEventListener('online', () => this.#wake(), {signal});
    for (const event of ['visibilitychange', 'resume']) {
      document.addEventListener(event, () => document.hidden || this.#wake(), {signal});
    }
    this.#timer = setInterval(() => this.#tick(), TICK);
    this.#dial();
    return new Promise((resolve, reject) => (this.#settle = {resolve, reject}));
  }

  close() {
    clearInterval(this.#timer);
    this.#listeners.abort();
    this.#socket?.close(GOODBYE);
    this.#socket = null;
  }

  // A socket can die unnoticed while the tab sleeps, and scripts do not see pings. A new one loses nothing.
  #wake() {
    this.#woken = true;
  }

  // Never dials during work, which would keep the challenge waiting, nor during an upload that is moving.
  #tick() {
    const unsent = this.#socket?.bufferedAmount ?? 0, moving = this.#socket && unsent !== this.#unsent;
    this.#unsent = unsent;
    if (moving) this.#dueAt = Date.now() + this.#patience;
    else if (!this.#client.busy && (this.#woken || Date.now() >= this.#dueAt)) this.#dial();
  }

  #dial() {
    const old = this.#socket, socket = new WebSocket(`wss://${location.host}/link`);
    if (old) setTimeout(() => old.close(BACK_SOON), OVERLAP); // so that the server never finds the phone gone
    this.#socket = socket;
    this.#woken = false;
    this.#dueAt = Date.now() + (this.#patience = ADMISSION);
    socket.binaryType = 'arraybuffer';
    socket.onopen = () => socket === this.#socket && this.#client.call('connected');
    socket.onmessage = ({data}) => socket === this.#socket && this.#receive(socket, data);
    socket.onclose = () => socket === this.#socket && this.#lost();
  }

  #lost() {
    this.#socket = null;
    this.#backOff = Math.min(Math.max(1.5 * this.#backOff, FIRST_BACK_OFF), LONGEST_BACK_OFF);
    this.#dueAt = Date.now() + this.#backOff * (0.5 + Math.random() / 2);
    this.#watch({online: false});
  }

  async #receive(socket, message) {
    try {
      const {send, idle, ended} = await this.#client.call('receive', message);
      if (socket === this.#socket) this.#answer(send, idle);
      if (ended) {
        this.close();
        this.#settle.resolve(ended);
      }
    } catch (error) {
      if (error.garbled) return socket.close(BACK_SOON);
      this.close();
      this.#settle.reject(error);
    }
  }

  #answer(messages, idle) {
    if (idle) {
      this.#backOff = 0;
      this.#patience = 1000 * idle;
      this.#watch({online: true});
    }
    this.#dueAt = Date.now() + this.#patience;
    for (const message of messages) {
      this.#socket.send(message);
      this.#watch({sent: message.length});
    }
  }
}
