// The tools, and which photograph each of the two panes shows. scene.py describes the `scene`.
const LIBRARY = "app/static/openseadragon-6.1.1/openseadragon.min.js";
const EYES = ["right", "left"]; // as clinicians lay them out
const ZOOM_STEP = 1.6;
const MOVE_MS = 3000; // for which a place that is off the page is kept, in case it only moves

class Viewer {
  tools = { redFree: false, enhanced: false, evidence: true, comparing: false, single: false };
  courier = new Courier();
  openedAt = Date.now();
  shownAt = null; // when a photograph first showed
  #numbers = {}; // the photograph chosen, by eye, and by photograph for last time's
  #earlier = {}; // last time's photographs, by the photograph that they are aligned on
  #leader = null; // of two linked panes, the one being moved
  #buttons = {};
  #byKey = {};
  #signing = element("style");

  constructor(scene) {
    this.scene = scene;
    this.eye = EYES.find((eye) => scene.eyes[eye].photos.length) ?? EYES[0];
    this.panes = [new Pane(this), new Pane(this)];
    this.keys = new Keys(this);
    this.frames = element("div", "panes", ...this.panes.map((pane) => pane.root));
    this.root = element("div", "viewer", this.#toolbar(), this.frames, redFreeFilter(), this.keys.cursor, this.#signing);
    this.#byKey.O = () => this.#set({ single: !this.tools.single, comparing: false });
    this.#byKey.P = () => this.#nextPhotograph();
  }

  #toolbar() {
    const button = (name, key, action, sign) => {
      const words = this.scene.words[name];
      const made = element("button", "", sign ?? words, ...(key && !sign ? [element("kbd", "", key)] : []));
      Object.assign(made, { ariaLabel: words, ariaKeyShortcuts: key, onclick: action });
      this.#byKey[key] = () => made.click();
      return (this.#buttons[name] = made);
    };
    const only = (eye) => button(eye, "", () => this.#set({ single: true }, eye), this.scene.words.short[eye]);
    const both = button("both", "O", () => this.#set({ single: false, comparing: false }));
    const jump = (aim, key) => button(aim, key, () => this.#steered().forEach((pane) => pane.jump(aim)));
    const toggle = (name, key) => button(name, key, () => this.#set({ [name]: !this.tools[name] }));
    const groups = [
      [only("right"), both, only("left")],
      [jump("whole", "W"), jump("disc", "D"), jump("macula", "M")],
      [button("farther", "-", () => this.#zoom(1 / ZOOM_STEP), "−"), button("closer", "+", () => this.#zoom(ZOOM_STEP), "+")],
      [toggle("redFree", "R"), toggle("enhanced", "C"), toggle("evidence", "E")],
      [button("comparing", "L", () => this.#compare())],
    ];
    this.#buttons.evidence.title = this.scene.words.evidenceNote;
    return element("div", "tools", ...groups.map((group) => element("div", "", ...group)));
  }

  start() {
    this.panes.forEach((pane) => pane.start());
    this.started = true;
    this.draw();
  }

  stop() {
    this.keys.close();
    this.courier.close();
    this.panes.forEach((pane) => pane.stop());
    this.started = false;
    this.root.remove();
  }

  // The buttons that sign are dead, but for this rule. It is on the page only as long as the viewer is.
  allowSigning() {
    const buttons = ["sign", "onward"].map((name) => `.st-key-${name}-${this.scene.form} button`);
    const shown = this.panes.every((pane) => pane.root.hidden || pane.isShown);
    const rule = shown ? `${buttons} { pointer-events: auto !important; opacity: 1 !important }` : "";
    if (this.#signing.textContent !== rule) this.#signing.textContent = rule;
  }

  toolFor(key) {
    return this.started && this.#byKey[key];
  }

  #set(tools, eye = this.eye) {
    if (eye !== this.eye) this.keys.mark(0);
    Object.assign(this.tools, tools);
    this.eye = eye;
    this.draw();
  }

  activate(eye) {
    if (eye !== this.eye) this.#set({}, eye);
  }

  #compare() {
    const eye = [this.eye, ...EYES].find((each) => this.scene.eyes[each].lastTime);
    this.#set({ comparing: !this.tools.comparing }, this.tools.comparing ? this.eye : eye);
  }

  #number(eye) {
    return this.#numbers[eye] ?? this.scene.eyes[eye].first;
  }

  #choose(which, number, eye) {
    this.#numbers[which] = number;
    this.#set({}, eye);
  }

  #nextPhotograph() {
    const count = this.scene.eyes[this.eye].photos.length;
    if (count) this.#choose(this.eye, (this.#number(this.eye) + 1) % count, this.eye);
  }

  // Each eye keeps its own pane, and so its zoom. Last time borrows the other eye's.
  #own(eye = this.eye) {
    return this.panes[EYES.indexOf(eye)];
  }

  #other(pane) {
    return this.panes[1 - this.panes.indexOf(pane)];
  }

  draw() {
    if (!this.started) return;
    const { tools, scene } = this;
    const [own, other] = [this.#own(), this.#other(this.#own())];
    const wasLinked = this.#leader;
    const before = this.panes.map((pane) => pane.eye);
    this.root.classList.toggle("red-free", tools.redFree);
    other.root.hidden = tools.single && !tools.comparing;
    for (const pane of this.panes) pane.root.classList.toggle("active", pane === own);
    for (const eye of tools.comparing ? [this.eye] : EYES) this.#own(eye).show(eye, this.#now(eye));
    if (tools.comparing) other.show(this.eye, this.#then(this.eye));
    this.#leader = tools.comparing ? own : null;
    if (tools.comparing && before[0] === before[1] && before[0] !== this.eye) own.jump("whole", true);
    if (tools.comparing) other.follow(own);
    else if (wasLinked) this.panes.find((pane, n) => pane.eye !== before[n])?.jump("whole", true);

    const alone = tools.single || tools.comparing;
    const pressed = { ...tools, both: !alone, right: false, left: false, [this.eye]: alone };
    for (const [name, button] of Object.entries(this.#buttons)) button.ariaPressed = pressed[name] ?? null;
    this.#buttons.comparing.disabled = !EYES.some((eye) => scene.eyes[eye].lastTime);
    this.keys.mark();
  }

  #now(eye) {
    const { label, photos, missing, changes } = this.scene.eyes[eye];
    const { comparing } = this.tools;
    return {
      heading: [label, ...(comparing ? [filled(this.scene.words.now, this.scene)] : [])],
      photos,
      number: this.#number(eye),
      choose: (number) => this.#choose(eye, number, eye),
      message: missing,
      remarks: changes,
    };
  }

  #then(eye) {
    const [{ label, photos, lastTime }, { words }] = [this.scene.eyes[eye], this.scene];
    if (!lastTime) return { then: true, heading: [label], message: words.noEarlier };
    const pane = { then: true, heading: [label, filled(words.then, { day: lastTime })] };
    const { id } = photos[this.#number(eye)];
    const earlier = this.#earlier[id];
    if (!earlier) {
      this.courier.ask(`${id}/last-time`).then((answer) => {
        this.#earlier[id] = answer;
        this.draw();
      });
    }
    if (!earlier?.photos) return { ...pane, message: earlier?.error ?? words.loading };
    const number = this.#numbers[id] ?? earlier.first;
    return {
      ...pane,
      photos: earlier.photos,
      number,
      choose: (chosen) => this.#choose(id, chosen, eye),
      remarks: [earlier.photos[number].doubt].filter(Boolean),
    };
  }

  // The panes that a jump moves.
  #steered() {
    if (this.#leader) this.#leader = this.#own();
    return this.#leader ? [this.#leader] : this.panes;
  }

  #zoom(factor) {
    this.handled(this.#own());
    this.#own().zoom(factor);
  }

  pan(right, down) {
    this.handled(this.#own());
    this.#own().pan(right, down);
  }

  // What the panes report.

  handled(pane) {
    pane.aim = null;
    if (this.#leader && this.#leader !== pane) {
      this.#leader.follow(pane); // which ends any glide of its own
      this.#leader = pane;
    }
    this.activate(pane.eye);
  }

  moved(pane) {
    if (pane === this.#leader) this.#other(pane).follow(pane);
  }

  resized(pane) {
    if (!this.started) return;
    if (this.#leader && pane !== this.#leader) pane.follow(this.#leader);
    else if (pane.aim) pane.jump(pane.aim, true);
  }
}

// The green channel alone, in which blood is darkest.
function redFreeFilter() {
  const holder = shape("svg", { class: "filters" });
  const filter = holder.appendChild(shape("filter", { id: "red-free", "color-interpolation-filters": "sRGB" }));
  filter.append(shape("feColorMatrix", { values: `${"0 1 0 0 0 ".repeat(3)}0 0 0 1 0` }));
  return holder;
}

let library = null;
function loadLibrary() {
  return (library ??= new Promise((onload, reject) => {
    const onerror = () => reject((library = null));
    document.head.append(Object.assign(document.createElement("script"), { src: LIBRARY, onload, onerror }));
  }));
}

// Streamlit calls this again with each new `data`, in no sure order, and for places that it has taken
// off the page or has yet to put on it. The viewer goes to the latest one that is there, and keeps its zoom.
const hosts = new Map();
let viewer = null;
let shownIn = null;
function place() {
  for (const [element, host] of hosts) {
    if (element.isConnected) host.seenAt = Date.now();
    else if (Date.now() - host.seenAt > MOVE_MS) hosts.delete(element);
  }
  const [element, host] = [...hosts].findLast(([each]) => each.isConnected) ?? [];
  if (!hosts.size) {
    viewer?.stop(); // no picture stays in memory behind a lock
    viewer = shownIn = null;
  }
  if (!host || !window.OpenSeadragon) return;
  if (host === shownIn && viewer.root.parentNode === element) return viewer.allowSigning();
  const { delivered, ...scene } = host.data;
  if (viewer?.scene.id !== scene.id) {
    viewer?.stop();
    viewer = new Viewer(scene);
  }
  shownIn = host;
  if (viewer.root.parentNode !== element) element.append(viewer.root);
  viewer.scene = scene;
  viewer.courier.receive(delivered, (names) => host.setStateValue("wanted", names));
  if (viewer.started) viewer.draw();
  else viewer.start();
}
setInterval(place, 100);

export default ({ data, parentElement, setStateValue }) => {
  hosts.delete(parentElement);
  hosts.set(parentElement, { data, setStateValue, seenAt: Date.now() });
  loadLibrary().then(place);
};
