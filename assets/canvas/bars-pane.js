// A horizontal bar chart, whose bars animate to their new ranks between frames.
import { NEUTRAL, clamp, formatNumber, resetSurface, truncateText } from "./dom.js";
import { Pane, getIndexById } from "./pane.js";

const [MIN_ROW_HEIGHT, MAX_ROW_HEIGHT] = [13, 26];
const [MIN_COLUMN_WIDTH, MAX_LABEL_WIDTH] = [160, 170];

export class BarsPane extends Pane {
  role = "pick";

  /** Clicking the selected bar clears the selection. */
  selectIndex(index) {
    this.view.selectItem(this.role, index === this.selectedIndex ? "" : this.scene.ids[index]);
  }

  canInterpolate() {
    return true;
  }

  draw() {
    const { context, width, height, foreground, background } = resetSurface(this.canvas);
    const { scene, nextScene, blend } = this;
    const barCount = scene.ids.length;
    const maxColumns = Math.max(1, Math.floor(width / MIN_COLUMN_WIDTH));
    const columnCount = clamp(Math.ceil((barCount * MIN_ROW_HEIGHT) / height), 1, maxColumns);
    const rowCount = Math.ceil(barCount / columnCount);
    const [cellWidth, cellHeight] = [width / columnCount, Math.min(MAX_ROW_HEIGHT, height / rowCount)];
    const getCellOrigin = (index) => [Math.floor(index / rowCount) * cellWidth, (index % rowCount) * cellHeight];
    const labelWidth = Math.min(MAX_LABEL_WIDTH, cellWidth * 0.6);
    const [maxLength, halfHeight] = [cellWidth - labelWidth - 10, cellHeight * (scene.reference_values ? 0.26 : 0.34)];
    const tickCount = scene.ticks ? scene.ticks.length / barCount : 0;
    const interpolate = (current, next) => current + ((next ?? current) - current) * blend;
    this.grid = { rowCount, cellWidth, cellHeight, getCellOrigin };
    context.font = context.font.replace("12px", `${clamp(cellHeight - 2, 8, 12)}px`);

    scene.ids.forEach((id, index) => {
      const nextIndex = nextScene && getIndexById(nextScene.ids).get(id);
      const [left, top] = getCellOrigin(index);
      const staysInColumn = nextIndex !== undefined && getCellOrigin(nextIndex)[0] === left;
      const x = left + labelWidth;
      const y = interpolate(top, staysInColumn ? getCellOrigin(nextIndex)[1] : top) + cellHeight / 2;
      const length = interpolate(scene.values[index], nextScene?.values[nextIndex]) * maxLength;
      const color = scene.palette[scene.fill?.[index]] ?? NEUTRAL;

      Object.assign(context, { fillStyle: foreground, globalAlpha: scene.values[index] ? 1 : 0.6, textAlign: "right" });
      context.fillText(truncateText(context, id, labelWidth - 8), x - 5, y);
      if (scene.reference_values) {
        Object.assign(context, { fillStyle: NEUTRAL, globalAlpha: 1 });
        context.fillRect(x, y + halfHeight + 1, scene.reference_values[index] * maxLength, cellHeight * 0.18);
      }
      Object.assign(context, { fillStyle: color, globalAlpha: 1, textAlign: "left" });
      if (!scene.values[index]) return context.fillText(scene.zero_label, x, y);
      context.fillRect(x, y - halfHeight, Math.max(1, length), 2 * halfHeight);
      Object.assign(context, { strokeStyle: background, lineWidth: 1.5 }).beginPath();
      for (let offset = 2; scene.hatch_mask?.[index] && offset + halfHeight < length; offset += 5) {
        context.moveTo(x + offset, y + halfHeight);
        context.lineTo(x + offset + halfHeight, y - halfHeight);
      }
      context.stroke();
      Object.assign(context, { fillStyle: foreground, globalAlpha: 0.75 });
      for (let tick = 0; tick < tickCount; tick++) {
        const value = interpolate(scene.ticks[index * tickCount + tick], nextScene?.ticks[nextIndex * tickCount + tick]);
        context.fillRect(x + value * maxLength - 0.75, y - halfHeight - 1, 1.5, 2 * halfHeight + 2);
      }
    });
  }

  drawOverlay() {
    const { context, foreground } = resetSurface(this.overlay);
    const { cellWidth, cellHeight, getCellOrigin } = this.grid;
    for (const [index, globalAlpha] of [[this.hoveredIndex, 0.3], [this.selectedIndex, 1]]) {
      if (index === undefined) continue;
      const [left, top] = getCellOrigin(index);
      Object.assign(context, { strokeStyle: foreground, globalAlpha });
      context.strokeRect(left + 1.5, top + 0.5, cellWidth - 5, cellHeight - 1);
    }
  }

  getPoint(index) {
    const [left, top] = this.grid.getCellOrigin(index);
    return [left + this.grid.cellWidth / 2, top + this.grid.cellHeight / 2];
  }

  hitTest(x, y) {
    const { rowCount, cellWidth, cellHeight } = this.grid;
    const index = Math.floor(x / cellWidth) * rowCount + Math.floor(y / cellHeight);
    return y < rowCount * cellHeight && index < this.scene.ids.length ? index : undefined;
  }

  getTooltipLines(index) {
    const { ids, values, reference_values } = this.scene;
    const referenceLines = reference_values ? [`previously ${formatNumber(reference_values[index])}`] : [];
    return [ids[index], formatNumber(values[index]), ...referenceLines];
  }

  handleKey(key) {
    const step = { ArrowUp: -1, ArrowDown: 1, ArrowLeft: -this.grid.rowCount, ArrowRight: this.grid.rowCount }[key];
    if (step) super.selectIndex(clamp((this.selectedIndex ?? -step) + step, 0, this.scene.ids.length - 1));
    return Boolean(step);
  }
}
