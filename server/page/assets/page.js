// A report shows the snapshot that it carries. The live page asks the server for one every second.

const POLL_MS = 1000;
const ANSWER_MS = 15000;
const TOKEN = "umbel-operator-token"; // kept for as long as the tab is

let latest = JSON.parse(find("#snapshot").textContent);
let paused = false;
let timer;

function show(state) {
  latest = state;
  find("main").hidden = false;
  picture.show(state);
  for (const part of [
    showStanding,
    showTiles,
    showParties,
    showDevices,
    showSatOut,
    showMessages,
    showJob,
    showCharts,
  ]) {
    part(state);
  }
}

function askForToken(complaint) {
  sessionStorage.removeItem(TOKEN);
  find("main").hidden = find("#pause").hidden = true;
  find("#door").hidden = false;
  find("#token").focus();
  showStatus("", "bad", complaint);
}

/** The snapshot, or null if the token is refused. */
async function fetchState(token) {
  const headers = { Authorization: `Bearer ${encodeURIComponent(token)}` };
  const response = await fetch("/operator/state", { headers, signal: AbortSignal.timeout(ANSWER_MS) });
  return response.status === 401 ? null : response.json();
}

async function poll() {
  const token = sessionStorage.getItem(TOKEN);
  if (!token) return askForToken("");
  const state = await fetchState(token).catch(() => undefined);
  if (paused || token !== sessionStorage.getItem(TOKEN)) return;
  if (state === null) return askForToken("That is not this server's token.");
  // After the end it goes on asking, since the same server may be started again.
  clearTimeout(timer);
  timer = setTimeout(poll, POLL_MS);
  if (state) {
    if (latest && latest.run !== state.run) return location.reload();
    find("#door").hidden = true;
    find("#pause").hidden = state.status !== "running";
    show(state);
  } else if (!latest || latest.status === "running") {
    showStatus(
      "No answer",
      "wary",
      "The server does not answer; still trying. If the run has ended, its folder has report.html.",
    );
  }
}

function openWith(token) {
  sessionStorage.setItem(TOKEN, token.trim());
  poll();
}

/** A token may follow a # in the address. A browser sends that part to nobody. */
function openFromAddress() {
  const token = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  token ? openWith(token) : poll();
}

find("#devices input").oninput = () => showDevices(latest);
find("#door").onsubmit = (event) => {
  event.preventDefault();
  openWith(find("#token").value);
  event.target.reset();
};
find("#pause").onclick = (event) => {
  paused = !paused;
  event.target.textContent = paused ? "Go live" : "Pause view";
  paused ? showStatus("View paused", "wary") : poll();
};

if (latest) {
  show(latest);
} else {
  addEventListener("hashchange", openFromAddress);
  openFromAddress();
}
