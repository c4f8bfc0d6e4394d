// The owner's data, as the browser keeps it: a file, or photos at the model's size for each class.
import {pixels} from './photos.js';
import {write} from './storage.js';
import {size} from './view.js';

export class Picks {
  #offer;

  constructor(offer, kept) {
    this.#offer = offer;
    const fits = JSON.stringify(kept?.photo) === JSON.stringify(offer.photo);
    const held = fits ? kept?.classes.filter(each => each.batches.length) ?? [] : [];
    const named = (offer.classes ?? []).map(name => ({
      name, fixed: true, batches: held.find(each => each.name === name)?.batches ?? [],
    }));
    const own = held.filter(each => !offer.classes?.includes(each.name)).map(each => ({...each, fixed: false}));
    this.classes = [...named, ...own];
    while (!offer.classes && this.classes.length < 2) this.addClass();
    this.file = kept?.file ?? null;
    const likely = offer.photo && offer.shape.length === 3 ? 'photos' : 'file';
    this.kind = offer.photo ? (fits && kept?.kind) || likely : 'file';
  }

  get photoBytes() {
    return 4 * this.#offer.photo.width * this.#offer.photo.height;
  }

  get empty() {
    return !this.file && !this.#filled.length;
  }

  get #filled() {
    return this.classes.filter(each => each.batches.length);
  }

  addClass() {
    this.classes.push({name: '', fixed: false, batches: []});
  }

  async setFile(file) {
    this.file = null;
    this.#check(file.size, file.name);
    // A copy, since a phone may withdraw the right to read the original.
    this.file = {name: file.name, content: new Blob([await file.arrayBuffer()])};
  }

  // Returns the names of the files that are not photos which this browser can read.
  async addPhotos(to, files, progress) {
    const held = new Blob(this.classes.flatMap(each => each.batches)).size;
    this.#check(held + files.length * this.photoBytes, 'With these photos, your data');
    const read = [], unread = [];
    let next = 0;
    const decode = async () => {
      for (let i; (i = next++) < files.length; progress(Math.min(next, files.length))) {
        read[i] = await pixels(files[i], this.#offer.photo).catch(() => void unread.push(files[i].name));
      }
    };
    await Promise.all([decode(), decode()]); // more at once would hold too many full-size photos
    if (unread.length < files.length) to.batches.push(new Blob(read.filter(Boolean)));
    return unread;
  }

  // Resolves with what the client has found in the data, or with null if there is none.
  async handTo(client) {
    if (this.kind === 'file') {
      return this.file && client.call('choose_file', this.file.name, await this.file.content.arrayBuffer());
    }
    const classes = await Promise.all(this.#filled.map(async ({name, batches}) => ({
      name, pixels: await new Blob(batches).arrayBuffer(),
    })));
    return classes.length ? client.call('choose_photos', classes) : null;
  }

  keep() {
    const {kind, file, classes} = this;
    return write('page', {picks: this.empty ? null : {kind, file, classes, photo: this.#offer.photo}});
  }

  #check(bytes, what) {
    const most = this.#offer.maxBytes;
    if (bytes > most) throw new Error(`${what} is ${size(bytes)}, and a phone takes at most ${size(most)}.`);
  }
}
