// Whatever comes from a message or the model enters the page as a text node, never as markup.

const COLOURS = [
  "#2563c9",
  "#d9650b",
  "#0f8f72",
  "#b04a9c",
  "#8a7400",
  "#3aa0c9",
  "#b3362f",
  "#5b6472",
  "#6d4fc4",
  "#6aa51f",
  "#e0789a",
  "#7a4a2b",
];
const GREY = "#8b94a3";
const SLIDERS = {
  alpha: {
    steps: [0.001, 0.003, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5, 1, 2, 3, 5, 10],
    help: "More smoothing is steadier.",
    tunes: true,
  },
  min_count: {
    steps: [0, 2, 3, 5, 10, 20, 50, 100],
    help: "Rarer features are ignored.",
    tunes: true,
  },
  ham_threshold: { steps: [0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5], help: "Below this, it is ham." },
  spam_threshold: {
    steps: [0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999],
    help: "Above this, it is spam.",
  },
};
const MAIL = /^(From .*\n)?([!-9;-~]+:.*\n([ \t].*\n)*)+\n/;
const MAIL_HEADER = /^(from|subject|received|content-type):/im;
const SHOWN_CLASSES = 8;
const CHART_SAMPLES = 120;
const POLL_MS = 1000;

let token = sessionStorage.getItem("token");
let model, status, answer, shownState;
let questions = 0;
let changes = 0;
let writes = Promise.resolve();
const samples = [];
const taught = new Map();
const unsent = new Map();

// The page

const $ = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en", { maximumFractionDigits: 0 });
const some = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
const percent = (share) => `${(share * 100).toFixed(2)}%`;
const signed = (weight) => `${weight < 0 ? "−" : "+"}${Math.abs(weight).toFixed(2)}`;

/** Small ones as odds, so that a sure answer is still seen to move with the settings. */
function chance(p) {
  if (p >= 0.0001) return p > 0.9999 ? "over 99.99%" : percent(p);
  const inWords = { notation: "compact", compactDisplay: "long" };
  return p > 1e-15 ? `1 in ${(1 / p).toLocaleString("en", inWords)}` : "almost 0";
}

function element(name, children, { className, colour, share } = {}) {
  const made = document.createElement(name);
  made.append(...[children].flat());
  if (className) made.className = className;
  if (colour) made.style.setProperty("--class", colour);
  if (share !== undefined) made.style.setProperty("--share", share.toFixed(3));
  return made;
}

/** Leaves what is unchanged alone, so that selections stay and screen readers do not repeat it. */
function fill(id, ...children) {
  const fresh = element("div", children.flat());
  if (fresh.innerHTML !== $(id).innerHTML) $(id).replaceChildren(...fresh.childNodes);
}

function classNames() {
  if (model.gives_verdicts) return ["ham", "spam"];
  return [...new Set([...status.classes, ...(model.allowed_classes ?? [])].map(String))];
}

const colourOf = (name) => COLOURS[classNames().indexOf(name) % COLOURS.length] ?? GREY;
const tag = (name, colour = colourOf(name)) =>
  element("span", element("bdi", name), { className: "class", colour });
const item = (name, value, look) =>
  element("li", [element("bdi", name), " ", element("span", value)], look);

// The server

async function call(method, path, body) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  if (body) headers["Content-Type"] = "application/json";
  const request = { method, headers, body: JSON.stringify(body), cache: "no-store" };
  const response = await fetch(path, { ...request, signal: AbortSignal.timeout(20000) }).catch(
    () => {
      throw new Error("The server does not answer.");
    },
  );
  const found = await response.json().catch(() => null);
  if (response.ok && found) return found;
  if (response.status === 401) askForToken();
  const problem = found?.error ?? `the server answered with status ${response.status}`;
  throw new Error(problem[0].toUpperCase() + problem.slice(1).replace(/\.?$/, "."));
}

/** One at a time, so that the last click is also the last that the server sees. */
function write(method, path, body) {
  const done = writes.then(() => call(method, path, body));
  writes = done.catch(() => {});
  return done;
}

function askForToken() {
  if (!$("login").hidden) return;
  fill("trouble", token ? "The server does not accept that token." : "");
  sessionStorage.removeItem("token");
  document.querySelector("main").hidden = true;
  $("login").hidden = false;
  $("token").focus();
}

async function refresh() {
  const main = document.querySelector("main");
  const [isSettled, changesBefore] = [!unsent.size, changes];
  try {
    let traffic;
    [status, traffic, model] = await Promise.all(
      ["status", "traffic", "model"].map((path) => call("GET", path)),
    );
    main.hidden = false;
    main.classList.remove("stale");
    fill("trouble");
    showFigures(traffic);
    showCharts(traffic);
    // A status from before the user's last change would pull the slider back.
    if (isSettled && changes === changesBefore) for (const show of sliders) show();
    // The page's own questions count as traffic, so it asks again only once the model has moved.
    const state = JSON.stringify([model, status.learned, status.log_loss, status.settings]);
    if (state !== shownState) {
      shownState = state;
      showModel();
      await ask();
    }
  } catch (error) {
    shownState = null;
    main.classList.add("stale");
    if ($("login").hidden) fill("trouble", `${error.message} The page keeps trying.`);
  }
}

let isPolling = false;
async function poll() {
  if (isPolling || !$("login").hidden || (model && document.hidden)) return;
  isPolling = true;
  await refresh();
  isPolling = false;
}

// The model

function showModel() {
  const isMail = model.reads === "mail";
  const readsText = !["numbers", "categories"].includes(model.reads);
  fill("title", model.gives_verdicts ? "The spam filter" : `The ${model.model} model`);
  $("text").hidden = !readsText;
  $("text").placeholder = isMail ? "Paste a text, or a whole e-mail" : "Paste a text";
  $("mail-choice").hidden = !isMail;
  if (!$("features-title").textContent) $("more").open = !isMail && model.reads !== "counts";
  const [title, example] = {
    mail: ["Metadata", { links: 2, country: "NL" }],
    counts: ["Counts instead of a text", { refund: 2, late: 1 }],
    numbers: ["Features", { age: 41, amount: 12.5 }],
    categories: ["Features", { city: "Pune", member: true }],
  }[model.reads] ?? ["Features", { age: 41, city: "Pune" }];
  fill("features-title", `${title}, as JSON`);
  $("features").placeholder = JSON.stringify(example);

  const classes = Object.entries(model.classes).filter(([, each]) => each.top_features.length);
  if (classes.length > SHOWN_CLASSES) classes.sort(([, a], [, b]) => b.prior - a.prior);
  const more =
    classes.length > SHOWN_CLASSES ? ` These are the ${SHOWN_CLASSES} commonest classes.` : "";
  fill(
    "strongest-note",
    classes.length
      ? `How strongly each feature favours the class over the best other one.${more}`
      : "Nothing yet. Features appear here once they tell two classes apart.",
  );
  fill(
    "strongest",
    classes.slice(0, SHOWN_CLASSES).map(([name, { top_features: top }]) => {
      const bars = top.map(({ feature, weight }) =>
        item(feature, signed(weight), { share: weight / top[0].weight }),
      );
      const list = element("ol", bars, { className: "bars", colour: colourOf(name) });
      return element("div", [element("h3", tag(name)), list]);
    }),
  );
  fill(
    "classes",
    classNames().map((name) => new Option("", name)),
  );
}

function showFigures(traffic) {
  const { accuracy, learned, classes } = status;
  fill(
    "summary",
    learned
      ? "It answers requests and learns from labels while you watch. What you teach it here counts like any other label."
      : "It has learned nothing yet. Paste a message below and say what it is, or send labels to /learn.",
  );
  fill("accuracy", accuracy === null ? "–" : percent(accuracy));
  fill("accuracy-note", accuracy === null ? "measured on new labels" : "on the latest labels");
  fill("warnings", status.warnings.join(" "));
  $("warnings").hidden = !status.warnings.length;
  fill("learned", count(learned));
  fill("learned-note", `in ${some(classes.length, "class", "classes")}`);
  fill("size", count(status.features));
  fill("predictions", count(traffic.predictions));
  const verdicts = ["ham", "unsure", "spam"].filter((name) => traffic.verdicts[name]);
  fill(
    "totals",
    verdicts.map((name) => item(name, count(traffic.verdicts[name]), { colour: colourOf(name) })),
    ["labels", "refusals"].map((name) => item(name, count(traffic[name]), { colour: GREY })),
  );
}

function showCharts(traffic) {
  const { accuracy, log_loss: loss } = status;
  const now = performance.now();
  const last = samples.at(-1) ?? { traffic, at: -Infinity };
  if (now - last.at < 0.7 * POLL_MS) return; // too short a time for a rate
  // The totals begin again when the server restarts.
  const rate = (name) => Math.max(traffic[name] - last.traffic[name], 0) / ((now - last.at) / 1000);
  const [asked, labels] = [rate("predictions"), rate("labels")];
  samples.push({ at: now, traffic, accuracy, asked, labels });
  if (samples.length > CHART_SAMPLES) samples.shift();

  const series = (name) => samples.map((each) => each[name]);
  const rates = [series("asked").slice(1), series("labels").slice(1)]; // the first has none
  const peak = Math.max(0, ...rates.flat());
  draw("traffic-chart", rates, 0, Math.max(peak, 5));
  fill(
    "traffic",
    tag(some(Math.round(asked), "prediction"), COLOURS[0]),
    " and ",
    tag(some(Math.round(labels), "label"), COLOURS[2]),
    ` a second, with a peak of ${count(peak)}.`,
  );

  const known = series("accuracy").filter((each) => each !== null);
  const [low, high] = [Math.min(...known), Math.max(...known)];
  draw("accuracy-chart", [known], low - 0.005, high + 0.005);
  const range =
    low < high ? `Between ${percent(low)} and ${percent(high)}` : `Steady at ${percent(low)}`;
  fill(
    "trend",
    accuracy === null
      ? "Each label is predicted before it is learned. The line begins with the next ones."
      : `${range} in this chart, and the log loss is ${loss.toFixed(4)}. Both are over at most 1,000 labels, each predicted before it was learned.`,
  );
}

function draw(id, lines, low, high) {
  lines.forEach((values, number) => {
    const x = (i) => 100 - ((values.length - 1 - i) * 100) / Math.max(samples.length - 1, 10);
    const line = $(id).children[number];
    line.setAttribute(
      "points",
      values.map((v, i) => `${x(i)},${(100 * (high - v)) / (high - low)}`).join(" "),
    );
    line.style.setProperty("--class", COLOURS[2 * number]);
  });
}

// The message and its answer

/** Its parts, or null if there is nothing to ask about. */
function readMessage() {
  const parts = {};
  const text = $("text").hidden ? "" : $("text").value.trim();
  if (text) parts[$("is-mail").checked && model.reads === "mail" ? "email" : "text"] = text;
  if ($("features").value.trim()) {
    try {
      parts.features = JSON.parse($("features").value);
    } catch {
      throw new Error(`That is not JSON yet. It should look like ${$("features").placeholder}`);
    }
  }
  return Object.keys(parts).length ? parts : null;
}

/** The same message always gets the same id, by which the spam filter knows a repeat. */
function idOf(parts) {
  let hash = 0x811c9dc5;
  for (const byte of new TextEncoder().encode(JSON.stringify(parts)))
    hash = Math.imul(hash ^ byte, 0x01000193);
  return `console-${(hash >>> 0).toString(16)}`;
}

/** The parts, under the names that this model's messages use. */
function inFields(parts) {
  const message = {};
  for (const [part, value] of Object.entries(parts)) {
    const path = (model.fields[part] ?? part).split(".");
    const name = path.pop();
    path.reduce((inner, key) => (inner[key] ??= {}), message)[name] = value;
  }
  return message;
}

async function ask() {
  const question = ++questions;
  let found = null;
  let problem = "";
  try {
    const parts = readMessage();
    if (parts) found = await call("POST", "predict?explain=12", inFields(parts));
  } catch (error) {
    problem = error.message;
  }
  if (question !== questions) return;
  answer = found;
  showAnswer(problem);
  showTeaching();
}

const ranked = () => Object.entries(answer?.probabilities ?? {}).sort((a, b) => b[1] - a[1]);

function showAnswer(problem) {
  const chances = ranked();
  const best = chances.length ? String(answer.prediction) : null;
  const verdict = answer?.verdict ?? best;
  fill("verdict", best === null ? [] : tag(verdict));
  fill("remark", problem || remark(chances));
  $("remark").className = problem ? "error" : "";
  fill(
    "chances",
    chances
      .slice(0, 5)
      .map(([name, p]) => item(name, chance(p), { colour: colourOf(name), share: p })),
  );
  fill(
    "echo",
    best === null
      ? []
      : [
          "The answer is ",
          tag(verdict),
          `: ${chance(answer.probabilities[best] ?? chances[0][1])} for `,
          element("bdi", best),
          ".",
        ],
  );

  const next = chances.find(([name]) => name !== best)?.[0];
  const reasons = next === undefined ? [] : (answer.reasons ?? []).filter((each) => each.weight);
  $("why").hidden = !reasons.length;
  fill(
    "reasons",
    reasons.map(({ feature, weight }) =>
      item(feature, signed(weight), { colour: colourOf(weight > 0 ? best : next) }),
    ),
  );
  fill(
    "legend",
    reasons.length
      ? ["A plus speaks for ", tag(best), " and a minus for ", tag(next), ", in log-odds."]
      : [],
  );
}

function remark(chances) {
  if (!answer) return "It appears here as you type, with its reasons.";
  if (!chances.length)
    return "There is none yet, because the model has learned nothing. Teach it below.";
  if (chances.length === 1) return "This is the only class that the model knows. Teach it another.";
  if (!answer.verdict && answer.probabilities[answer.prediction] < chances[0][1])
    return "A threshold makes this the answer, although another class is likelier.";
  if (answer.verdict === "unsure") {
    const { spam } = answer.probabilities;
    return spam >= status.settings.ham_threshold && spam <= status.settings.spam_threshold
      ? "The probability of spam lies between the two thresholds."
      : "The filter holds back until it has learned more. It needs 10 of each class, and enough ham for its spam.";
  }
  return answer.reasons?.some((each) => each.weight)
    ? ""
    : "Nothing in this message tells the classes apart.";
}

// Teaching

function currentId() {
  try {
    const parts = readMessage();
    return parts && idOf(parts);
  } catch {
    return null;
  }
}

/** Only the spam filter takes a second label as a correction. Other models would count both. */
const canTeach = (id) => id !== null && (model.gives_verdicts || !taught.has(id));

function showTeaching() {
  const id = currentId();
  const all = classNames();
  const isLong = all.length > SHOWN_CLASSES;
  const names = isLong
    ? ranked()
        .slice(0, SHOWN_CLASSES)
        .map(([name]) => name)
    : all;
  const buttons = $("labels").children;
  // Buttons are kept, so that the one in focus stays so.
  if (JSON.stringify([...buttons].map((each) => each.value)) !== JSON.stringify(names)) {
    $("labels").replaceChildren(
      ...names.map((name) =>
        Object.assign(element("button", tag(name), { colour: colourOf(name) }), {
          value: name,
          onclick: () => teach(name),
        }),
      ),
    );
  }
  for (const button of buttons) button.ariaPressed = taught.get(id) === button.value;
  for (const button of [...buttons, $("other").lastElementChild])
    button.ariaDisabled = !canTeach(id);
  $("forget").hidden = !(model.gives_verdicts && taught.has(id));
  $("other").hidden = model.gives_verdicts || (model.allowed_classes && !isLong);
  $("other-class").placeholder = all.length ? "another class" : "the name of a class";
}

async function teach(label) {
  const id = currentId();
  if (!canTeach(id) || taught.get(id) === label) return;
  const parts = readMessage();
  const earlier = taught.get(id);
  const note = (value) => {
    if (value === undefined) taught.delete(id);
    else taught.set(id, value);
    showTeaching();
  };
  const forgets = model.gives_verdicts && label === "forget";
  note(forgets ? undefined : label);
  try {
    // With no id, a mail is known by its content, as it is when a mail program reports it.
    await write("POST", "learn", inFields({ ...parts, label, ...(parts.email ? {} : { id }) }));
    const undo = model.gives_verdicts
      ? []
      : [" To undo that, rebuild with ", element("code", `--without-id ${id}`), "."];
    fill(
      "taught",
      forgets
        ? "Taken back."
        : [earlier ? "Corrected to " : "Learned as ", element("bdi", label), ".", ...undo],
    );
    $("taught").className = "";
    $("other").reset();
  } catch (error) {
    note(earlier);
    fill("taught", `The label was not confirmed. ${error.message}`);
    $("taught").className = "error";
  }
  poll();
}

// Settings

const sliders = Object.entries(SLIDERS).map(([name, { steps, help, tunes }]) => {
  const box = $("slider").content.firstElementChild.cloneNode(true);
  const [label, shown, choice, range, note] = box.children;
  const auto = choice.firstElementChild;
  const show = (value) => (shown.textContent = range.ariaValueText = value);
  label.textContent = label.htmlFor = range.id = name;
  note.textContent = help;
  range.max = steps.length - 1;
  choice.hidden = !tunes;
  auto.id = `${name}-auto`;
  auto.ariaLabel = `Tune ${name} automatically`;
  range.oninput = () => {
    auto.checked = false;
    show(steps[range.value]);
    change({ [name]: steps[range.value] });
  };
  auto.onchange = () => change({ [name]: auto.checked ? "auto" : status.settings[name] });
  $("sliders").append(box);
  return () => {
    const value = status.settings[name];
    box.hidden = value === undefined;
    if (box.hidden) return;
    const distances = steps.map((step) => Math.abs(step - value));
    range.value = distances.indexOf(Math.min(...distances));
    auto.checked = status.auto.includes(name);
    show(value);
  };
});

function debounced(action, ms) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, ms);
  };
}

const sendSettings = debounced(async () => {
  const sent = [...unsent];
  await write("PATCH", "settings", Object.fromEntries(sent)).then(
    () => fill("refused"),
    (error) => fill("refused", `The change was not confirmed. ${error.message}`),
  );
  for (const [name, value] of sent) if (unsent.get(name) === value) unsent.delete(name);
  poll();
}, 120);

function change(settings) {
  changes++;
  for (const [name, value] of Object.entries(settings)) unsent.set(name, value);
  sendSettings();
}

// Events

const askSoon = debounced(ask, 150);
let lookedLikeMail = false;
$("message").oninput = () => {
  const text = $("text").value.trimStart();
  const looksLikeMail = MAIL_HEADER.test(text.match(MAIL)?.[0] ?? "");
  if (looksLikeMail !== lookedLikeMail) $("is-mail").checked = lookedLikeMail = looksLikeMail;
  fill("taught");
  showTeaching();
  askSoon();
};
$("forget").onclick = () => {
  $("labels").firstElementChild.focus();
  teach("forget");
};
$("other").onsubmit = (event) => {
  event.preventDefault();
  teach($("other-class").value.trim());
};
$("reset").onclick = () => {
  const names = Object.keys(SLIDERS).filter((name) => name in status.settings);
  change(Object.fromEntries(names.map((name) => [name, null])));
};
$("login").onsubmit = (event) => {
  event.preventDefault();
  token = $("token").value.trim();
  sessionStorage.setItem("token", token);
  $("login").reset();
  $("login").hidden = true;
  poll();
};
setInterval(poll, POLL_MS);
poll();
