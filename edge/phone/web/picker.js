// The screen on which the owner chooses data. Each change is checked by the client at once.
import {Picks} from './picks.js';
import {agreed} from './terms.js';
import {$, counted, say} from './view.js';

const THUMBNAILS = 4;

export class Picker {
  ready = false;
  #client;
  #offer;
  #picks;
  #changes = Promise.resolve();
  #pending = 0;

  constructor(client, offer, kept) {
    this.#client = client;
    this.#offer = offer;
    const {label, shape, photo, classes, classCount} = offer;
    const values = shape.reduce((a, b) => a * b, 1);
    say('file-hint', `CSV with a “${label}” column and ${counted(values, 'column')} of numbers, or .npz with x and y`);
    say('photos-hint', classes
      ? 'Add photos to the classes that you have.'
      : `The model tells ${classCount} classes apart. Name yours exactly as the other devices do.`);
    $('kinds').hidden = !photo;
    $('kinds').onchange = ({target}) => this.#change(() => void (this.#picks.kind = target.value), true);
    $('file').onchange = ({target}) => {
      const [file] = taken(target);
      if (file) this.#change(() => this.#picks.setFile(file), true);
    };
    $('add-class').onclick = () => {
      this.#picks.addClass();
      this.#draw();
    };
    $('consent').onchange = () => this.#gate();
    this.checked = this.reset(kept);
  }

  reset(kept) {
    return this.#change(() => void (this.#picks = new Picks(this.#offer, kept)), true, false);
  }

  // Changes take turns. `act` may resolve with a warning.
  #change(act, redraw, keep = true) {
    this.#pending++;
    this.#gate();
    return (this.#changes = this.#changes.then(async () => {
      this.ready = false;
      say('verdict', 'Reading…');
      const warning = await (async () => act())().catch(error => error.message);
      if (redraw) this.#draw();
      try {
        if (keep) await this.#picks.keep();
        const found = await this.#picks.handTo(this.#client);
        this.ready = Boolean(found);
        say('verdict', [warning, found && this.#summary(found)].filter(Boolean).join(' '), warning ? 'bad' : 'good');
      } catch (error) {
        say('verdict', error.message, 'bad');
      }
      $('forget').hidden = this.#picks.empty;
      this.#pending--;
      this.#gate();
    }));
  }

  #gate() {
    $('join').disabled = !this.ready || this.#pending > 0 || !agreed();
    $('join').textContent = this.ready && !agreed() ? 'Accept the warning to join' : 'Join';
  }

  #summary({rows, classes}) {
    const what = counted(rows, this.#picks.kind === 'file' ? 'row' : 'photo');
    return `Ready: ${what}${classes ? ` in ${counted(classes, 'class', 'classes')}` : ''}.`;
  }

  #draw() {
    const {kind, file, classes} = this.#picks;
    $('kinds').querySelector(`[value=${kind}]`).checked = true;
    $('file-pane').hidden = kind !== 'file';
    $('photos-pane').hidden = kind !== 'photos';
    say('file-name', file?.name ?? 'Choose a file');
    $('add-class').hidden = Boolean(this.#offer.classes) || classes.length >= this.#offer.classCount;
    $('classes').replaceChildren(...(kind === 'photos' ? classes : []).map(each => this.#row(each)));
  }

  #row(each) {
    const row = $('class').content.firstElementChild.cloneNode(true), name = row.querySelector('.class-name');
    Object.assign(name, {value: each.name, readOnly: each.fixed});
    name.oninput = () => (each.name = name.value);
    name.onchange = () => each.batches.length && this.#change(() => {}, false);
    row.querySelector('[type=file]').onchange = ({target}) => {
      const files = taken(target);
      this.#change(() => this.#addPhotos(each, files).finally(() => this.#drawPhotos(row, each)), false);
    };
    row.querySelector('button').onclick = () => this.#change(() => void (each.batches = []), true);
    this.#drawPhotos(row, each);
    return row;
  }

  async #addPhotos(each, files) {
    const progress = done => say('verdict', `Reading photo ${done} of ${files.length}…`);
    const unread = await this.#picks.addPhotos(each, files, progress);
    if (!unread.length) return null;
    const others = unread.length > 1 ? ` and ${unread.length - 1} more` : '';
    return `Left out ${unread[0]}${others}, which this browser cannot read. Save photos as JPEG or PNG.`;
  }

  // The thumbnails are the very pixels that the model gets.
  async #drawPhotos(row, {batches}) {
    const all = new Blob(batches), bytes = this.#picks.photoBytes, {width, height} = this.#offer.photo;
    row.querySelector('.class-photos').hidden = !all.size;
    row.querySelector('.count').textContent = counted(all.size / bytes, 'photo');
    const last = await all.slice(Math.max(0, all.size - THUMBNAILS * bytes)).arrayBuffer();
    const thumbnails = Array.from({length: last.byteLength / bytes}, (_, i) => {
      const canvas = Object.assign(document.createElement('canvas'), {width, height});
      canvas.getContext('2d').putImageData(new ImageData(new Uint8ClampedArray(last, i * bytes, bytes), width), 0, 0);
      return canvas;
    });
    row.querySelector('.thumbnails').replaceChildren(...thumbnails);
  }
}

// Empties the input, so that choosing the same file again counts as a change.
function taken(input) {
  const files = [...input.files];
  input.value = '';
  return files;
}
