// The top of the page: what the run is, how it stands, and its figures.

const PHASES = {
  gathering: "Gathering devices",
  waiting: "Waiting",
  matching: "Matching ids",
  averaging: "Making the final model",
};

function showStatus(text, tone, banner = "") {
  const [pill, notice] = [find("#status"), find("#banner")];
  if (!changed(pill, text, tone, banner)) return;
  Object.assign(pill, { textContent: text, className: tone, hidden: !text });
  Object.assign(notice, { textContent: banner, className: `banner ${tone}`, hidden: !banner });
}

function showStanding(state) {
  const strategy = isVertical(state) ? "Vertical training" : "Cluster gossip";
  const model = state.job.model.split("/").pop();
  find("#subject").textContent = `${strategy} · ${model} · run ${state.run.slice(0, 8)}`;
  if (state.status === "finished") showStatus("Finished", "good");
  else if (state.status === "failed") showStatus("Failed", "bad", state.error);
  else if (state.status === "interrupted")
    showStatus("Interrupted", "wary", "The run was stopped before its end.");
  else if (state.waiting_for) showStatus("Waiting", "wary", `Waiting for ${state.waiting_for}.`);
  else showStatus(PHASES[state.phase] ?? capital(state.phase ?? "starting"), "busy");
  const place = state.status === "running" && state.steps ? ` ${state.step}/${state.steps}` : "";
  document.title = `${find("#status").textContent}${place} · Umbel`;
}

function tile(title, value, note, outOf) {
  const figure = element("strong", "", value, ...(outOf ? [" ", small(`of ${count(outOf)}`)] : []));
  return element(
    "div",
    "card tile",
    element("h3", "", title),
    figure,
    note instanceof Node ? note : small(note),
  );
}

function timeTile(state) {
  const { seconds } = state.totals;
  if (state.status !== "running") {
    const pace = state.step
      ? `${duration(seconds / state.step)} ${isVertical(state) ? "an epoch" : "a round"}`
      : "";
    return tile("Training time", state.step ? duration(seconds) : "–", pace);
  }
  const notes = state.step ? [`${duration(seconds)} so far`] : [];
  if (state.deadline_in && !state.waiting_for)
    notes.push(`round's deadline in ${duration(Math.ceil(state.deadline_in))}`);
  const title = state.job.patience ? "Time left, at most" : "Time left";
  return tile(title, state.seconds_left == null ? "–" : duration(state.seconds_left), notes.join(" · "));
}

function scoreTiles(state) {
  const final = Object.keys(state.final_scores).length > 0;
  const [scores, on] = final ? [state.final_scores, state.final_scores_on] : [state.scores, scoredOn(state)];
  const names = ["auc", "accuracy", "rmse", "r2", "loss"].filter((name) => name in scores).slice(0, 2);
  if (!names.length) return [tile("Accuracy or error", "–", ""), tile("Loss", "–", "")];
  return names.map((name) => tile(SCORES[name].label, SCORES[name].format(scores[name]), `on ${on}`));
}

function fleetTile(state) {
  if (isVertical(state)) {
    const matched = state.rows ? count(state.rows_matched) : "–";
    return tile("Rows matched", matched, `between ${state.job.parties.length} parties`);
  }
  const [here, out] = [state.connected.length, Object.keys(state.sat_out).length];
  const note = state.step ? `${out ? count(out) : "none"} sat out round ${count(state.step)}` : "";
  const title = state.status === "running" ? "Connected" : "Devices";
  return tile(title, count(here), note, here < state.job.devices && state.job.devices);
}

function showTiles(state) {
  const { bytes_up: up, bytes_down: down } = state.totals;
  const ways = `↑ ${bytes(up)} · ↓ ${bytes(down)}`;
  const training = (state.job.task ?? "train") === "train";
  const progress = tile(
    capital(unitOf(state)),
    count(state.step),
    bar(state.step / state.steps || 0),
    state.steps,
  );
  const tiles = [
    ...(training ? [progress, timeTile(state), ...scoreTiles(state)] : []),
    fleetTile(state),
    up + down ? tile("Traffic", bytes(up + down), ways) : tile("Traffic", "–", ""),
  ];
  const row = find("#tiles");
  if (
    changed(
      row,
      tiles.map((one) => one.textContent),
    )
  )
    row.replaceChildren(...tiles);
}
