// Asks the kiosk for things by name, once each, and one batch at a time.
// The names are a state, not an event, so a rerun that overtakes a request answers it too.
const TICK_MS = 50;
const PATIENCE = 20; // ticks for which the kiosk may be idle with a batch unanswered

class Courier {
  #requests = new Map();
  #queued = [];
  #sent = [];
  #send = () => {};
  #idle = 0;
  #standing = false; // an answered batch, which every rerun would bring again until it is replaced
  #timer = setInterval(() => this.#tick(), TICK_MS);

  ask(name) {
    if (!this.#requests.has(name)) {
      const request = {};
      request.answer = new Promise((resolve) => (request.resolve = resolve));
      this.#requests.set(name, request);
      this.#queued.push(name);
    }
    return this.#requests.get(name).answer;
  }

  receive(delivered, send) {
    this.#send = send;
    for (const name of this.#sent.filter((each) => each in delivered)) {
      this.#requests.get(name).resolve(delivered[name]);
      if (delivered[name].error) this.#requests.delete(name); // so that asking again tries again
    }
    this.#sent = this.#sent.filter((name) => !(name in delivered));
    this.#standing = Object.keys(delivered).length > 0;
  }

  #tick() {
    const waiting = this.#sent.length > 0;
    this.#idle = waiting && document.querySelector("[data-test-script-state=notRunning]") ? this.#idle + 1 : 0;
    const due = waiting ? this.#idle >= PATIENCE : this.#queued.length || this.#standing;
    if (!due || !window.funduscopeMaySend()) return;
    this.#standing = false;
    this.#idle = 0;
    this.#sent.push(...this.#queued.splice(0));
    this.#send([...this.#sent]);
  }

  close() {
    clearInterval(this.#timer);
    this.#send = () => {};
    this.#requests.clear();
  }
}
