const SYMBOLS = { mistake: "✖", lucky: "▲", unlucky: "▼" };
const OWN_KEYS = /^(Arrow.*|Home|End|Page.*|Enter| )$/;

function element(tag, parent, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

const percent = (share) => `${100 * share}%`;

/** The review's chart. Returns a function that puts its cursor at a move. */
function drawChart(parent, { curve, marks }, moves, goTo) {
  const box = element("div", parent, { className: "tripeaks-review" });
  const chart = element("div", box, { className: "tripeaks-chart", role: "img" });
  chart.ariaLabel = "The chance of winning along the game";
  const across = (move) => move / (moves + 1);
  const points = curve.map(([move, chance]) => `${across(move)},${1 - chance}`).join(" ");
  chart.innerHTML = `<svg viewBox="0 0 1 1" preserveAspectRatio="none">
    <path d="M0 0H1M0 .5H1M0 1H1"/><polyline points="${points}"/></svg>`;
  for (const chance of [0, 0.5, 1]) {
    const label = element("small", chart, { textContent: percent(chance) });
    label.style.top = percent(1 - chance);
  }
  const cursor = element("div", chart, { className: "tripeaks-cursor" });
  for (const { kind, at, text, move } of marks) {
    const mark = element("span", chart, { className: `tripeaks-${kind}`, textContent: SYMBOLS[kind] });
    mark.title = `Move ${move}. ${text}`;
    mark.dataset.move = move;
    Object.assign(mark.style, { left: percent(across(at[0])), top: percent(1 - at[1]) });
  }
  chart.onclick = ({ clientX, target }) => {
    const { left, width } = chart.getBoundingClientRect();
    goTo(Number(target.dataset.move ?? Math.round(((clientX - left) / width) * (moves + 1))));
  };
  const key = element("small", box, { textContent: "Chance of winning, as known at the time:" });
  for (const [kind, symbol] of Object.entries(SYMBOLS)) {
    element("span", key, { className: `tripeaks-${kind}`, textContent: ` ${symbol}\u00a0${kind}` });
  }
  return (move) => (cursor.style.left = percent(across(move)));
}

function drawTarget(parent, { action, label, box, liking, best }, withAdvice) {
  const button = element("button", parent, { className: "tripeaks-target", title: label });
  const [left, top, width, height] = box.map(percent);
  Object.assign(button.style, { left, top, width, height });
  button.dataset.action = action;
  button.ariaLabel = label;
  if (liking !== null && withAdvice) {
    const rating = `${Math.round(100 * liking)}%`;
    element("span", button, { className: best ? "tripeaks-best" : "", textContent: rating });
    button.ariaLabel = `${label}, rated ${rating}${best ? ", the best" : ""}`;
  }
  return button;
}

function render({ model, el }) {
  const root = element("div", el, { className: "tripeaks" });
  element("style", root, { textContent: `.tripeaks-still-${model.get("_view").id} { display: none; }` });
  element("p", root, {
    className: "tripeaks-gone",
    role: "alert",
    textContent: "The kernel has stopped or restarted. Run the cell again to use this board.",
  });
  const table = element("div", root, { className: "tripeaks-table", tabIndex: -1 });
  const image = element("img", table, { alt: "The board", draggable: false });
  const targets = element("div", table);
  const controls = element("div", root, { className: "tripeaks-controls" });
  // JupyterLab would take these keys to move about the notebook. Shift+Enter stays its own.
  root.onkeydown = (event) => {
    const plain = !(event.shiftKey || event.ctrlKey || event.metaKey || event.altKey);
    if (plain && OWN_KEYS.test(event.key)) event.stopPropagation();
  };

  const moves = model.get("_last_move");
  const isReplay = moves !== undefined;
  const send = (command) => () => model.send({ command });
  const button = (textContent, onclick) => element("button", controls, { textContent, onclick });
  function goTo(move) {
    model.set("move", Math.min(Math.max(move, 0), moves));
    model.save_changes();
  }

  let slider, next, backs;
  if (isReplay) {
    backs = [button("Previous", () => goTo(model.get("move") - 1))];
    slider = element("input", controls, { type: "range", min: 0, max: moves, ariaLabel: "Move" });
    slider.oninput = () => goTo(slider.valueAsNumber);
    next = button("Next", () => goTo(model.get("move") + 1));
  } else {
    backs = [button("Undo", send("undo")), button("Restart", send("restart"))];
  }
  const advice = element("label", controls);
  const showAdvice = element("input", advice, { type: "checkbox", checked: true, onchange: draw });
  advice.append(" Agent's preferences");
  const status = element("div", root, { className: "tripeaks-status", role: "status" });
  const moveCursor = model.get("_chart")?.curve && drawChart(root, model.get("_chart"), moves, goTo);

  function draw() {
    const view = model.get("_view");
    root.style.maxWidth = `${view.width}px`;
    root.dataset.moves = view.moves;
    image.src = view.image;
    status.textContent = view.status;
    advice.hidden = !view.advice;
    // Not `disabled`, which would drop the focus.
    backs.forEach((back) => (back.ariaDisabled = view.moves === 0));
    if (isReplay) [slider.value, next.ariaDisabled] = [model.get("move"), view.moves === moves];
    moveCursor?.(view.moves);

    const focused = targets.querySelector(":focus")?.dataset.action;
    targets.replaceChildren();
    for (const target of view.targets) {
      const card = drawTarget(targets, target, showAdvice.checked);
      Object.assign(card, { disabled: isReplay, onclick: send(target.action) });
    }
    if (focused) {
      const same = targets.querySelector(`[data-action="${focused}"]`);
      (same ?? targets.firstChild ?? table).focus({ preventScroll: true });
    }
  }

  function noticeTheEnd(_, status) {
    if (!/restarting|dead|terminating/.test(status ?? "dead")) return;
    root.classList.add("tripeaks-dead");
    table.inert = controls.inert = true;
  }

  const kernel = model.widget_manager?.kernel; // only Jupyter's own front ends have it
  const signals = [kernel?.statusChanged, kernel?.disposed];
  signals.forEach((signal) => signal?.connect(noticeTheEnd));
  model.on("change:_view", draw);
  draw();
  return () => {
    signals.forEach((signal) => signal?.disconnect(noticeTheEnd));
    model.off("change:_view", draw);
  };
}

export default { render };
