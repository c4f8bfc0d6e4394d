// The curves, drawn by uPlot. In a long run a point is the mean of several rounds, in a band of their range.

const LINES = {
  ...SCORES,
  bytes_up: { label: "Up", format: bytes, colour: "--green", least: 0 },
  bytes_down: { label: "Down", format: bytes, colour: "--blue", least: 0 },
};
const LEGEND_HEIGHT = 24;
const WHOLE_STEPS = [0, 1, 2, 3, 4, 5, 6].flatMap((power) => [1, 2, 5].map((n) => n * 10 ** power));

const colour =
  (name, opacity = "") =>
  () =>
    getComputedStyle(document.body).getPropertyValue(name) + opacity;

class Chart {
  constructor(selector) {
    this.card = find(selector);
    this.frame = this.card.querySelector("div");
    new ResizeObserver(() => this.plot?.setSize(this.size)).observe(this.frame);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () =>
      this.plot?.redraw(false, true),
    );
  }

  get size() {
    return { width: this.frame.clientWidth, height: this.frame.clientHeight - LEGEND_HEIGHT };
  }

  /** Draws those of the `wanted` series that the run has. Without a `title`, their labels make one. */
  show(state, wanted, note, title) {
    const { steps, series, stride } = state.curves;
    const names = wanted.filter((name) => name in series);
    if (!changed(this.card, names, steps.at(-1), state.status)) return;
    title ??= (names.length ? names : wanted.slice(0, 1)).map((name) => LINES[name].label).join(" and ");
    const pooled = stride > 1 ? ` · mean and range of every ${count(stride)} ${unitOf(state)}s` : "";
    this.card.querySelector("h2").replaceChildren(title, small(note + pooled));
    const data = [
      steps,
      ...names.flatMap((name) => ["mean", "high", "low"].map((part) => series[name][part])),
    ];
    if (changed(this.frame, names, names.length || state.status)) {
      this.plot?.destroy();
      const nothing =
        state.status === "running" ? `Shown after the first ${unitOf(state)}.` : "Nothing was measured.";
      this.frame.replaceChildren(names.length ? "" : element("p", "hint", nothing));
      this.plot = names.length ? new uPlot(this.options(names, unitOf(state)), data, this.frame) : null;
    } else if (this.plot) {
      const [{ min, max }, before] = [this.plot.scales.x, this.plot.data[0]];
      this.plot.setData(data);
      if (min > before[0] || max < before.at(-1)) this.plot.setScale("x", { min, max }); // it was zoomed in
    }
  }

  options(names, unit) {
    const lines = names.map((name) => LINES[name]);
    const [{ format, least, most = Infinity }] = lines;
    const font = `11px ${getComputedStyle(document.body).fontFamily}`;
    const axis = {
      font,
      stroke: colour("--soft"),
      ticks: { show: false },
      grid: { stroke: colour("--line"), width: 1 },
    };
    // Away from the pointer, the legend gives the latest values.
    const reading = (format) => (plot, value, index, at) => {
      const shown = at == null ? plot.data[index].at(-1) : value;
      return shown == null ? "–" : format(shown);
    };
    const bound = (line) => ({
      class: "bound",
      width: 0.5,
      stroke: colour(line.colour, "70"),
      points: { show: false },
    });
    const range = (_, low, high) => {
      const [bottom, top] = uPlot.rangeNum(least ?? low, high, 0.1, true);
      return [least ?? bottom, Math.min(top, most)];
    };
    return {
      ...this.size,
      padding: [12, 26, 0, 0],
      cursor: { y: false, points: { size: (_, index) => (index % 3 === 1 ? 7 : 0) } },
      legend: {
        markers: {
          width: 0,
          fill: (_, index) => (index % 3 === 1 ? `var(${lines[(index - 1) / 3].colour})` : null),
        },
      },
      scales: {
        x: { time: false, range: (_, min, max) => (min < max ? [min, max] : [min, min + 1]) },
        y: { range },
      },
      axes: [
        { ...axis, size: 26, space: 64, incrs: WHOLE_STEPS, grid: { show: false } },
        { ...axis, size: 56, values: (_, ticks) => ticks.map((tick) => format(tick).replace(".0%", "%")) },
      ],
      series: [
        { label: capital(unit), value: reading(count) },
        ...lines.flatMap((line) => [
          {
            label: line.label,
            stroke: colour(line.colour),
            width: 2,
            value: reading(line.format),
            points: { size: 4, space: 24, fill: colour(line.colour) },
          },
          bound(line),
          bound(line),
        ]),
      ],
      bands: lines.map((line, n) => ({ series: [3 * n + 2, 3 * n + 3], fill: colour(line.colour, "30") })),
    };
  }
}

const charts = { quality: new Chart("#quality"), loss: new Chart("#loss"), traffic: new Chart("#traffic") };

function showCharts(state) {
  const training = (state.job.task ?? "train") === "train";
  find(".stack").hidden = charts.traffic.card.hidden = !training;
  if (!training) return;
  const on = `on ${scoredOn(state)}`;
  charts.quality.show(state, "rmse" in state.curves.series ? ["rmse"] : ["accuracy", "auc"], on);
  charts.loss.show(state, ["loss"], on);
  charts.traffic.show(
    state,
    ["bytes_up", "bytes_down"],
    `each ${unitOf(state)}, to and from the server`,
    "Traffic",
  );
}
