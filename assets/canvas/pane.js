// The base class of graph and bar panes: a title, a canvas, and pointer and keyboard handling.
// Subclasses implement role, canInterpolate, draw, drawOverlay, getPoint, hitTest, getTooltipLines and handleKey.
import { createElement, memoize } from "./dom.js";

// A repeated id maps to its first index. Later ones are placeholders, whose click selects that node.
export const getIndexById = memoize((ids) => new Map(ids.map((id, index) => [id, index]).reverse()));

export class Pane {
  /** `view` is the CanvasView that owns this pane. */
  constructor(view) {
    this.view = view;
    this.title = createElement("div", { className: "title" });
    this.canvas = createElement("canvas");
    // Hover, selection and message animation use an overlay, so that they need no full repaint.
    this.overlay = createElement("canvas", { tabIndex: 0, role: "application" });
    const surface = createElement("div", { className: "surface" }, this.canvas, this.overlay);
    this.root = createElement("div", { className: "pane" }, this.title, surface);
    new ResizeObserver(() => this.repaint()).observe(surface);

    this.overlay.onpointermove = (event) => {
      if (!this.handleDrag(event)) view.handleHover(this, this.hitTest(event.offsetX, event.offsetY), event);
    };
    this.overlay.onpointerleave = () => view.handleHover(this, undefined);
    this.overlay.onclick = (event) => {
      const index = this.hitTest(event.offsetX, event.offsetY);
      if (!this.hasDragged && index !== undefined) this.selectIndex(index);
    };
    this.overlay.onkeydown = (event) => {
      if (event.altKey || event.ctrlKey || event.metaKey) return; // the browser's Back and zoom shortcuts
      if (this.handleKey(event.key)) event.preventDefault();
    };
  }

  /** Draws `scene`, interpolated toward `nextScene` by `blend` (0 to 1), unless nothing changed. */
  setScene(scene, nextScene, blend) {
    if (!(nextScene && this.canInterpolate(scene, nextScene))) [nextScene, blend] = [undefined, 0];
    if (scene === this.scene && blend === this.blend) return;
    Object.assign(this, { scene, nextScene, blend });
    this.title.textContent = this.title.title = scene.title;
    this.overlay.ariaLabel = `${scene.title}. The arrow keys move the selection.`;
    this.repaint();
  }

  repaint() {
    if (!this.scene) return;
    this.draw();
    this.drawOverlay();
  }

  get selectedIndex() {
    return getIndexById(this.scene.ids).get(this.view.selection[this.role]);
  }

  get hoveredIndex() {
    const { role, id } = this.view.hovered ?? {};
    return role === this.role ? getIndexById(this.scene.ids).get(id) : undefined;
  }

  selectIndex(index) {
    this.view.selectItem(this.role, this.scene.ids[index]);
  }

  /** Returns whether the pointer event was consumed as a drag. */
  handleDrag() {
    return false;
  }

  panIntoView() {}
}
