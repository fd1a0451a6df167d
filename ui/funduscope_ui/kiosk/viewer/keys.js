// The keyboard. Grading keys press the controls of sign_off.py, so its rules hold for them too.
const FORM = ".st-key-sign-off";
const SEEN_MS = 700; // a visit cannot be signed by key sooner, as by a second tap meant for the last
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const TYPED_IN = "input:not([type=checkbox], [type=radio]), textarea, select, [contenteditable=true]";
const HAS_OWN_KEYS = "[role=dialog], [role=listbox], [role=spinbutton], [role=combobox]";

const control = (key, inner) => document.querySelector(`${FORM} [class*="st-key-${key}-"] ${inner}`);

class Keys {
  #question = 0;
  #stop = new AbortController();
  // A rule, not a class, since Streamlit may draw the form again at any time.
  cursor = element("style");

  constructor(viewer) {
    this.viewer = viewer;
    const options = { capture: true, signal: this.#stop.signal };
    addEventListener("keydown", (event) => this.#pressed(event), options);
    addEventListener("pointerdown", (event) => this.#pointed(event.target), options);
    addEventListener("focusin", (event) => this.#pointed(event.target), options);
  }

  close() {
    this.#stop.abort();
  }

  #row(eye = this.viewer.eye, question = this.#question) {
    return `${FORM} [class*="st-key-answer-${eye}-${this.viewer.scene.conditions[question]}-"]`;
  }

  mark(question = this.#question) {
    this.#question = Math.max(0, Math.min(question, this.viewer.scene.conditions.length - 1));
    this.cursor.textContent = `@media (hover: hover) { ${this.#row()} { box-shadow: var(--cursor) } }`;
  }

  #pointed(target) {
    for (const eye of EYES) {
      const question = this.viewer.scene.conditions.findIndex((_, n) => target.closest?.(this.#row(eye, n)));
      if (question < 0) continue;
      this.viewer.activate(eye);
      this.mark(question);
    }
  }

  #pressed(event) {
    if (!this.viewer.root.offsetParent || event.altKey || event.isComposing) return;
    const action = this.#action(event);
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  }

  #action({ key, code, target, shiftKey, ctrlKey, metaKey, repeat }) {
    const { viewer } = this;
    const grading = Boolean(document.querySelector(FORM));
    const inForm = target.closest?.(FORM);
    const elsewhere = !inForm && target.closest?.(`${TYPED_IN}, ${HAS_OWN_KEYS}`);
    if (elsewhere) return null;
    if (ctrlKey || metaKey) return key === "Enter" && grading ? () => repeat || this.#sign() : null;
    if (target.closest?.(TYPED_IN)) return ["Escape", "Enter"].includes(key) ? () => target.blur() : null;
    if (key in ARROWS) {
      const [right, down] = ARROWS[key];
      if (shiftKey) return () => viewer.pan(right / 4, down / 4);
      if (!inForm && target.closest?.("[role=radiogroup]")) return null;
      if (right) return () => viewer.activate(EYES[(right + 1) / 2]);
      return grading ? () => this.#move(down) : null;
    }
    const letter = key.toUpperCase();
    const tool = viewer.toolFor(letter === "=" ? "+" : letter);
    if (tool) return () => (repeat && !"+=-".includes(key)) || tool();
    if (!grading) return null;
    // On a French keyboard, the row of digits gives other signs unless Shift is held.
    const digit = /^\d$/.test(key) ? key : /^Digit(\d)$/.exec(code)?.[1];
    if (digit) return () => this.#answers().slice(0, -1)[digit]?.click();
    const press = {
      X: () => this.#answers().at(-1)?.click(),
      A: () => control("anyway", "input")?.click(),
      U: () => control("urgent", "input")?.click(),
      N: () => control("note", "input")?.focus(),
      S: () => document.querySelector('[class*="st-key-skip-"] button')?.click(),
    }[letter];
    return press && (() => repeat || press());
  }

  #answers() {
    return [...document.querySelectorAll(`${this.#row()} button`)];
  }

  #move(down) {
    this.mark(this.#question + down);
    document.querySelector(this.#row())?.scrollIntoView({ block: "nearest" });
  }

  #sign() {
    const { shownAt, panes } = this.viewer;
    const nothingToSee = panes.every((pane) => !pane.photo || pane.status.textContent);
    if (Date.now() - (shownAt ?? (nothingToSee ? this.viewer.openedAt : Infinity)) < SEEN_MS) return;
    const button = control("onward", "button") ?? control("sign", "button:not([data-testid=stPopoverButton])");
    document.activeElement?.blur(); // which sends what was being typed
    button?.click();
  }
}
