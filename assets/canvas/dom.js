// DOM and 2D canvas utilities.
export const NEUTRAL = "#8A919E";

/** String children are inserted as text, never as markup, because they can come from users' files. */
export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
export const formatNumber = (value) => String(Number(value.toPrecision(Math.abs(value) < 1000 ? 3 : 6)));

/** Clears `canvas`, and returns its 2D context scaled to CSS pixels, its size and the theme's colours. */
export function resetSurface(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const ratio = window.devicePixelRatio;
  const size = { width: Math.round(width * ratio), height: Math.round(height * ratio) };
  if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
  const context = canvas.getContext("2d");
  const style = getComputedStyle(canvas);
  context.reset();
  context.scale(ratio, ratio);
  context.font = `12px ${style.fontFamily}`;
  context.textBaseline = "middle";
  const background = style.getPropertyValue("--st-background-color");
  return { context, width, height, foreground: style.color, background };
}

export function truncateText(context, text, maxWidth) {
  let result = text.slice(0, 80);
  while (result.length > 2 && context.measureText(result).width > maxWidth) result = `${result.slice(0, -2)}…`;
  return result;
}

/** Caches `compute(key)` by the identity of `key`, until `key` is garbage-collected. */
export function memoize(compute) {
  const cache = new WeakMap();
  return (key) => cache.get(key) ?? cache.set(key, compute(key)).get(key);
}
