// A visit goes through four screens: loading, choosing, training and ended.
import {stayAwake} from './awake.js';
import {Client} from './client.js';
import {Line} from './line.js';
import {Picker} from './picker.js';
import {Progress} from './progress.js';
import {readAll, write} from './storage.js';
import {showTerms} from './terms.js';
import {$, offerModel, say} from './view.js';

const STOPPED = {title: 'Stopped', text: 'Nothing more leaves this phone.', again: 'Join again'};
const DISPLACED = {title: 'Open in another tab', text: 'This phone goes on there.', again: 'Use this tab'};
const failed = text => ({title: 'Cannot take part', text, tone: 'bad', again: 'Try again'});

class Visit {
  #client = new Client(news => this.#hear(news));
  #line;
  #picker;
  #progress;
  #letSleep;
  #hasModel = false;

  async run() {
    show('loading');
    loading('Getting ready…');
    const interrupted = new Promise(resolve => {
      $('stop').onclick = () => resolve(STOPPED);
      // Two tabs would be one device twice, so the newest takes over.
      navigator.locks.request('umbel', {steal: true}, () => new Promise(() => {})).catch(() => resolve(DISPLACED));
    });
    $('forget').onclick = () => this.#forget();
    const outcome = await Promise.race([this.#takePart(), interrupted]).catch(error => failed(error.message));
    this.#line?.close();
    this.#client.end();
    this.#letSleep?.();
    this.#picker = null;
    if (this.#progress && outcome !== DISPLACED) await write('page', {joined: null}).catch(console.error);
    this.#conclude(outcome);
  }

  async #takePart() {
    const client = this.#client;
    await client.call('open', location.href);
    const asking = ({online}) => loading(online === false ? 'Waiting for the server…' : 'Asking the server for its job…');
    asking({});
    await this.#connect(asking);
    const offer = await client.call('offer'), kept = await readAll('page');
    say('name', offer.name);
    showTerms(offer);
    this.#picker = new Picker(client, offer, kept.picks);
    await this.#picker.checked;
    // A reload goes on by itself, but only with the run and the terms that the owner agreed to.
    if (!(this.#picker.ready && kept.joined?.run === offer.run && kept.joined.group === offer.group)) {
      show('choosing');
      await new Promise(resolve => ($('join').onclick = resolve));
    }
    return this.#train(offer);
  }

  async #train({run, group, rounds}) {
    this.#progress = new Progress(rounds);
    this.#letSleep = stayAwake();
    show('training');
    await Promise.all([write('page', {joined: {run, group}}), this.#client.call('join', group)]);
    const {status, reason} = await this.#connect(news => this.#progress.hear(news));
    if (status) return failed(reason);
    const text = this.#hasModel ? 'Thank you. Download the model before you close this page.' : `${reason} This phone missed the final model.`;
    return {title: 'Finished', text, tone: 'good'};
  }

  #connect(watch) {
    this.#line = new Line(this.#client, watch);
    return this.#line.run();
  }

  #hear({downloaded, model, earlierModel, ...rest}) {
    if (downloaded < 1) loading('Downloading the trainer, this once…', downloaded);
    else if (downloaded) loading('Getting ready…');
    else if (earlierModel) offerModel('The model from this phone’s last job', earlierModel);
    else if (model) offerModel('The final model', model);
    else this.#progress?.hear(rest);
    this.#hasModel ||= Boolean(model);
  }

  async #forget() {
    await this.#picker?.reset();
    await write('page', {picks: null});
    $('forget').hidden = true;
  }

  #conclude({title, text, tone = '', again}) {
    say('outcome-title', title);
    say('outcome-text', text);
    say('again', again ?? '');
    $('outcome').dataset.tone = tone;
    $('again').hidden = !again;
    $('figures').hidden = !this.#progress?.scored;
    show('ended');
  }
}

function show(screen) {
  document.body.dataset.screen = screen;
  if (screen === 'training') $('figures').hidden = false;
  scrollTo(0, 0);
}

function loading(step, share) {
  say('loading-step', step);
  if (share) $('loading-bar').value = share;
  else $('loading-bar').removeAttribute('value');
}

$('again').onclick = () => new Visit().run();
addEventListener('hashchange', () => location.reload());
new Visit().run();
