// A graph that can be panned, zoomed and clicked.
import { clamp, formatNumber, memoize, resetSurface } from "./dom.js";
import {
  countEdges,
  drawEdges,
  drawLabels,
  drawMessages,
  drawNodes,
  drawSymbols,
  getEndpoints,
} from "./graph-drawing.js";
import { Pane } from "./pane.js";

const MAX_INTERPOLATED_SIZE = 6000; // nodes plus edges; larger scenes are not animated between frames
const MARGIN = 20;
const DRAG_THRESHOLD = 4;
const KEY_ZOOM_FACTOR = 1.4;
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** Returns [left, top, right, bottom] of interleaved x and y coordinates. */
const getBounds = memoize((positions) => {
  const bounds = [Infinity, Infinity, -Infinity, -Infinity];
  positions.forEach((value, index) => {
    const axis = index % 2;
    bounds[axis] = Math.min(bounds[axis], value);
    bounds[2 + axis] = Math.max(bounds[2 + axis], value);
  });
  return bounds;
});

export class GraphPane extends Pane {
  camera = { zoom: 1, x: 0, y: 0 };

  constructor(view) {
    super(view);
    const { overlay } = this;
    overlay.onpointerdown = (event) => {
      overlay.setPointerCapture(event.pointerId);
      Object.assign(this, { lastDragEvent: event, hasDragged: false });
    };
    overlay.onpointerup = overlay.onpointercancel = () => (this.lastDragEvent = null);
    overlay.ondblclick = () => this.resetCamera();
    const handleWheel = (event) => {
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY / 400), event.offsetX, event.offsetY);
    };
    overlay.addEventListener("wheel", handleWheel, { passive: false });
  }

  get role() {
    return this.scene.sets_pick ? "pick" : "node";
  }

  canInterpolate(scene, nextScene) {
    const isSmall = scene.ids.length + countEdges(scene) < MAX_INTERPOLATED_SIZE;
    return isSmall && nextScene.ids === scene.ids && nextScene.positions !== scene.positions;
  }

  /** Returns the nodes' coordinates and radii in CSS pixels. The outer radius includes the selection ring. */
  computeGeometry(width, height) {
    const { scene, camera, blend, selectedIndex } = this;
    const nodeCount = scene.ids.length;
    const [x, y] = [new Float32Array(nodeCount), new Float32Array(nodeCount)];
    for (const [{ positions, bounds }, weight] of [[scene, 1 - blend], [this.nextScene ?? scene, blend]]) {
      if (!weight) continue;
      // Explicit bounds may exclude outliers, but never the selected node.
      const selectedPoint = selectedIndex === undefined ? [] : positions.slice(2 * selectedIndex, 2 * selectedIndex + 2);
      const [left, top, right, bottom] = getBounds(bounds ? [...bounds, ...selectedPoint] : positions);
      const fitScales = [(width - 2 * MARGIN) / (right - left), (height - 2 * MARGIN) / (bottom - top)];
      const maxScale = Math.min(...fitScales, 1e30) * scene.max_stretch;
      const [scaleX, scaleY] = fitScales.map((scale) => Math.min(scale, maxScale) * camera.zoom);
      for (let node = 0; node < nodeCount; node++) {
        x[node] += weight * ((positions[2 * node] - (left + right) / 2) * scaleX + width / 2 + camera.x);
        y[node] += weight * ((positions[2 * node + 1] - (top + bottom) / 2) * scaleY + height / 2 + camera.y);
      }
    }
    const defaultRadius = clamp((0.17 * Math.min(width, height) * camera.zoom ** 0.6) / nodeCount ** 0.47, 1.6, 10);
    const getRadius = (node) => defaultRadius * (scene.size?.[node] ?? 1);
    return { x, y, getRadius, getOuterRadius: (node) => getRadius(node) + (node === selectedIndex ? 6 : 0) };
  }

  draw() {
    const surface = resetSurface(this.canvas);
    this.geometry = this.computeGeometry(surface.width, surface.height);
    drawEdges(surface, this.scene, this.geometry);
    drawNodes(surface, this.scene, this.geometry, this.view.highlightColor);
    if (this.scene.symbols) drawSymbols(surface, this.scene, this.geometry);
    drawLabels(surface, this.scene, this.geometry, this.selectedIndex);
  }

  drawOverlay() {
    const surface = resetSurface(this.overlay);
    const { scene, geometry, hoveredIndex, selectedIndex } = this;
    const { context, foreground, background } = surface;
    const { x, y, getRadius } = geometry;
    if (scene.edge_wave) drawMessages(surface, scene, geometry, performance.now());
    if (hoveredIndex !== undefined) {
      Object.assign(context, { strokeStyle: foreground, globalAlpha: 0.6 }).beginPath();
      for (let edge = 0; edge < countEdges(scene); edge++) {
        const [source, target] = getEndpoints(scene, edge);
        if (source !== hoveredIndex && target !== hoveredIndex) continue;
        context.moveTo(x[source], y[source]);
        context.lineTo(x[target], y[target]);
      }
      context.stroke();
    }
    for (const node of [hoveredIndex, selectedIndex].filter((index) => index !== undefined)) {
      for (const [strokeStyle, lineWidth] of [[background, 5], [foreground, node === selectedIndex ? 2.5 : 1]]) {
        Object.assign(context, { strokeStyle, lineWidth, globalAlpha: 1 }).beginPath();
        context.arc(x[node], y[node], getRadius(node) + 5, 0, 2 * Math.PI);
        context.stroke();
      }
    }
  }

  getPoint(node) {
    return [this.geometry.x[node], this.geometry.y[node]];
  }

  /** Returns the node with the lowest finite `getCost(dx, dy, node)`, for its offset from the origin. */
  findNearestNode(originX, originY, getCost) {
    let [bestNode, bestCost] = [undefined, Infinity];
    this.geometry.x.forEach((x, node) => {
      const cost = getCost(x - originX, this.geometry.y[node] - originY, node);
      if (cost < bestCost) [bestNode, bestCost] = [node, cost];
    });
    return bestNode;
  }

  hitTest(x, y) {
    return this.findNearestNode(x, y, (dx, dy, node) => {
      const distance = Math.hypot(dx, dy);
      return distance < this.geometry.getRadius(node) + 6 ? distance : Infinity;
    });
  }

  getTooltipLines(node) {
    const lines = this.scene.tooltip_fields.flatMap(([label, values, categories]) => {
      if (Number.isNaN(values[node])) return [];
      const text = categories ? categories[values[node]] : formatNumber(values[node]);
      return text === undefined ? [] : [`${label}: ${text}`];
    });
    return [(this.scene.names ?? this.scene.ids)[node], ...lines];
  }

  handleDrag(event) {
    if (!this.lastDragEvent) return false;
    const [dx, dy] = [event.clientX - this.lastDragEvent.clientX, event.clientY - this.lastDragEvent.clientY];
    if (!this.hasDragged && Math.hypot(dx, dy) < DRAG_THRESHOLD) return false;
    Object.assign(this, { lastDragEvent: event, hasDragged: true });
    this.panBy(dx, dy);
    return true;
  }

  panBy(dx, dy) {
    this.camera.x += dx;
    this.camera.y += dy;
    this.repaint();
  }

  zoomBy(factor, anchorX = this.canvas.clientWidth / 2, anchorY = this.canvas.clientHeight / 2) {
    const { zoom, x, y } = this.camera;
    const ratio = clamp(zoom * factor, 0.5, 60) / zoom;
    const [offsetX, offsetY] = [anchorX - this.canvas.clientWidth / 2, anchorY - this.canvas.clientHeight / 2];
    this.camera = { zoom: zoom * ratio, x: offsetX + (x - offsetX) * ratio, y: offsetY + (y - offsetY) * ratio };
    this.repaint();
  }

  resetCamera() {
    this.camera = { zoom: 1, x: 0, y: 0 };
    this.repaint();
  }

  /** Centres `node` if it lies outside the viewport. */
  panIntoView(node) {
    const [[x, y], { clientWidth: width, clientHeight: height }] = [this.getPoint(node), this.canvas];
    if (!(x > 0 && x < width && y > 0 && y < height)) this.panBy(width / 2 - x, height / 2 - y);
  }

  handleKey(key) {
    if (key in DIRECTIONS) {
      const [directionX, directionY] = DIRECTIONS[key];
      const node = this.findNearestNode(...this.getPoint(this.selectedIndex ?? 0), (dx, dy) => {
        const [forward, lateral] = [dx * directionX + dy * directionY, dx * directionY + dy * directionX];
        return forward > 0 ? forward + 2 * Math.abs(lateral) : Infinity;
      });
      this.selectIndex(node ?? this.selectedIndex ?? 0);
    } else if (key === "0") {
      this.resetCamera();
    } else if ("+=-".includes(key)) {
      this.zoomBy(key === "-" ? 1 / KEY_ZOOM_FACTOR : KEY_ZOOM_FACTOR);
    } else return false;
    return true;
  }
}
