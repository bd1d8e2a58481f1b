// Tracks Streamlit's WebSocket, and requests a rerun when it reconnects. explorer/app/connection.py mounts it.
const RETRY_INTERVAL_MS = 1000;
const app = document.querySelector("[data-testid=stApp]");
const isSocketOpen = () => app.dataset.testConnectionState === "CONNECTED";

/** `isReady` is false from a disconnection until the page has rerun. Emits "change". */
export const connection = Object.assign(new EventTarget(), { isReady: true });
let sendState, reconnectTime, retryTimer;
let isAcknowledged = false; // The server has started a rerun since `reconnectTime`.
let hasMissedTraversal = false;

export default function mountMonitor({ data, setStateValue }) {
  sendState = setStateValue;
  isAcknowledged = Boolean(reconnectTime) && data.reconnect_time >= reconnectTime;
  updateConnection();
}

function setReady(isReady) {
  clearTimeout(retryTimer);
  [reconnectTime, isAcknowledged] = [null, false];
  if (isReady === connection.isReady) return;
  connection.isReady = isReady;
  // A restarted server would discard a change to a widget that it has not rendered yet.
  document.querySelector("[data-testid=stSidebarUserContent]")?.toggleAttribute("inert", !isReady);
  connection.dispatchEvent(new Event("change"));
}

/** Repeats until it is acknowledged, because a new session's first run cannot read the component's state. */
function requestRerun() {
  if (isAcknowledged) return;
  reconnectTime ??= Date.now();
  sendState?.("reconnect_time", Date.now());
  retryTimer = setTimeout(requestRerun, RETRY_INTERVAL_MS);
}

function updateConnection() {
  if (!isSocketOpen()) setReady(false);
  else if (hasMissedTraversal) location.reload();
  else if (isAcknowledged && app.dataset.testScriptState === "notRunning") setReady(true);
  else if (!connection.isReady && !reconnectTime) requestRerun();
}

const attributeFilter = ["data-test-connection-state", "data-test-script-state"];
new MutationObserver(updateConnection).observe(app, { attributeFilter });

// Streamlit drops Back and Forward while it is disconnected.
addEventListener("popstate", () => (hasMissedTraversal ||= !isSocketOpen()));
