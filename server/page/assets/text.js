// Making elements and wording numbers. Whatever a snapshot holds reaches the page as a text node.

const find = (selector) => document.querySelector(selector);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const small = (...children) => element("small", "", ...children);

function bar(share) {
  const filled = element("i");
  filled.style.width = `${100 * share}%`;
  return element("div", "bar", filled);
}

const drawn = new WeakMap();

/** Whether `facts` differ from when this was last asked. Leaving the rest alone keeps scrolling and selections. */
function changed(part, ...facts) {
  const before = drawn.get(part);
  return drawn.set(part, JSON.stringify(facts)).get(part) !== before;
}

const count = (n) => n.toLocaleString("en");
const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const byName = new Intl.Collator("en", { numeric: true }).compare;

function decimal(value) {
  const size = Math.abs(value);
  if (size >= 1e7 || (size && size < 1e-3)) return value.toExponential(1);
  return value.toLocaleString("en", { maximumSignificantDigits: 4 });
}

function bytes(amount) {
  const power = Math.min(5, Math.floor(Math.log10(Math.max(1, Number(amount.toPrecision(3)))) / 3));
  return `${Number((amount / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB", "PB"][power]}`;
}

function duration(seconds) {
  const whole = Math.round(seconds);
  const [days, hours, minutes] = [whole / 86400, (whole / 3600) % 24, (whole / 60) % 60].map(Math.floor);
  if (days) return `${days} d ${hours} h`;
  if (hours) return `${hours} h ${minutes} min`;
  if (minutes) return `${minutes} min ${whole % 60} s`;
  return `${seconds < 10 ? Number(seconds.toPrecision(2)) : whole} s`;
}

function listed(names, most) {
  const more = names.length > most ? ` and ${count(names.length - most)} more` : "";
  return names.slice(0, most).join(", ") + more;
}

const SCORES = {
  loss: { label: "Loss", format: decimal, colour: "--blue" },
  accuracy: { label: "Accuracy", format: percent, colour: "--green", most: 1 },
  auc: { label: "AUC", format: (value) => value.toFixed(3), colour: "--violet", most: 1 },
  rmse: { label: "RMSE", format: decimal, colour: "--green" },
  r2: { label: "R²", format: (value) => value.toFixed(3), colour: "--violet", most: 1 },
};

const isVertical = (state) => state.job.strategy === "vertical";
const unitOf = (state) => (isVertical(state) ? "epoch" : "round");

/** The rows that the curves are measured on. */
function scoredOn(state) {
  if (!isVertical(state)) return "the devices' training batches";
  return state.job.validation ? "the validation rows" : "a sample of the training rows";
}
