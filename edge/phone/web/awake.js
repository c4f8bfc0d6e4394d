// Keeps the screen on, since a phone that sleeps stops training. Returns the function that lets it go.
import {say} from './view.js';

export function stayAwake() {
  let lock, wanted = true;

  // A browser releases the lock whenever the tab is hidden.
  async function request() {
    if (document.hidden) return;
    try {
      lock = await navigator.wakeLock.request('screen');
      if (!wanted) lock.release();
      say('awake', 'The screen stays on. Keep this page in front.');
    } catch {
      say('awake', 'This browser will not keep the screen on. Keep it awake, with this page in front.');
    }
  }

  document.addEventListener('visibilitychange', request);
  request();
  return () => {
    wanted = false;
    document.removeEventListener('visibilitychange', request);
    lock?.release();
  };
}
