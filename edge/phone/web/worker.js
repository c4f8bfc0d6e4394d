// Runs client/phone away from the page's thread. Calls are answered one at a time, in order.
import {loadPython} from './python.js';
import {readAll, write} from './storage.js';

const started = start();
let queue = Promise.resolve();

async function start() {
  const [python, files] = await Promise.all([loadPython(downloaded => postMessage({downloaded})), readAll('home')]);
  const calls = python.pyimport('umbel.client.phone').Calls(python.toPy(files));
  return (method, args) => {
    const given = python.toPy(args), reply = calls.answer(method, given);
    try {
      return reply.toJs();
    } finally {
      given.destroy();
      reply.destroy();
    }
  };
}

async function answer({method, args}) {
  const {changes, ...reply} = (await started)(method, args);
  // As on any device, what a reply relies on is stored before it leaves.
  if (Object.keys(changes).length) await write('home', changes);
  return reply;
}

function explain(error) {
  console.error(error);
  const cause = String(error.message ?? error).trim().split('\n').at(-1);
  return {error: error.name === 'Error' ? cause : `The page failed. Check the connection, and that the browser is up to date. (${cause})`};
}

onmessage = ({data}) => {
  queue = queue.then(() => answer(data)).catch(explain).then(reply => postMessage(reply));
};
