// A round as a picture: centres on a ring, each one's members fanned out behind it, and arrows to its targets.

const LARGEST_PICTURE = 470; // pixels across
const LABEL_LETTERS = 11;

/** Steps of the golden ratio keep neighbours apart. Amber is left for those who sat out. */
const hue = (index) => 145 + 225 * ((index * 0.618) % 1);

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const polar = (radius, angle) => [radius * Math.sin(angle), -radius * Math.cos(angle)];
const xy = (point) => point.map((value) => value.toFixed(1)).join(" ");

/** The sizes of a picture `across` pixels wide. Members stand in as many rows as give the largest dots. */
function measure(clusters, across) {
  const fan = Math.max(1, ...clusters.map((cluster) => cluster.members.length - 1));
  const sector = (2 * Math.PI) / clusters.length;
  const labelled = ((across / 2 - 80) * sector) / (fan + 2) >= 13 && across >= 320;
  const outer = across / 2 - (labelled ? 74 : 8);
  const inner = outer * (labelled ? 0.7 : 0.68);
  const depth = (outer - inner) * 0.7;
  const spacingOf = (rows) =>
    Math.min(((outer - depth) * sector * 0.9) / Math.ceil(fan / rows), depth / rows);
  let rows = 1;
  for (let tried = 2; !labelled && tried <= Math.min(fan, 60); tried++) {
    if (spacingOf(tried) > spacingOf(rows) && spacingOf(rows) < 8) rows = tried;
  }
  const spacing = Math.min(14, spacingOf(rows));
  const columns = labelled ? fan + 1 : Math.ceil(fan / rows); // with a place for the centre's name
  const dot = labelled ? 4 : Math.max(0.6, Math.min(4.5, spacing * 0.42));
  const hub = Math.max(1, Math.min(8, inner * sector * 0.42));
  const rowGap = Math.min(depth / rows, 14);
  return { sector, labelled, outer, inner, columns, rowGap, dot, hub };
}

function arrow(from, to, size) {
  const apart = Math.abs(Math.sin((to - from) / 2));
  const [start, goal] = [polar(size.inner, from), polar(size.inner, to)];
  // It bows towards the middle, less so between neighbours, and keeps to its own side of the way back.
  const pull = 0.36 * (1 - apart) + 0.12;
  const bend = [0, 1].map(
    (i) => (start[i] + goal[i]) * pull + (i ? 1 : -1) * (goal[1 - i] - start[1 - i]) * 0.07,
  );
  const heading = Math.atan2(goal[0] - bend[0], bend[1] - goal[1]);
  const end = polar(-size.hub - 3, heading).map((value, i) => value + goal[i]);
  const barb = (turn) =>
    xy(polar(-Math.max(3, size.hub * 0.8), heading + turn).map((value, i) => value + end[i]));
  return `M${xy(start)}Q${xy(bend)} ${xy(end)}M${barb(0.42)}L${xy(end)}L${barb(-0.42)}`;
}

function nameLabel(name, angle, radius, kind) {
  const [letters, degrees] = [[...name], ((((angle * 180) / Math.PI) % 360) + 360) % 360];
  // Names often differ only at the end, so a long one loses its middle.
  const text =
    letters.length > LABEL_LETTERS ? [...letters.slice(0, 4), "…", ...letters.slice(-6)].join("") : name;
  const side = degrees > 180 ? -1 : 1;
  const transform = `rotate(${degrees - 90 * side}) translate(${side * radius})`;
  return shape("text", { class: kind, transform, "text-anchor": side < 0 ? "end" : "start" }, text);
}

function drawCluster(cluster, angles, size) {
  const angle = angles.get(cluster.centre);
  const [hub, inSum] = [polar(size.inner, angle), new Set(cluster.contributors)];
  const fan = cluster.members.filter((name) => name !== cluster.centre);
  if (size.labelled) fan.splice(fan.length >> 1, 0, cluster.centre);
  const step = Math.min(0.3, size.sector / (size.columns + (size.labelled ? 1 : 0.6)));
  const dot = (name, [cx, cy], r, kind) =>
    shape("circle", { cx, cy, r, class: inSum.has(name) ? kind : `${kind} out` });
  const [stalks, parts] = [[], []];
  fan.forEach((name, index) => {
    const row = Math.floor(index / size.columns);
    const inRow = Math.min(size.columns, fan.length - row * size.columns);
    const own = angle + ((index % size.columns) - (inRow - 1) / 2) * step;
    if (name === cluster.centre)
      return parts.push(nameLabel(name, own, fan.length > 1 ? size.outer - 8 : size.inner + 14, "centre"));
    const place = polar(size.outer - row * size.rowGap, own);
    stalks.push(`M${xy(hub)}L${xy(place)}`);
    parts.push(dot(name, place, size.dot, "member"));
    if (size.labelled) parts.push(nameLabel(name, own, size.outer + 9, "member"));
  });
  const arrows = cluster.targets
    .filter((name) => angles.has(name))
    .map((name) => arrow(angle, angles.get(name), size));
  const [near, far] = [size.inner * 0.85, size.outer + 12];
  const corners = [
    [near, -0.5],
    [far, -0.5],
    [far, -0.17],
    [far, 0.17],
    [far, 0.5],
    [near, 0.5],
    [near, 0],
  ];
  return shape(
    "g",
    { "data-centre": cluster.centre },
    shape("path", { class: "arrows", d: arrows.join("") }),
    shape("path", { class: "stalks", d: stalks.join("") }),
    ...parts,
    dot(cluster.centre, hub, size.hub, "centre"),
    shape("path", {
      class: "sector",
      d: `M${corners.map(([r, turn]) => xy(polar(r, angle + turn * size.sector))).join("L")}Z`,
    }),
  );
}

class ClusterPicture {
  constructor() {
    this.card = find("#clusters");
    this.svg = this.card.querySelector("svg");
    this.clusters = [];
    this.followed = null; // a device whose cluster is picked out, round after round
    const centreAt = (event) => event.target.closest("[data-centre]")?.dataset.centre;
    this.svg.addEventListener("pointerover", (event) => this.pickOut(centreAt(event) ?? this.followed));
    this.svg.addEventListener("pointerleave", () => this.pickOut(this.followed));
    this.svg.addEventListener("click", (event) => this.follow(centreAt(event)));
    new ResizeObserver(() => this.draw()).observe(this.card);
  }

  show(state) {
    this.card.hidden = isVertical(state);
    this.clusters = state.clusters ?? [];
    this.nothing =
      state.status === "running" && !state.clusters ? "Shown after the next round." : "No cluster to show.";
    const note = state.clusters ? `${count(this.clusters.length)} in round ${count(state.step)}` : "";
    this.card.querySelector("h2 small").textContent = note;
    this.draw();
  }

  follow(name) {
    this.followed = name === this.followed ? null : name;
    this.pickOut(this.followed);
  }

  draw() {
    const { clusters, svg } = this;
    const across = Math.min(LARGEST_PICTURE, svg.clientWidth);
    if (!across || !changed(svg, clusters, across, this.nothing)) return;
    const size = measure(clusters, across);
    const angles = new Map(clusters.map((cluster, index) => [cluster.centre, index * size.sector]));
    const groups = clusters.map((cluster) => drawCluster(cluster, angles, size));
    groups.forEach((group, index) => group.style.setProperty("--hue", hue(index)));
    const arrows = clusters.reduce((total, cluster) => total + cluster.targets.length, 0);
    svg.style.setProperty("--arrows", Math.min(0.75, Math.max(0.05, 4 / Math.sqrt(arrows || 1) - 0.06)));
    svg.style.setProperty("--dot", `${size.dot}px`);
    svg.style.height = `${across}px`;
    svg.setAttribute("viewBox", [-across / 2, -across / 2, across, across].join(" "));
    svg.replaceChildren(
      ...(groups.length ? groups : [shape("text", { class: "hint", "text-anchor": "middle" }, this.nothing)]),
    );
    this.pickOut(this.followed);
  }

  /** Highlights the cluster of the device `name`, and tells it in words. */
  pickOut(name) {
    const cluster = this.clusters.find(({ members }) => members.includes(name));
    for (const group of this.svg.querySelectorAll("[data-centre]")) {
      group.classList.toggle("chosen", group.dataset.centre === cluster?.centre);
      group.classList.toggle("target", cluster?.targets.includes(group.dataset.centre) ?? false);
    }
    const caption = this.card.querySelector(".caption");
    if (!cluster) {
      const hint = this.clusters.length
        ? "Point at a cluster or tap it for its centre, members and targets."
        : "";
      return caption.replaceChildren(name ? `${name} is in none of these clusters.` : hint);
    }
    const names = (list) => element("b", "", list.length ? listed(list, 50) : "none");
    const others = cluster.members.filter((member) => member !== cluster.centre);
    caption.replaceChildren(
      "Centre ",
      names([cluster.centre]),
      " · targets ",
      names(cluster.targets),
      " · members ",
      names(others),
    );
  }
}

const picture = new ClusterPicture();
