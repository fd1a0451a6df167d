// What only the browser can know: uploads in flight, typing, the link, and the scroll position.
// browser.py tells it the server's side through hidden elements.
(() => {
  if (window.funduscope) return;
  window.funduscope = true;

  const SILENT_MS = 30000;
  const DOWN_MS = 3000;
  const find = (selector) => document.querySelector(selector);
  const said = (name) => JSON.parse(find(`[data-${name}]`)?.getAttribute(`data-${name}`) ?? "null");
  const app = (name) => find("[data-testid=stApp]")?.getAttribute(`data-test-${name}-state`);
  const panel = (id) => document.body.appendChild(Object.assign(document.createElement("div"), { id }));

  // A page that cannot reach the kiosk cannot be locked by it, so it hides itself.
  const cover = panel("cover");
  cover.role = "alert";
  let pulse = null;
  let heard = Date.now();
  let connected = Date.now();
  function watchLink() {
    const latest = said("pulse");
    if (latest && latest.count !== pulse?.count) [pulse, heard] = [latest, Date.now()];
    if (app("connection") === "CONNECTED") connected = Date.now();
    const patience = app("script") === "running" ? Math.max(SILENT_MS, pulse?.idleMs) : SILENT_MS;
    const lost = Date.now() - heard > patience || Date.now() - connected > DOWN_MS;
    const text = lost && pulse ? pulse.lost : "";
    if (cover.textContent !== text) cover.textContent = text;
  }

  // Streamlit runs one fragment for all that is sent in the same instant, and loses the rest.
  // So what the page sends by itself waits until a tap has gone.
  let taps = 0;
  function tapped(event) {
    if (event.type === "keydown" && event.key !== "Enter") return;
    taps += 1;
    setTimeout(() => (taps -= 1), 100);
  }
  for (const kind of ["pointerdown", "pointerup", "click", "keydown", "focusout"]) addEventListener(kind, tapped, true);
  window.funduscopeMaySend = () => !taps && !navigator.scheduling?.isInputPending();

  // Typing and scrolling send nothing by themselves, yet must put off the lock.
  let active = false;
  let reported = 0;
  for (const kind of ["keydown", "input", "pointerdown", "wheel"]) {
    addEventListener(kind, (event) => (active ||= event.isTrusted), true);
  }
  function reportActivity() {
    const due = Date.now() - reported > Math.min(15000, pulse?.idleMs / 4);
    if (active && due && app("script") === "notRunning" && window.funduscopeMaySend()) {
      window.funduscopeReport?.("active", true);
      [active, reported] = [false, Date.now()];
    }
  }

  // Streamlit tells the server of an upload only once it is whole, and drops it if the screen changes.
  // So the page announces it, and whatever would leave the screen waits here.
  const LEAVING = ".st-key-save, .st-key-later, .st-key-top [data-testid=stButton]";
  const waiting = panel("waiting");
  waiting.hidden = true;
  const [names, giveUp] = ["span", "button"].map((tag) => waiting.appendChild(document.createElement(tag)));
  const pending = new Map();
  const arrived = new Set();
  let visit = null;
  let wanted = null; // the button that was tapped meanwhile
  let unannounced = false;
  function expect(target, files) {
    const eye = target.closest?.("[data-testid=stFileUploader]")?.closest("[class*=st-key-eye-]");
    const side = eye?.className.match(/st-key-eye-(\w+)/)[1];
    for (const file of side ? files : []) pending.set(`${side}/${file.name}`, file.name);
    unannounced = pending.size > 0;
  }
  addEventListener("change", (event) => expect(event.target, event.target.files ?? []), true);
  addEventListener("drop", (event) => expect(event.target, event.dataTransfer.files), true);
  addEventListener("beforeunload", (event) => pending.size && event.preventDefault());
  addEventListener(
    "click",
    (event) => {
      const button = event.target.closest?.(LEAVING);
      if (pending.size && button) {
        event.stopPropagation();
        wanted = { text: button.textContent, saves: button.matches(".st-key-save") };
      }
    },
    true,
  );
  function announce() {
    if (pending.size) window.funduscopeReport?.("coming", { visit, names: [...pending.keys()], seen: [...arrived] });
    unannounced = false;
  }
  giveUp.onclick = () => {
    announce();
    pending.clear();
    wanted = null;
  };
  function watchUploads() {
    const uploads = said("uploads");
    waiting.hidden = !(uploads && pending.size);
    if (!uploads) return void (wanted = null);
    if (visit !== null && visit !== uploads.visit) giveUp.onclick();
    visit = uploads.visit;
    for (const [id, [name, kept]] of Object.entries(uploads.received)) {
      if (arrived.has(id)) continue;
      arrived.add(id);
      pending.delete(name);
      if (!kept) wanted = null;
    }
    if (unannounced && app("script") === "notRunning" && window.funduscopeMaySend()) announce();
    const text = uploads[wanted ? (wanted.saves ? "saving" : "leaving") : "waiting"].split("{names}").join([...pending.values()].join(", "));
    if (names.textContent !== text) [names.textContent, giveUp.textContent] = [text, uploads.giveUp];
    active ||= pending.size > 0 && Boolean(find("[data-testid=stFileChipIconSpinner]"));
    if (wanted && !pending.size && app("script") === "notRunning") {
      const button = [...document.querySelectorAll(LEAVING)].find((each) => each.textContent === wanted.text);
      wanted = null;
      button?.querySelector("button").click();
    }
  }

  // A busy page may not yet have sent what it meant to before the tap. Timers run in order.
  let passing = false;
  function tapInTurn(event) {
    const button = event.target.closest?.(":is([data-testid=stButton], [data-testid=stFormSubmitButton]) button");
    if (!button || passing || event.cancelBubble) return;
    event.stopPropagation();
    if (getComputedStyle(button).pointerEvents === "none") return; // by the keyboard neither
    setTimeout(() => {
      passing = true;
      button.click();
      passing = false;
    });
  }
  addEventListener("click", tapInTurn, true);

  // A new screen opens at its top, and a new refusal comes into view.
  let screen = null;
  const handled = new WeakSet();
  function firstTime(selector) {
    const fresh = [...document.querySelectorAll(selector)].filter((each) => !handled.has(each));
    fresh.forEach((each) => handled.add(each));
    return fresh[0];
  }
  function watchScreen() {
    const latest = said("screen") ?? screen;
    const scrolling = "[data-testid=stMain], .st-key-panel, .st-key-panel > :has(.summary)";
    if (latest !== screen) document.querySelectorAll(scrolling).forEach((each) => each.scrollTo(0, 0));
    screen = latest;
    firstTime(".notice.problem")?.scrollIntoView({ block: "nearest" });
  }

  let saved = null;
  window.funduscopeSave = ({ id, name, mime, base64 }) => {
    if (id === saved) return;
    saved = id;
    const text = atob(base64);
    const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
    const href = URL.createObjectURL(new Blob([bytes], { type: mime }));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 1000);
  };

  // The viewer and the panel beside it fill what is left of the window.
  function watchRoom() {
    for (const [name, selector] of [["viewer", ".viewer"], ["panel", ".st-key-panel"]]) {
      const top = find(selector)?.getBoundingClientRect().top + find("[data-testid=stMain]")?.scrollTop;
      const taken = top < innerHeight / 2 ? Math.round(top) : 60; // further down, it will be scrolled to
      if (top) document.documentElement.style.setProperty(`--${name}-top`, `${taken}px`);
    }
  }

  function watch() {
    watchRoom();
    watchLink();
    watchUploads();
    watchScreen();
  }
  new MutationObserver(() => {
    watchScreen();
    requestAnimationFrame(watchRoom);
  }).observe(document.body, { childList: true, subtree: true });
  addEventListener("visibilitychange", watch);
  setInterval(() => {
    watch();
    reportActivity();
  }, 200);
})();
