// What the job is, and what its owner agrees to by joining.
import {$, counted, say} from './view.js';

export function showTerms({devices, rounds, weights, group, usualGroup}) {
  say('job', `${counted(devices, 'device')}, ${counted(rounds, 'round')}, a model of ${counted(weights, 'weight')}.`);
  $('own-update').hidden = group === 1;
  say('update', group === 1
    ? 'Its model updates, masked. The server cannot read them, but other devices can'
    : `Its model updates, masked. The server cannot read them, and other devices see only sums of ${group} or more`);
  const seen = group === 1 ? 'this phone’s own update' : `sums of only ${group} devices`;
  say('consent-text', `In this job other devices may see ${seen}, which says much about the data behind it. I accept that.`);
  $('consent').checked = false;
  $('small-group').hidden = group >= usualGroup;
}

export const agreed = () => $('small-group').hidden || $('consent').checked;
