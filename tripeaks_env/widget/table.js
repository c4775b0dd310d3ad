const SYMBOLS = { mistake: "✖", lucky: "▲", unlucky: "▼" };
const COMMAND_KEYS = { u: "undo", r: "restart" };
const NOTATION = "A card is its rank (T is ten) and its suit, with its position in brackets.";
const POINTS = "A point is one percentage point of the chance of winning.";
const NO_ANSWER =
  "No answer from Python. Wait if another cell is running or the agent is thinking. " +
  "Otherwise this board is not connected: run the cell again to use it.";
const PATIENCE_MS = 1500;

function element(tag, parent, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

const percent = (share) => `${100 * share}%`;

/** The move numbers to write under the chart: every one in a short game, and fewer in a long one. */
function ticks(moves) {
  const step = [1, 2, 5].find((step) => moves / step <= 10) ?? 10;
  const numbers = Array.from({ length: moves }, (_, index) => index + 1);
  return numbers.filter((number) => number % step === 0 || (number === 1 && step > 2));
}

/** The mark that was clicked, if any. Where marks of one kind overlap, it is the nearest of them. */
function markAt(chart, { target, clientX, clientY }) {
  if (target.dataset.move === undefined) return undefined;
  const distance = (mark) => {
    const { left, top, width, height } = mark.getBoundingClientRect();
    return Math.hypot(left + width / 2 - clientX, top + height / 2 - clientY);
  };
  const alike = [...chart.getElementsByClassName(target.className)];
  return alike.sort((one, other) => distance(one) - distance(other))[0];
}

/** The review's chart and verdict. Returns a function that puts its cursor at a position. */
function drawChart(parent, { curve, verdict }, marks, moves, goTo) {
  const box = element("div", parent, { className: "tripeaks-review" });
  element("b", box, { textContent: "Chance of winning, as known at the time" });
  const chart = element("div", box, { className: "tripeaks-chart", role: "img" });
  chart.ariaLabel = "The chance of winning along the game";
  // Each position has a column, centred on the number of the move that is made in it. The curve has
  // the best that could be had there at the column's left edge, and the move's rating in its middle.
  const across = (x) => (x - 0.5) / (moves + 1);
  const points = curve.map(([x, chance]) => `${across(x)},${1 - chance}`).join(" ");
  chart.innerHTML = `<svg viewBox="0 0 1 1" preserveAspectRatio="none">
    <path d="M0 0H1M0 .5H1M0 1H1M0 0V1"/><polyline points="${points}"/></svg>`;
  for (const chance of [0, 0.5, 1]) {
    const label = element("small", chart, { className: "tripeaks-y", textContent: percent(chance) });
    label.style.top = percent(1 - chance);
  }
  for (const number of ticks(moves)) {
    const label = element("small", chart, { className: "tripeaks-x", textContent: number });
    label.style.left = percent(across(number));
  }
  element("div", box, { className: "tripeaks-axis", textContent: "move" });
  const cursor = element("div", chart, { className: "tripeaks-cursor" });
  const heights = new Map(curve);
  for (const { kind, text, move } of marks) {
    const mark = element("span", chart, { className: `tripeaks-${kind}`, textContent: SYMBOLS[kind] });
    const x = move + (kind === "mistake" ? 1 : 0.5);
    mark.title = text;
    mark.dataset.move = move;
    mark.style.left = percent(across(x));
    mark.style.top = percent(1 - (heights.get(x) ?? heights.get(move)));
  }
  chart.onclick = (click) => {
    const { left, width } = chart.getBoundingClientRect();
    const column = Math.floor(((click.clientX - left) / width) * (moves + 1));
    goTo(Number(markAt(chart, click)?.dataset.move ?? column));
  };
  const key = element("p", box, { textContent: "Click a mark to see its position:" });
  for (const [kind, symbol] of Object.entries(SYMBOLS)) {
    const name = kind === "mistake" ? kind : `${kind}\u00a0card`;
    element("span", key, { className: `tripeaks-${kind}`, textContent: ` ${symbol}\u00a0${name}` });
  }
  for (const textContent of verdict.split("\n")) element("p", box, { textContent });
  return (move) => (cursor.style.left = percent(across(move + 1)));
}

/** Lay an element over the card whose corner is at (x, y) in the picture. */
function place(node, [x, y], [width, height, cardWidth, cardHeight]) {
  Object.assign(node.style, {
    left: percent(x / width),
    top: percent(y / height),
    width: percent(cardWidth / width),
    height: percent(cardHeight / height),
  });
}

function drawTarget(parent, { action, label, liking, best }, withAdvice, mistake) {
  const button = element("button", parent, { className: "tripeaks-target", title: label });
  button.dataset.action = action;
  button.ariaLabel = label;
  if (liking !== null && withAdvice) {
    const rating = `${Math.round(100 * liking)}%`;
    element("span", button, { className: best ? "tripeaks-best" : "", textContent: rating });
    button.ariaLabel = `${label}, rated ${rating}${best ? ", the best" : ""}`;
  }
  for (const role of ["played", "better"].filter((role) => mistake?.[role] === action)) {
    button.classList.add(`tripeaks-${role}`);
    element("em", button, { textContent: role });
    button.ariaLabel += `, ${role}`;
  }
  return button;
}

function render({ model, el }) {
  const root = element("div", el, { className: "tripeaks", tabIndex: -1 });
  element("style", root, { textContent: `.tripeaks-still-${model.get("_view").id} { display: none; }` });
  element("p", root, { className: "tripeaks-gone", role: "alert", textContent: NO_ANSWER });
  const title = element("div", root, { className: "tripeaks-title" });
  const table = element("div", root, { className: "tripeaks-table", tabIndex: -1 });
  const image = element("img", table, { alt: "The board", draggable: false });
  const names = element("div", table, { className: "tripeaks-names", ariaHidden: true });
  const targets = element("div", table);
  const controls = element("div", root, { className: "tripeaks-controls" });

  const moves = model.get("_last_move");
  const isReplay = moves !== undefined;
  const marks = model.get("_marks") ?? [];
  // A board that was restored from a saved notebook, or whose kernel is busy or gone, looks the
  // same as a live one. So Python answers every message, and a silence is shown.
  let unanswered = 0;
  let answers = model.get("_answers");
  let silence;
  function ask(command) {
    if (unanswered++ === 0) awaitAnAnswer();
    model.send({ command });
  }
  function awaitAnAnswer() {
    root.ariaBusy = true;
    silence = setTimeout(() => showConnected(false), PATIENCE_MS);
  }
  // A card that is clicked before Python has answered was chosen in a position that has gone, and a
  // double click would draw twice. Keys and the other buttons are never dropped: Python queues them.
  function clickCard(action) {
    if (unanswered === 0) ask(action);
  }
  const button = (textContent, onclick, title = "") =>
    element("button", controls, { textContent, onclick, title });
  function goTo(move) {
    model.set("move", Math.min(Math.max(move, 0), moves));
    model.save_changes();
    ask("answer");
  }
  // JupyterLab takes plain keys as commands for the cell, so it gets only those that leave or run it.
  root.onkeydown = (event) => {
    const { key, shiftKey, ctrlKey, metaKey, altKey } = event;
    if (ctrlKey || metaKey || altKey || key === "Escape" || (shiftKey && key === "Enter")) return;
    event.stopPropagation();
    const { action } = event.target.dataset;
    const pressesACard = action !== undefined && (key === "Enter" || key === " ");
    const command = pressesACard ? Number(action) : COMMAND_KEYS[key];
    if (isReplay || command === undefined) return;
    event.preventDefault();
    // A key that is held down would queue moves faster than a slow agent rates them.
    if (!(event.repeat && unanswered)) ask(command);
  };

  let slider, next, backs;
  if (isReplay) {
    backs = [button("Previous", () => goTo(model.get("move") - 1))];
    slider = element("input", controls, { type: "range", min: 0, max: moves, ariaLabel: "Move" });
    slider.oninput = () => goTo(slider.valueAsNumber);
    next = button("Next", () => goTo(model.get("move") + 1));
  } else {
    backs = [
      button("Undo", () => ask("undo"), "Key: u"),
      button("Restart", () => ask("restart"), "Key: r"),
    ];
  }
  const advice = element("label", controls);
  const showAdvice = element("input", advice, { type: "checkbox", checked: true, onchange: draw });
  advice.append(" Show the ratings");
  const status = element("div", root, { className: "tripeaks-status", role: "status" });
  const failure = element("pre", root, { className: "tripeaks-error", role: "alert" });
  const meaning = element("p", root);
  const chart = model.get("_chart");
  const moveCursor = chart?.curve && drawChart(root, chart, marks, moves, goTo);
  const note = marks.length || moveCursor ? `${NOTATION} ${POINTS}` : NOTATION;
  if (isReplay) element("p", root, { className: "tripeaks-note", textContent: note });

  function draw() {
    const view = model.get("_view");
    root.style.width = `${view.sizes[0]}px`;
    root.dataset.moves = view.moves;
    image.src = view.image;
    title.textContent = `${view.deal}: ${view.counts}`;
    status.textContent = view.status;
    const rated = view.targets.some((target) => target.liking !== null);
    advice.hidden = !(rated || view.meaning);
    meaning.hidden = !(rated && showAdvice.checked);
    meaning.textContent = `The number on a move is ${view.meaning}.`;
    failure.textContent = view.error;
    // Not `disabled`, which would drop the focus.
    backs.forEach((back) => (back.ariaDisabled = !view.can_go_back));
    if (isReplay) {
      slider.value = model.get("move");
      next.ariaDisabled = view.moves === moves;
    }
    moveCursor?.(view.moves);

    names.replaceChildren();
    for (const [x, y, textContent] of view.cards) {
      const className = /[♦♥]/.test(textContent) ? "tripeaks-red" : "";
      const name = element("div", names);
      element("b", name, { textContent, className });
      place(name, [x, y], view.sizes);
    }
    const focused = targets.querySelector(":focus")?.dataset.action;
    const mistake = marks.find((mark) => mark.kind === "mistake" && mark.move === view.moves);
    targets.replaceChildren();
    for (const target of view.targets) {
      const card = drawTarget(targets, target, showAdvice.checked, mistake);
      place(card, target.at, view.sizes);
      Object.assign(card, { disabled: isReplay, onclick: () => clickCard(target.action) });
    }
    if (focused) {
      const same = targets.querySelector(`[data-action="${focused}"]`);
      (same ?? targets.firstChild ?? table).focus({ preventScroll: true });
    }
  }

  function showConnected(connected) {
    root.classList.toggle("tripeaks-dead", !connected);
    if (isReplay && !connected) slider.value = model.get("_view").moves;
  }
  function noticeAnswers() {
    clearTimeout(silence);
    // Answers may come several at once, and some may be to another view of this board.
    unanswered = Math.max(unanswered - (model.get("_answers") - answers), 0);
    answers = model.get("_answers");
    root.ariaBusy = false;
    showConnected(true);
    if (unanswered) awaitAnAnswer();
  }
  function noticeTheEnd(_, status) {
    if (/restarting|dead|terminating/.test(status ?? "dead")) showConnected(false);
  }

  const kernel = model.widget_manager?.kernel; // only Jupyter's own front ends have it
  const signals = [kernel?.statusChanged, kernel?.disposed];
  signals.forEach((signal) => signal?.connect(noticeTheEnd));
  model.on("change:_view", draw);
  model.on("change:_answers", noticeAnswers);
  draw();
  ask("answer");
  return () => {
    signals.forEach((signal) => signal?.disconnect(noticeTheEnd));
    model.off("change:_view", draw);
    model.off("change:_answers", noticeAnswers);
  };
}

export default { render };
