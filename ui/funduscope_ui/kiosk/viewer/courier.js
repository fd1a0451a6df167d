// Asks the kiosk for things by name, once each, and one batch at a time.
// The names are a state, not an event, so a rerun that overtakes a request answers it too.
class Courier {
  #requests = new Map();
  #queued = [];
  #sent = [];
  #send = () => {};

  ask(name) {
    if (!this.#requests.has(name)) {
      const request = {};
      request.answer = new Promise((resolve) => (request.resolve = resolve));
      this.#requests.set(name, request);
      this.#queued.push(name);
      setTimeout(() => this.#sent.length || this.#sendQueued()); // both eyes go in one batch
    }
    return this.#requests.get(name).answer;
  }

  // `moved` is true when Streamlit has mounted the viewer afresh, and may have lost its state.
  receive(delivered, send, moved) {
    this.#send = send;
    const answered = this.#sent.filter((name) => name in delivered);
    for (const name of answered) {
      this.#requests.get(name).resolve(delivered[name]);
      if (delivered[name].error) this.#requests.delete(name); // so that asking again tries again
    }
    this.#sent = this.#sent.filter((name) => !answered.includes(name));
    if (answered.length || (moved && this.#sent.length)) this.#sendQueued(true);
  }

  #sendQueued(evenIfEmpty = false) {
    this.#sent.push(...this.#queued.splice(0));
    if (this.#sent.length || evenIfEmpty) this.#send([...this.#sent]);
  }

  close() {
    this.#send = () => {};
    this.#requests.clear();
  }
}
