// Decides which of Streamlit's URL updates create a history entry: the client of explorer/app/history.py.
// Streamlit calls pushState for every update, so this script runs before it and wraps the History API.
(() => {
  const ENTRY_PARAMETER = "_entry"; // "<navigation id>.<selection count>.<page path>"
  const PINS_PARAMETER = "_pins";
  const basePath = location.pathname.replace(/[^/]*$/, "");
  const pinsStorageKey = `gnn-explorer-pins:${basePath}`;
  const [pushState, replaceState] = [history.pushState.bind(history), history.replaceState.bind(history)];
  const storage = navigator.cookieEnabled ? sessionStorage : null; // Access throws if cookies are blocked.
  let current = {}; // the last entry that the server wrote
  let staleNavigationId; // The user has left this navigation, but its updates may still be in transit.
  let isTraversing = false; // From Back or Forward until the next input, a late response must not add its page.

  function updateHistory(state, title, href) {
    const url = new URL(href, location.href);
    const [entry, pins] = [ENTRY_PARAMETER, PINS_PARAMETER].map((name) => url.searchParams.get(name));
    for (const name of [ENTRY_PARAMETER, PINS_PARAMETER]) url.searchParams.delete(name);

    // Streamlit updates the path and the query separately, in either order. The first adds the entry.
    if (url.pathname !== location.pathname) {
      if (!isTraversing) pushState(state, title, url);
    } else if (entry !== null) {
      const [navigationId, selectionCount, pagePath] = entry.split(".");
      url.pathname = basePath + pagePath;
      const isNewPage = url.pathname !== location.pathname && current.navigationId !== undefined;
      if (navigationId === staleNavigationId || (isNewPage && isTraversing)) return;
      const newSelections = navigationId === current.navigationId ? selectionCount - current.selectionCount : 0;
      if (newSelections < 0) return; // The canvas has already written a later URL; see slider-priority.js.
      const isSelection = newSelections > 0;
      (isNewPage || (isSelection && url.search !== location.search) ? pushState : replaceState)(state, title, url);
      current = { navigationId, selectionCount };
      storage?.setItem(pinsStorageKey, pins ?? "");
    } else if (window.event?.type === "click") {
      // A link to the same page. The other such update is the query of `st.switch_page`, before its path.
      staleNavigationId = current.navigationId;
      (url.search === location.search ? replaceState : pushState)(state, title, url);
    }
  }

  history.pushState = history.replaceState = updateHistory;
  addEventListener("popstate", () => ([staleNavigationId, isTraversing] = [current.navigationId, true]));
  for (const type of ["pointerdown", "keydown", "click"]) addEventListener(type, () => (isTraversing = false), true);

  // After a reload, the first request carries the pins to the new session.
  const storedPins = storage?.getItem(pinsStorageKey);
  if (storedPins) {
    const url = new URL(location.href);
    url.searchParams.set(PINS_PARAMETER, storedPins);
    replaceState(history.state, "", url);
  }
})();
