// Greedy label placement: a label takes its first free candidate position, and is omitted if there is none.
import { clamp, truncateText } from "./dom.js";

const LINE_HEIGHT = 12;
const MAX_LABEL_WIDTH = 150;
const PADDING = 2;

const overlaps = (a, b) =>
  Math.abs(a.x - b.x) < a.halfWidth + b.halfWidth && Math.abs(a.y - b.y) < a.halfHeight + b.halfHeight;

export class LabelWriter {
  boxes = []; // of the labels drawn so far, as { x, y, halfWidth, halfHeight } around the centre

  /** `obstacles` are boxes that a label covers only if all of its free candidates do. */
  constructor(surface, obstacles = []) {
    Object.assign(this, { surface, obstacles });
    const { context, foreground, background } = surface;
    Object.assign(context, { globalAlpha: 1, fillStyle: foreground, strokeStyle: background, lineWidth: 3 });
    Object.assign(context, { textAlign: "center", lineJoin: "round" }).setLineDash([]);
  }

  /** `getCandidates(halfWidth, halfHeight)` returns the [x, y] of possible centres, best first. */
  writeLabel(label, getCandidates, maxWidth = MAX_LABEL_WIDTH) {
    const { context, width, height } = this.surface;
    const text = truncateText(context, label, Math.min(maxWidth, width - 2 * PADDING));
    const [halfWidth, halfHeight] = [context.measureText(text).width / 2 + PADDING, LINE_HEIGHT / 2];
    const freeBoxes = getCandidates(halfWidth, halfHeight)
      .filter(([x, y]) => x >= 0 && x <= width && y >= halfHeight && y <= height - halfHeight)
      .map(([x, y]) => ({ x: clamp(x, halfWidth, width - halfWidth), y, halfWidth, halfHeight }))
      .filter((box) => !this.boxes.some((other) => overlaps(box, other)));
    const box = freeBoxes.find((free) => !this.obstacles.some((other) => overlaps(free, other))) ?? freeBoxes[0];
    if (!box) return;
    this.boxes.push(box);
    context.strokeText(text, box.x, box.y);
    context.fillText(text, box.x, box.y);
  }
}
