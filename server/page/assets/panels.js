// The lists: devices, who sat out, parties, messages and the job.

const MOST_CHIPS = 300;

/** Those who need looking at come first, so that they are in sight in a large fleet. */
function showDevices(state) {
  const card = find("#devices");
  const [here, search] = [new Set(state.connected), card.querySelector("input").value.trim().toLowerCase()];
  const satOut = new Map(Object.entries(state.sat_out));
  card.hidden = isVertical(state);
  if (!changed(card, state.connected, state.away, state.sat_out, state.status, search)) return;
  const known = [...new Set([...here, ...(state.away ?? []), ...satOut.keys()])];
  const trouble = (name) => (here.has(name) ? Number(satOut.has(name)) : 2);
  const found = known.filter((name) => name.toLowerCase().includes(search));
  found.sort((a, b) => trouble(b) - trouble(a) || byName(a, b));
  const chips = found.slice(0, MOST_CHIPS).map((name) => {
    const chip = element("button", "", element("i", `dot ${["", "out", "away"][trouble(name)]}`), name);
    chip.title = ["Connected", `Sat out: ${satOut.get(name)}`, "Not connected"][trouble(name)];
    chip.onclick = () => {
      picture.follow(name);
      picture.card.scrollIntoView({ block: "nearest", behavior: "smooth" });
    };
    return chip;
  });
  if (found.length > MOST_CHIPS) chips.push(small(`and ${count(found.length - MOST_CHIPS)} more`));
  if (!found.length) chips.push(small(search ? "No device has such a name." : "No device is connected."));
  const away = known.length > here.size ? `, ${count(known.length - here.size)} not` : "";
  const when = state.status === "running" ? "" : " at the end";
  card.querySelector("h2 small").textContent = `${count(here.size)} connected${when}${away}`;
  card.querySelector(".chips").replaceChildren(...chips);
}

function showSatOut(state) {
  const card = find("#sat-out");
  card.hidden = isVertical(state);
  card.querySelector("h2 small").textContent = state.step ? `round ${count(state.step)}` : "";
  if (!changed(card, state.sat_out, state.notes, state.absentees, state.step > 0)) return;
  const reasons = new Map();
  for (const [name, why] of Object.entries(state.sat_out)) {
    if (!reasons.has(why)) reasons.set(why, []);
    reasons.get(why).push(name);
  }
  const parts = [...reasons].map(([why, names]) =>
    element(
      "div",
      "reason",
      element("b", "", `${capital(why)} (${count(names.length)})`),
      element("p", "hint", listed(names.sort(byName), 12)),
    ),
  );
  if (!parts.length)
    parts.push(element("p", "hint", state.step ? "Nobody sat this round out." : "No round has ended."));
  parts.push(...state.notes.map((note) => element("p", "reason", note)));
  if (state.absentees.length) parts.push(element("h3", "", "Most often in this run, with the latest reason"));
  for (const [name, rounds, why] of state.absentees) {
    parts.push(element("div", "row", element("span", "", name), small(counted(rounds, "round")), small(why)));
  }
  card.querySelector("div").replaceChildren(...parts);
}

function showParties(state) {
  const card = find("#parties");
  card.hidden = !isVertical(state);
  if (card.hidden || !changed(card, state.connected, state.rows, state.columns, state.status)) return;
  const [rows, columns] = [state.rows, state.columns].map((table) => new Map(Object.entries(table ?? {})));
  const items = state.job.parties.map((name) => {
    const holds = [];
    if (columns.get(name)) holds.push(counted(columns.get(name), "encoded column"));
    if (name === state.job.label_party) holds.push(`the label “${state.job.label}”`);
    const here = state.connected.includes(name);
    const presence = [element("i", here ? "dot" : "dot away"), here ? "connected" : "not connected"];
    const who = element(
      "p",
      "",
      element("b", "", name),
      small(...(state.status === "running" ? presence : [])),
    );
    const item = element("li", "", who, small(capital(holds.join(" and ") || "feature columns")));
    if (rows.has(name)) {
      const [matched, own] = [state.rows_matched, rows.get(name)];
      item.append(
        bar(matched / own),
        small(`${count(matched)} of its ${counted(own, "row")} matched (${percent(matched / own)})`),
      );
    }
    return item;
  });
  card.querySelector("ul").replaceChildren(...items);
  card.querySelector("h2 small").textContent = rows.size ? `matched on “${state.job.id}”` : "";
}

function showMessages(state) {
  const list = find("#messages div");
  if (!changed(list, state.messages)) return;
  const rows = state.messages.map(([at, text]) => {
    const when = new Date(1000 * at).toLocaleString([], {
      month: "short",
      day: "numeric",
      hour: "2-digit",
      minute: "2-digit",
      hour12: false,
    });
    return element("div", "row", element("time", "", when), element("span", "", text));
  });
  list.replaceChildren(
    ...(rows.length ? rows.reverse() : [element("p", "hint", "The server has had nothing to report.")]),
  );
}

function showJob(state) {
  const list = find("#job dl");
  if (!changed(list, state.job)) return;
  const setting = ([name, value]) =>
    element("div", "", element("dt", "", name), element("dd", "", [value].flat().join(", ")));
  list.replaceChildren(...Object.entries(state.job).map(setting));
}
