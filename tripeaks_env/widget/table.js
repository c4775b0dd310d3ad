function element(tag, parent, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function render({ model, el }) {
  const root = element("div", el, { className: "tripeaks" });
  const table = element("div", root, { className: "tripeaks-table" });
  const image = element("img", table, { alt: "The board", draggable: false });
  const targets = element("div", table);
  const controls = element("div", root, { className: "tripeaks-controls" });
  const send = (command) => () => model.send({ command });
  const isReplay = model.get("_last_move") !== undefined;

  let slider;
  const rewinders = [];
  if (isReplay) {
    slider = element("input", controls, { type: "range", min: 0, ariaLabel: "Move" });
    slider.oninput = () => {
      model.set("move", slider.valueAsNumber);
      model.save_changes();
    };
  } else {
    rewinders.push(element("button", controls, { textContent: "Undo", onclick: send("undo") }));
    rewinders.push(element("button", controls, { textContent: "Restart", onclick: send("restart") }));
  }
  const advice = element("label", controls);
  const showAdvice = element("input", advice, { type: "checkbox", checked: true, onchange: draw });
  advice.append(" Agent's preferences");
  const status = element("span", controls, { className: "tripeaks-status", role: "status" });

  function draw() {
    const view = model.get("_view");
    root.style.maxWidth = `${view.width}px`;
    root.dataset.moves = view.moves;
    image.src = view.image;
    status.textContent = view.status;
    advice.hidden = !view.advice;
    rewinders.forEach((button) => (button.disabled = view.moves === 0));
    if (slider) Object.assign(slider, { max: model.get("_last_move"), value: model.get("move") });
    targets.replaceChildren();
    for (const { action, label, box, liking, best } of view.targets) {
      const button = element("button", targets, {
        className: "tripeaks-target",
        title: label,
        ariaLabel: label,
        disabled: isReplay,
        onclick: send(action),
      });
      const [left, top, width, height] = box.map((share) => `${100 * share}%`);
      Object.assign(button.style, { left, top, width, height });
      button.dataset.action = action;
      if (liking !== null && showAdvice.checked) {
        element("span", button, {
          className: best ? "tripeaks-best" : "",
          textContent: `${best ? "★ " : ""}${Math.round(100 * liking)}%`,
        });
      }
    }
  }

  model.on("change:_view", draw);
  draw();
  return () => model.off("change:_view", draw);
}

export default { render };
