// The training screen: rounds, loss and traffic.
import {$, counted, say, size} from './view.js';

const MOST_POINTS = 400;
const WIDTH = 300, HEIGHT = 120; // the chart's viewBox

export class Progress {
  #rounds;
  #state = {round: 0, centre: 0, sent: 0, online: true, score: null, note: ''};
  #centreIn = 0;
  #points = [];
  #stride = 1;
  #drawing = false;

  constructor(rounds) {
    this.#rounds = rounds;
    this.#draw();
  }

  get scored() {
    return Boolean(this.#state.score);
  }

  // News from the client or the line.
  hear({sent, centre, ...rest}) {
    const state = Object.assign(this.#state, rest);
    state.sent += sent ?? 0;
    if (centre && centre !== this.#centreIn) [this.#centreIn, state.centre] = [centre, state.centre + 1];
    if (rest.score) this.#plot(rest.score);
    if (this.#drawing) return;
    this.#drawing = true;
    setTimeout(() => this.#draw(), 100);
  }

  #plot(score) {
    const points = this.#points.filter(({round}) => round < score.round); // a round may be run again
    if (points.length > MOST_POINTS) this.#stride *= 2;
    this.#points = [...points.filter(({round}, i) => i === 0 || round % this.#stride === 0), score];
  }

  #draw() {
    const {round, centre, sent, online, score, note} = this.#state;
    this.#drawing = false;
    say('round', round ? `Round ${round.toLocaleString('en')} of ${this.#rounds.toLocaleString('en')}` : 'Joined');
    say('activity', ...(online ? [this.#activity()] : ['No connection to the server. Trying again…', 'bad']));
    if (round) Object.assign($('rounds'), {max: this.#rounds, value: round});
    else $('rounds').removeAttribute('value');
    say('loss', score ? score.loss.toPrecision(3) : '–');
    say('accuracy', score?.accuracy == null ? '–' : `${(100 * score.accuracy).toFixed(1)}%`);
    say('centre', counted(centre, 'time'));
    say('sent', size(sent));
    say('note', note);
    this.#drawChart();
  }

  #activity() {
    const {round, score} = this.#state;
    if (!round) return 'Waiting for the other devices.';
    if (score?.round !== round) return 'Following along, and not training this round.';
    return round === this.#centreIn ? 'Training, and combining as a cluster’s centre.' : 'Training on your data.';
  }

  #drawChart() {
    const points = this.#points.filter(({loss}) => Number.isFinite(loss));
    const first = points[0]?.round, last = points.at(-1)?.round, top = Math.max(...points.map(({loss}) => loss));
    const curve = points.map(({round, loss}) =>
      `${WIDTH * (round - first) / (last - first || 1)},${HEIGHT * (1 - loss / (top || 1))}`).join(' ');
    $('curve').setAttribute('points', curve);
    $('area').setAttribute('points', points.length > 1 ? `0,${HEIGHT} ${curve} ${WIDTH},${HEIGHT}` : '');
    say('first-round', first ? `Round ${first}` : '');
    say('last-round', last > first ? last : '');
  }
}
