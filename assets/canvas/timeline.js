// The playback controls, and an epoch slider on top of the learning curve.
import { NEUTRAL, createElement, resetSurface } from "./dom.js";
import { LabelWriter } from "./labels.js";

const ICON_PATHS = {
  play: "M5 3l9 5-9 5z",
  pause: "M4 3h3v10H4zM9 3h3v10H9z",
  back: "M3 3h2v10H3zM13 3v10L6 8z",
  forward: "M11 3h2v10h-2zM3 3v10l7-5z",
};
const STEP_BY_KEY = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };
const SPEEDS = [0.25, 0.5, 1, 2, 4];
const THUMB_HALF_WIDTH = 7; // the inset of the slider's range
const HEADER_HEIGHT = 14; // above the slider, for labels; --header-height in canvas.css
const RESEED_HELP = "Train again with a new seed: new initial weights, noise and split";

function createIconButton(icon, title, onclick) {
  const button = createElement("button", { title, ariaLabel: title, onclick });
  button.innerHTML = `<svg viewBox="0 0 16 16"><path d="${ICON_PATHS[icon]}"/></svg>`;
  return button;
}

export class Timeline {
  /** `onInteraction` is called after every control that changes the state of `player`. */
  constructor(player, onInteraction, onReseed) {
    this.player = player;
    const createHandler = (action) => () => {
      action();
      onInteraction();
    };
    this.playButton = createIconButton("pause", "Pause", createHandler(() => player.togglePlayback()));
    this.canvas = createElement("canvas");
    this.slider = createElement("input", { type: "range", min: 0, ariaLabel: "Epoch" });
    this.slider.oninput = createHandler(() => player.seek(this.slider.valueAsNumber));
    this.slider.onkeydown = (event) => {
      if (!(event.key in STEP_BY_KEY) || event.altKey || event.metaKey) return;
      event.preventDefault();
      player.stepFrame(STEP_BY_KEY[event.key]);
      onInteraction();
    };
    this.readout = createElement("div", { className: "readout" });
    const options = SPEEDS.map((speed) => new Option(`${speed}×`, speed, false, speed === 1));
    const speedSelect = createElement("select", { title: "Playback speed", ariaLabel: "Playback speed" }, ...options);
    speedSelect.onchange = () => (player.speed = Number(speedSelect.value));
    this.root = createElement(
      "div",
      { className: "timeline" },
      createIconButton("back", "Step back", createHandler(() => player.stepFrame(-1))),
      this.playButton,
      createIconButton("forward", "Step forward", createHandler(() => player.stepFrame(1))),
      createElement("div", { className: "track" }, this.canvas, this.slider),
      this.readout,
      speedSelect,
      createElement("button", { title: RESEED_HELP, onclick: onReseed }, "Reseed"),
    );
  }

  render(status, epoch) {
    this.root.style.display = status.total_epochs ? "" : "none"; // An already trained model has no epochs.
    const isPlaying = this.player.mode === "playing";
    this.playButton.title = this.playButton.ariaLabel = isPlaying ? "Pause" : "Play";
    this.playButton.querySelector("path").setAttribute("d", ICON_PATHS[isPlaying ? "pause" : "play"]);
    Object.assign(this.slider, { max: status.total_epochs, value: epoch });
    const note = epoch === status.best_epoch ? "★ best on validation" : status.finished ? "" : "training…";
    this.readout.replaceChildren(`epoch ${epoch} of ${status.total_epochs}`, createElement("small", {}, note));
    this.drawCurves(status);
  }

  drawCurves(status) {
    const surface = resetSurface(this.canvas);
    const { context, width, height } = surface;
    const [curve, previousCurve] = status.curves;
    const maxValue = Math.max(status.curve_min_top, ...curve.filter(Number.isFinite));
    const getX = (epoch) => THUMB_HALF_WIDTH + (epoch / status.total_epochs) * (width - 2 * THUMB_HALF_WIDTH);
    const getY = (value) => height - 4 - (Math.max(0, value) / (maxValue || 1)) * (height - HEADER_HEIGHT - 8);
    for (const [values, color, dash] of [[previousCurve, NEUTRAL, [3, 3]], [curve, status.curve_color, []]]) {
      Object.assign(context, { strokeStyle: color, lineWidth: 1.5 }).setLineDash(dash);
      context.beginPath();
      values.forEach((value, epoch) => context.lineTo(getX(epoch), getY(value)));
      context.stroke();
    }
    const [writer, y] = [new LabelWriter(surface), HEADER_HEIGHT / 2];
    const starX = status.best_epoch === null ? 0 : getX(status.best_epoch);
    if (status.best_epoch !== null) writer.writeLabel("★", () => [[starX, y]]);
    context.globalAlpha = 0.8;
    const label = status.curve_label + (previousCurve.length ? " (dashed: previous run)" : "");
    const getCandidates = (halfWidth) => [[halfWidth, y], [width - halfWidth, y]];
    writer.writeLabel(label, getCandidates, Math.max(starX, width - starX) - 2 * THUMB_HALF_WIDTH);
  }
}
