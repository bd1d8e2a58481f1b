// Draws a scene. `surface` comes from resetSurface, and `geometry` from GraphPane.computeGeometry.
// `scene.edge_index` is flat: all sources, then all targets.
import { NEUTRAL, clamp, formatNumber, memoize } from "./dom.js";
import { LabelWriter } from "./labels.js";

const TAU = 2 * Math.PI;
const MAX_DASHED_EDGES = 8000;
const MAX_THIN_ARROWS = 400;
const [MAX_EDGE_LABELS, MAX_NODE_LABELS] = [40, 200];
const EDGE_LABEL_FRACTIONS = [0.4, 0.5, 0.3, 0.6, 0.2]; // of the way from the source to the target
const MAX_OBSTACLES = 300; // with more nodes in view, labels do not avoid them
const PIXELS_PER_NODE_LABEL = 3500;
const MAX_ANIMATED_MESSAGES = 600;
const MAX_SYMBOLS = 600;
const WAVE_DURATION_MS = 900;

export const countEdges = (scene) => scene.edge_index.length / 2;
export const getEndpoints = (scene, edge) => [scene.edge_index[edge], scene.edge_index[countEdges(scene) + edge]];

/**
 * Batches the indices 0 … count − 1 by an integer style key, to minimise changes of context state.
 * Batches are sorted by key, so the faintest is drawn first. A negative key omits the index.
 */
function batchByStyle(count, getStyleKey) {
  const batches = new Map();
  for (let index = 0; index < count; index++) {
    const key = getStyleKey(index);
    if (key >= 0) (batches.get(key) ?? batches.set(key, []).get(key)).push(index);
  }
  return [...batches].sort(([a], [b]) => a - b).map(([, indices]) => indices);
}

const quantizeToTenths = (values, index) => (values ? Math.ceil(values[index] * 10) : 1);

const getEdgeBatches = memoize((scene) =>
  batchByStyle(countEdges(scene), (edge) => {
    const opacity = quantizeToTenths(scene.edge_opacity, edge);
    const width = Math.ceil(quantizeToTenths(scene.edge_width, edge) / 2.5);
    const strokeKey = ((scene.edge_color?.[edge] ?? -1) + 1) * 2 + (scene.edge_dashed?.[edge] ?? 0);
    return opacity > 0 && width > 0 ? (opacity * 256 + width) * 1024 + strokeKey : -1;
  }),
);

const getNodeBatches = memoize(({ ids, opacity, fill, ring, square_mask }) =>
  batchByStyle(ids.length, (node) => {
    const colorKey = ((fill?.[node] ?? -1) + 1) * 256 + (ring?.[node] ?? -1) + 1;
    return (quantizeToTenths(opacity, node) * 2 + (square_mask?.[node] ?? 0)) * 65536 + colorKey;
  }),
);

/** Count the edges whose target, where an arrowhead is drawn, lies within the canvas. */
function countEdgesInView({ width, height }, scene, x, y) {
  let count = 0;
  for (let edge = 0; edge < countEdges(scene); edge++) {
    const [, target] = getEndpoints(scene, edge);
    if (x[target] >= 0 && x[target] <= width && y[target] >= 0 && y[target] <= height) count++;
  }
  return count;
}

export function drawEdges(surface, scene, { x, y, getOuterRadius }) {
  const { context } = surface;
  const edgeCount = countEdges(scene);
  const defaultOpacity = clamp(22 / Math.sqrt(edgeCount), 0.14, 0.6);
  const hasThinArrows = scene.directed && countEdgesInView(surface, scene, x, y) < MAX_THIN_ARROWS;
  for (const batch of getEdgeBatches(scene)) {
    const [first] = batch;
    const width = scene.edge_width?.[first] ?? 1;
    const isColored = (scene.edge_color?.[first] ?? -1) >= 0;
    context.strokeStyle = context.fillStyle = scene.edge_palette[scene.edge_color?.[first]] ?? NEUTRAL;
    context.globalAlpha = scene.edge_opacity?.[first] ?? Math.min(1, defaultOpacity * (isColored ? 1.6 : 1));
    context.lineWidth = width;
    context.setLineDash(scene.edge_dashed?.[first] && edgeCount < MAX_DASHED_EDGES ? [4, 3] : []);
    const hasArrows = hasThinArrows || (scene.directed && width > 1.5);
    context.beginPath();
    for (const edge of batch) {
      const [source, target] = getEndpoints(scene, edge);
      if (source === target) {
        const loopRadius = getOuterRadius(target) * 0.6 + 2 + width / 2;
        const loopY = y[target] - getOuterRadius(target) - loopRadius * 0.7;
        context.moveTo(x[target] + loopRadius, loopY);
        context.arc(x[target], loopY, loopRadius, 0, TAU);
      } else if (hasArrows) {
        traceArrow(context, x[source], y[source], x[target], y[target], getOuterRadius(target), width);
      } else {
        context.moveTo(x[source], y[source]);
        context.lineTo(x[target], y[target]);
      }
      // Thin lines are fastest in a single path. Thick lines are slow where they cross within one path.
      if (width > 1) {
        context.stroke();
        context.beginPath();
      }
    }
    context.stroke();
    if (scene.edge_order) drawBondLines(context, scene, batch, x, y);
  }
  context.setLineDash([]);
}

/** Draws the parallel lines of double, triple and aromatic bonds, in the context's current stroke. */
function drawBondLines(context, scene, edges, x, y) {
  for (const edge of edges.filter((index) => scene.edge_order[index] > 1)) {
    const [order, [source, target]] = [scene.edge_order[edge], getEndpoints(scene, edge)];
    const [deltaX, deltaY] = [x[target] - x[source], y[target] - y[source]];
    const length = Math.hypot(deltaX, deltaY) || 1;
    const gap = (clamp(0.14 * length, 1, 5) + context.lineWidth) / length;
    context.setLineDash(order % 1 ? [0.12 * length, 0.12 * length] : []);
    context.beginPath();
    for (const offset of order > 2 ? [gap, -gap] : [gap]) {
      const getPoint = (t) => [x[source] + t * deltaX - offset * deltaY, y[source] + t * deltaY + offset * deltaX];
      context.moveTo(...getPoint(0.2));
      context.lineTo(...getPoint(0.8));
    }
    context.stroke();
  }
}

/** Draws each node's symbol on it, unless too many are in view to be legible. */
export function drawSymbols({ context, foreground, background, width, height }, scene, { x, y, getRadius }) {
  const isVisible = (node) => x[node] > 0 && x[node] < width && y[node] > 0 && y[node] < height;
  const nodes = [...scene.symbols.keys()].filter((node) => scene.symbols[node] && isVisible(node));
  if (nodes.length > MAX_SYMBOLS) return;
  const { font } = context;
  context.save();
  Object.assign(context, { globalAlpha: 1, fillStyle: foreground, strokeStyle: background, lineWidth: 3 });
  Object.assign(context, { textAlign: "center", textBaseline: "middle", lineJoin: "round" });
  for (const node of nodes) {
    context.font = font.replace("12px", `bold ${Math.round(clamp(1.3 * getRadius(node), 9, 13))}px`);
    context.strokeText(scene.symbols[node], x[node], y[node]);
    context.fillText(scene.symbols[node], x[node], y[node]);
  }
  context.restore();
}

/** Adds a half arrow to the path, offset to its right so that reciprocal edges do not overlap. */
function traceArrow(context, sourceX, sourceY, targetX, targetY, clearance, width) {
  const length = Math.hypot(targetX - sourceX, targetY - sourceY) || 1;
  const [unitX, unitY] = [(targetX - sourceX) / length, (targetY - sourceY) / length];
  const [offset, headLength] = [width / 2 + 0.75, 3 + width];
  const getPoint = (back, right) => [targetX - unitX * back - unitY * right, targetY - unitY * back + unitX * right];
  context.moveTo(...getPoint(length, offset));
  context.lineTo(...getPoint(clearance + 1 + width, offset));
  context.lineTo(...getPoint(clearance + 1 + width + headLength, offset + headLength * 0.6));
}

function fillMarker(context, x, y, radius, isSquare) {
  if (isSquare) return context.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
  context.beginPath();
  context.arc(x, y, radius, 0, TAU);
  context.fill();
}

/** If `highlightColor` is set, nodes with another fill colour are faded. */
export function drawNodes({ context, foreground }, scene, { x, y, getRadius }, highlightColor) {
  const getOpacity = (node) =>
    highlightColor && scene.palette[scene.fill?.[node]] !== highlightColor ? 0.1 : (scene.opacity?.[node] ?? 1);
  for (const batch of getNodeBatches(scene)) {
    const [first] = batch;
    const [fill, isSquare] = [scene.palette[scene.fill?.[first]] ?? NEUTRAL, scene.square_mask?.[first]];
    const ring = scene.palette[scene.ring?.[first]] ?? fill;
    const layers = [isSquare && [foreground, 1, 1], [ring, 1, 0], ring !== fill && [fill, 0.6, 0]].filter(Boolean);
    context.globalAlpha = getOpacity(first);
    for (const [color, scale, border] of layers) {
      context.fillStyle = color;
      for (const node of batch) fillMarker(context, x[node], y[node], getRadius(node) * scale + border, isSquare);
    }
  }
  // Crosses mark wrong predictions without relying on colour vision.
  Object.assign(context, { globalAlpha: 0.9, strokeStyle: foreground, lineWidth: 1 }).beginPath();
  scene.cross_mask?.forEach((hasCross, node) => {
    const radius = getRadius(node);
    if (!hasCross || radius < 3 || getOpacity(node) < 0.5) return;
    const halfSize = Math.min(3, radius / 2);
    for (const slope of [-1, 1]) {
      context.moveTo(x[node] + radius - halfSize, y[node] - radius - slope * halfSize);
      context.lineTo(x[node] + radius + halfSize, y[node] - radius + slope * halfSize);
    }
  });
  context.stroke();
}

/** Draws labels in order of priority: the selected node, edge values, then the other nodes if they fit. */
export function drawLabels(surface, scene, { x, y, getOuterRadius }, selectedNode) {
  const isVisible = (node) => x[node] > 0 && x[node] < surface.width && y[node] > 0 && y[node] < surface.height;
  const visibleNodes = [...scene.ids.keys()].filter(isVisible);
  const obstacles = (visibleNodes.length > MAX_OBSTACLES ? [] : visibleNodes)
    .filter((node) => (scene.opacity?.[node] ?? 1) > 0.3 && (scene.size?.[node] ?? 1) > 0.5)
    .map((node) => ({ x: x[node], y: y[node], halfWidth: getOuterRadius(node), halfHeight: getOuterRadius(node) }));
  const writer = new LabelWriter(surface, obstacles);
  const writeName = (node) =>
    writer.writeLabel((scene.names ?? scene.ids)[node], (halfWidth, halfHeight) => {
      const [offsetX, offsetY] = [getOuterRadius(node) + halfWidth + 2, getOuterRadius(node) + halfHeight + 3];
      return [[0, offsetY], [0, -offsetY], [offsetX, 0], [-offsetX, 0]].map(([dx, dy]) => [x[node] + dx, y[node] + dy]);
    });
  if (selectedNode !== undefined) writeName(selectedNode);

  let remainingLabels = MAX_EDGE_LABELS;
  scene.edge_value?.forEach((value, edge) => {
    const [source, target] = getEndpoints(scene, edge);
    const isSelfLoop = source === target;
    const isTooShort = !isSelfLoop && Math.hypot(x[target] - x[source], y[target] - y[source]) < 26;
    if (Number.isNaN(value) || isTooShort || remainingLabels-- < 0) return;
    const offsetY = isSelfLoop ? 2 * getOuterRadius(target) + 20 : 0;
    const getPoint = (t) => [x[source] + t * (x[target] - x[source]), y[source] + t * (y[target] - y[source]) - offsetY];
    writer.writeLabel(formatNumber(Number(value.toPrecision(2))), () => EDGE_LABEL_FRACTIONS.map(getPoint));
  });

  const hasLabel = (node) => scene.label_mask?.[node] ?? (scene.opacity?.[node] ?? 1) > 0.3;
  const nodes = visibleNodes.filter((node) => node !== selectedNode && hasLabel(node));
  const maxLabels = scene.label_mask ? MAX_NODE_LABELS : (surface.width * surface.height) / PIXELS_PER_NODE_LABEL;
  if (nodes.length <= maxLabels) nodes.forEach(writeName);
}

/** Animates dots along the edges, one value of `edge_wave` at a time. */
export function drawMessages({ context, foreground }, scene, { x, y }, timeMs) {
  const waveCount = scene.edge_wave.reduce((maximum, wave) => Math.max(maximum, wave), -1) + 1;
  const phase = (timeMs / WAVE_DURATION_MS) % (waveCount + 0.5);
  const [currentWave, progress] = [Math.floor(phase), phase % 1];
  context.fillStyle = foreground;
  let remainingMessages = MAX_ANIMATED_MESSAGES;
  scene.edge_wave.forEach((wave, edge) => {
    if (wave !== currentWave || remainingMessages-- < 0) return;
    const [source, target] = getEndpoints(scene, edge);
    const interpolate = (axis) => axis[source] + (axis[target] - axis[source]) * progress;
    fillMarker(context, interpolate(x), interpolate(y), 2.5);
  });
}
