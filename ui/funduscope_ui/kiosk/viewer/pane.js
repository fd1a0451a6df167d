// One eye's photographs in OpenSeadragon, with their labels and outlines.
// The unit is the radius of this visit's field, and (0, 0) is its centre.
const SVG = "http://www.w3.org/2000/svg";
const IN_PLACE = [1, 0, 0, 0]; // an alignment: z becomes (a + ib) z + (x + iy)
const NARROWEST = 0.06; // the view's width at the deepest zoom: about 100 pixels of a large file
const WIDEST = 6;
const JUMPS = { disc: ["disc", 2.6], macula: ["fovea", 4] }; // what to centre, and disc radii around it
const RING = 1.8; // disc radii
const INKS = ["#00e5ff", "#ffffff", "#ff7ae0", "#b9a2ff"]; // by condition; no retina has them

function element(tag, kind, ...children) {
  const made = document.createElement(tag);
  if (kind) made.className = kind;
  made.append(...children); // a string becomes text, never markup
  return made;
}

function shape(tag, attributes = {}) {
  const made = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

const filled = (text, values) => text.replace(/\{(\w+)\}/g, (_, name) => values[name]);

class Pane {
  photo = null;
  aim = "whole"; // the jump that the view still shows, or null once it has been moved by hand
  #full = null; // the width of one of the original's pixels, once they are here
  #asked = null;
  #turn = 0; // a picture that arrives for an earlier turn is dropped
  #addresses = [];

  constructor(owner) {
    this.owner = owner;
    this.glass = element("div", "glass");
    this.drawing = shape("g");
    const overlay = shape("svg", { class: "outlines" });
    overlay.append(this.drawing);
    for (const name of ["heading", "who", "picker", "legend", "scale", "remarks", "status"]) {
      this[name] = element("div", name);
    }
    this.status.role = "status";
    const top = element("div", "top", this.heading, this.who);
    const corner = element("div", "corner", this.legend, this.scale);
    const foot = element("div", "foot", this.picker, corner);
    this.frame = element("div", "frame", this.glass, overlay, top, foot, this.status);
    this.root = element("figure", "pane", this.frame, this.remarks);
  }

  // OpenSeadragon measures its element, so this waits until the pane is on the page.
  start() {
    const gestures = { clickToZoom: false, dblClickToZoom: true };
    this.osd = OpenSeadragon({
      element: this.glass,
      drawer: "canvas",
      showNavigationControl: false,
      keyboardNavEnabled: false,
      tabIndex: -1,
      preserveViewport: true,
      animationTime: 0.5,
      zoomPerScroll: 1.3,
      minZoomLevel: 1 / WIDEST,
      maxZoomLevel: 1 / NARROWEST,
      visibilityRatio: 0.4,
      gestureSettingsMouse: gestures,
      gestureSettingsTouch: gestures,
      gestureSettingsPen: gestures,
    });
    this.view = this.osd.viewport;
    this.jump("whole", true);
    for (const gesture of ["drag", "scroll", "pinch", "double-click"]) {
      this.osd.addHandler(`canvas-${gesture}`, () => this.owner.handled(this));
    }
    this.osd.addHandler("canvas-press", () => this.owner.activate(this.eye));
    this.osd.addHandler("after-resize", () => setTimeout(() => this.owner.resized(this)));
    this.osd.addHandler("viewport-change", () => {
      this.#redraw();
      this.owner.moved(this);
    });
  }

  // Or else it says why there is nothing to see.
  get isShown() {
    const said = this.status.textContent;
    return Boolean(this.root.dataset.picture || (said && said !== this.owner.scene.words.loading));
  }

  stop() {
    this.#clear();
    this.osd?.destroy();
    this.osd = null;
  }

  // `content` has an eye's `photos` and the `number` to show, or else a `message`.
  show(eye, content) {
    const [photo, { words, patient }] = [content.photos?.[content.number] ?? null, this.owner.scene];
    const [id, name] = patient;
    this.eye = this.root.dataset.eye = eye;
    this.root.classList.toggle("then", Boolean(content.then));
    this.heading.replaceChildren(...content.heading.map((line) => element("div", "", line)));
    this.who.replaceChildren(element("bdi", "", id), element("bdi", "", name));
    this.root.ariaLabel = content.heading.join(", ");
    const refusal = photo?.refused ? [`${words.refused}.`] : [];
    this.remarks.textContent = [...(content.remarks ?? []), ...refusal, ...(photo?.advice ?? [])].join(" ");
    this.picker.replaceChildren(...(content.photos?.length > 1 ? this.#choices(content) : []));
    const same = photo?.id === this.photo?.id && String(photo?.alignment) === String(this.photo?.alignment);
    this.photo = photo;
    if (!same) this.#open();
    else this.refresh();
    if (!photo) this.status.textContent = content.message;
  }

  #choices({ photos, number: chosen, choose }) {
    const buttons = photos.map((photo, number) => {
      const button = element("button", photo.refused ? "refused" : "", String(number + 1));
      button.title = button.ariaLabel = filled(this.owner.scene.words.photo, { ...photo, number: number + 1 });
      button.ariaPressed = number === chosen;
      button.onclick = () => choose(number);
      return button;
    });
    return [...buttons, element("kbd", "", "P")];
  }

  #clear() {
    this.#turn += 1;
    this.osd?.world.removeAll();
    this.#addresses.splice(0).forEach(URL.revokeObjectURL);
    this.#full = this.#asked = this.bounds = null;
    this.status.textContent = this.scale.textContent = "";
    delete this.root.dataset.picture;
  }

  #open() {
    this.#clear();
    if (this.photo?.preview && !this.photo.uncropped) this.#lay(this.photo.preview, "preview");
    this.refresh();
  }

  // After any change of the tools.
  refresh() {
    this.#outline();
    this.#sharpen();
  }

  // The original is fetched only once the preview would not do. A refused one's crop may be wrong.
  async #sharpen() {
    const { photo, owner } = this;
    if (!photo || !this.osd) return;
    const kind = owner.tools.enhanced ? "enhanced" : "plain";
    const previewPixel = photo.preview && (2 * this.#magnified()) / photo.preview.levels[0].width;
    const coarse = previewPixel * this.#pixelsPerRadius(false) > 1.15;
    const needed = coarse || kind === "enhanced" || !photo.preview || photo.refused || this.#asked;
    if (!needed || this.#asked === kind) return;
    const turn = this.#turn;
    this.#asked = kind;
    this.status.textContent = owner.scene.words.loading;
    const picture = await owner.courier.ask(`${photo.id}/${kind}`);
    if (turn !== this.#turn || this.#asked !== kind) return;
    if (picture.error) this.status.textContent = picture.error;
    else this.#lay(picture, kind);
  }

  #lay(picture, kind) {
    const levels = picture.levels.map(({ width, height, jpeg }) => {
      const text = atob(jpeg);
      const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
      const url = URL.createObjectURL(new Blob([bytes], { type: "image/jpeg" }));
      this.#addresses.push(url);
      return { url, width, height };
    });
    const [turn, largest, [a, b]] = [this.#turn, levels.at(-1), this.#alignment()];
    const tall = largest.height / largest.width;
    const width = picture.width * this.#magnified();
    const centre = this.#placed(picture.left + picture.width / 2, picture.top + (picture.width * tall) / 2);
    const bounds = new OpenSeadragon.Rect(centre.x - width / 2, centre.y - (width * tall) / 2, width, width * tall);
    const current = () => turn === this.#turn && (kind === "preview" ? !this.#full : kind === this.#asked);
    const arrived = (item) => {
      if (!current()) return;
      // What lay beneath stays until now, so that the pane never blinks.
      while (this.osd.world.getItemAt(0) !== item) this.osd.world.removeItem(this.osd.world.getItemAt(0));
      this.root.dataset.picture = kind;
      if (kind !== "preview") [this.#full, this.status.textContent] = [width / largest.width, ""];
      this.#redraw();
      this.owner.shownAt ??= Date.now();
    };
    this.osd.addTiledImage({
      tileSource: { type: "legacy-image-pyramid", levels },
      x: bounds.x,
      y: bounds.y,
      width,
      degrees: (Math.atan2(b, a) * 180) / Math.PI,
      preload: true,
      success: ({ item }) => {
        if (!current()) return this.osd?.world.removeItem(item);
        const first = !this.bounds;
        this.bounds = bounds;
        if (first) this.owner.resized(this); // so that it shows its own disc, say
        item.whenFullyLoaded(() => arrived(item));
      },
    });
  }

  #alignment() {
    return this.photo?.alignment ?? IN_PLACE;
  }

  #magnified() {
    return Math.hypot(...this.#alignment().slice(0, 2));
  }

  #placed(x, y) {
    const [a, b, right, down] = this.#alignment();
    return new OpenSeadragon.Point(a * x - b * y + right, b * x + a * y + down);
  }

  // Of the screen's own. `current` is false for where the view is heading.
  #pixelsPerRadius(current) {
    return this.view.getZoom(current) * this.view.getContainerSize().x * devicePixelRatio;
  }

  async #landmarks() {
    const { photo } = this;
    return photo.landmarks ?? this.owner.courier.ask(`${photo.id}/landmarks`);
  }

  async #outline() {
    const { photo, owner } = this;
    const evidence = owner.tools.evidence ? (photo?.evidence ?? []) : [];
    const ink = (each) => each.ink ?? INKS[owner.scene.conditions.indexOf(each.condition) % INKS.length] ?? INKS[0];
    const trace = (each, d) => shape("path", { d, stroke: ink(each), "data-condition": each.condition });
    const entries = evidence.map((each) => {
      const entry = element("div", "", each.label);
      entry.style.setProperty("--ink", ink(each));
      return entry;
    });
    this.legend.replaceChildren(...entries);
    const lines = evidence.filter((each) => each.lines);
    this.drawing.replaceChildren(...lines.map((each) => trace(each, each.lines.map((l) => `M${l.join("L")}Z`).join(""))));
    this.#redraw();
    const rings = evidence.filter((each) => !each.lines);
    if (!rings.length) return;
    const { disc, disc_radius } = await this.#landmarks();
    if (!disc || !entries[0].isConnected) return;
    const r = RING * disc_radius;
    const circle = `M${disc[0] - r},${disc[1]}a${r},${r} 0 0 0 ${2 * r},0a${r},${r} 0 0 0 ${-2 * r},0`;
    this.drawing.append(...rings.map((each) => trace(each, circle)));
  }

  #redraw() {
    if (!this.osd) return;
    const [origin, across] = [this.#placed(0, 0), this.#placed(1, 0)].map((p) => this.view.pixelFromPoint(p, true));
    const { x: a, y: b } = across.minus(origin);
    this.drawing.setAttribute("transform", `matrix(${a} ${b} ${-b} ${a} ${origin.x} ${origin.y})`);
    const percent = this.#full ? `${Math.round(100 * this.#full * this.#pixelsPerRadius(true))}%` : "";
    if (this.scale.textContent !== percent) this.scale.textContent = percent;
    if (!this.#asked) this.#sharpen();
  }

  // To "whole", "disc" or "macula".
  async jump(aim, atOnce = false) {
    if (!this.osd) return;
    let target = (this.photo?.uncropped && this.bounds) || new OpenSeadragon.Rect(-1, -1, 2, 2);
    if (aim in JUMPS && this.photo) {
      const [[name, radii], turn] = [JUMPS[aim], this.#turn];
      const landmarks = await this.#landmarks();
      if (turn !== this.#turn) return;
      if (!landmarks[name]) return this.#say(landmarks.error ?? this.owner.scene.words.notFound);
      const [centre, half] = [this.#placed(...landmarks[name]), radii * landmarks.disc_radius * this.#magnified()];
      target = new OpenSeadragon.Rect(centre.x - half, centre.y - half, 2 * half, 2 * half);
    }
    this.aim = aim;
    this.view.fitBounds(target, atOnce);
  }

  #say(text) {
    this.status.textContent = text;
    setTimeout(() => this.status.textContent === text && (this.status.textContent = ""), 3000);
  }

  zoom(factor) {
    this.view.zoomBy(factor);
    this.view.applyConstraints();
  }

  // By shares of the view's width.
  pan(right, down) {
    this.view.panBy(new OpenSeadragon.Point(right, down).divide(this.view.getZoom()));
    this.view.applyConstraints();
  }

  follow(leader) {
    this.aim = leader.aim;
    this.view.zoomTo(leader.view.getZoom(true), null, true);
    this.view.panTo(leader.view.getCenter(true), true);
  }
}
