// The deduplicated legend entries of all panes. Hovering or focusing a colour highlights its nodes.
import { createElement } from "./dom.js";

export class Legend {
  root = createElement("div", { className: "legend" });

  /** `onHighlight` receives a colour, or null when the highlight ends. */
  constructor(onHighlight) {
    this.onHighlight = onHighlight;
  }

  render(scenes) {
    const entries = new Map(scenes.flatMap((scene) => scene.legend).map((entry) => [entry.join("\n"), entry]));
    const signature = [...entries.keys()].join("\n");
    if (signature === this.signature) return;
    this.signature = signature;
    const elements = [...entries.values()].map(([label, color, marker]) => {
      const swatch = createElement("i", { className: marker }, marker === "cross" ? "×" : "");
      swatch.style.setProperty("--color", color);
      const element = createElement("span", { title: label }, swatch, label);
      if (marker === "dot") {
        element.tabIndex = 0;
        element.onpointerenter = element.onfocus = () => this.onHighlight(color);
        element.onpointerleave = element.onblur = () => this.onHighlight(null);
      }
      return element;
    });
    this.root.replaceChildren(...elements);
  }
}
