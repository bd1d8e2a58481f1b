// A search box that selects a node or a bar by name.
import { createElement } from "./dom.js";

const MAX_SUGGESTIONS = 30;

export function createSearchBox(view) {
  const datalist = createElement("datalist", { id: "canvas-names" });
  const input = createElement("input", { type: "search", placeholder: "Find by name", ariaLabel: "Find by name" });
  input.setAttribute("list", datalist.id);

  /** Returns the items whose names contain the query, shortest name first. */
  function findMatches() {
    const query = input.value.trim().toLowerCase();
    const matches = view.panes.flatMap((pane) =>
      (pane.scene.names ?? pane.scene.ids)
        .map((name, index) => ({ pane, name, index }))
        .filter(({ name }) => name.toLowerCase().includes(query)),
    );
    return matches.sort((a, b) => a.name.length - b.name.length);
  }

  function submitQuery() {
    const [query, [match]] = [input.value.trim(), findMatches()];
    if (!query) return;
    if (match?.name.toLowerCase() === query.toLowerCase()) {
      view.selectItem(match.pane.role, match.pane.scene.ids[match.index]);
    } else {
      view.emitEvent("search", query); // the server also knows the nodes that a cropped scene omits
    }
    input.value = "";
  }

  input.oninput = (event) => {
    const isSuggestionSelected = !(event instanceof InputEvent) || event.inputType === "insertReplacementText";
    if (isSuggestionSelected) return submitQuery();
    const names = new Set(findMatches().slice(0, MAX_SUGGESTIONS).map(({ name }) => name));
    datalist.replaceChildren(...[...names].map((name) => new Option(name)));
  };
  input.onkeydown = (event) => {
    if (event.key === "Enter" && !event.isComposing) submitQuery();
  };
  return createElement("div", { className: "search" }, input, datalist);
}
