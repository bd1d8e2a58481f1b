// Lets the canvas draw a new run before Streamlit re-renders the page, which blocks the main thread for longer
// than the first epoch takes. When a slider's value is sent, this script emits "slidercommit". If the canvas
// cancels that event, the server's messages are queued until it emits "canvasready".
// It runs before Streamlit opens its socket, so that its message listener is the first.
(() => {
  const MAX_QUEUE_MS = 400;
  let inputTime = -Infinity;
  let queue = null; // of message events, while they are delayed
  let flushTimer;

  function queueMessage(event) {
    if (!queue) return;
    event.stopImmediatePropagation();
    queue.push(event);
  }

  function flushMessages() {
    const events = queue ?? [];
    queue = null;
    clearTimeout(flushTimer);
    for (const { target, data } of events) target.dispatchEvent(new MessageEvent("message", { data }));
  }

  function recordInput() {
    const isOnSlider = document.activeElement?.closest("[data-testid=stSidebar] [data-testid=stSlider]");
    inputTime = isOnSlider ? performance.now() : -Infinity;
  }

  for (const type of ["pointerup", "keydown"]) addEventListener(type, recordInput, true);
  addEventListener("canvasready", flushMessages);

  window.WebSocket = class extends WebSocket {
    constructor(...args) {
      super(...args);
      this.addEventListener("message", queueMessage);
      this.addEventListener("close", flushMessages);
    }

    send(message) {
      super.send(message);
      const isCommit = performance.now() - inputTime < MAX_QUEUE_MS;
      inputTime = -Infinity;
      if (!isCommit || dispatchEvent(new Event("slidercommit", { cancelable: true })) || queue) return;
      queue = [];
      flushTimer = setTimeout(flushMessages, MAX_QUEUE_MS);
    }
  };
})();
