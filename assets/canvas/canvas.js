// The canvas component: a caption, panes, a legend and a timeline. explorer/app/canvas.py mounts it.
// Interaction is handled in the browser, and playback events to Python are debounced.
import { BarsPane } from "./bars-pane.js";
import { connection } from "./connection.js";
import { createElement } from "./dom.js";
import { FrameStream } from "./frame-stream.js";
import { GraphPane } from "./graph-pane.js";
import { Legend } from "./legend.js";
import { getIndexById } from "./pane.js";
import { Player } from "./player.js";
import { createSearchBox } from "./search.js";
import { Timeline } from "./timeline.js";

const PANE_CLASSES = { graph: GraphPane, bars: BarsPane };
const DEBOUNCE_MS = 120;
const MIN_REPORT_INTERVAL_MS = 1200; // during playback
const TRAINING_FRAME_MS = 45; // the minimum while the run trains, because drawing competes with it for the CPU
const DISCONNECTED_CAPTION = "Disconnected from the server. Reconnecting…";
const playedRuns = new Set(); // keys of the runs whose playback has ended in this tab
const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");
const emitReady = () => dispatchEvent(new Event("canvasready"));

export default function mountCanvas({ parentElement, data, setStateValue }) {
  const view = (parentElement.canvas ??= new CanvasView());
  if (!view.root.isConnected) parentElement.append(view.root);
  view.setStateValue = setStateValue;
  view.setData(data);
  view.root.dataset.pageRun = data.run; // may follow data-run; see handleSliderCommit
  // Streamlit can call an earlier mount's cleanup after a later mount, while the canvas is still on the page.
  return () => setTimeout(() => view.root.isConnected || view.close());
}

class CanvasView {
  panes = [];
  selection = {}; // role ("node" or "pick") → id
  data = {};
  player = new Player();
  serverLatencyMs = 100; // from a playback event to its acknowledgement
  handleConnectionChange = () => this.scheduleRender(true);

  /** Fetches the new run's data directly, while assets/slider-priority.js delays Streamlit's messages. */
  handleSliderCommit = async (event) => {
    event.preventDefault();
    const url = new URL(this.data.next_run_url, location.href);
    const response = await fetch(url).catch(() => null);
    const data = response?.status === 200 ? await response.json() : null;
    if (!data || data.navigation_count !== this.data.navigation_count) return emitReady();
    history.pushState(history.state, "", `?${data.query}`); // A reload must not lose the run on the canvas.
    this.setData(data);
  };

  constructor() {
    this.caption = createElement("div", { className: "caption" }, "Starting…");
    this.paneContainer = createElement("div", { className: "panes" });
    this.tooltip = createElement("div", { className: "tooltip", hidden: true });
    this.legend = new Legend((color) => {
      this.highlightColor = color;
      this.panes.forEach((pane) => pane.repaint());
    });
    this.timeline = new Timeline(this.player, () => this.handleTimelineInput(), () => this.emitEvent("reseed"));
    const header = createElement("div", { className: "header" }, this.caption, createSearchBox(this));
    this.lagNotice = createElement("div", { className: "lag-notice", hidden: true });
    const children = [header, this.lagNotice, this.paneContainer, this.legend.root, this.timeline.root, this.tooltip];
    this.root = createElement("div", { className: "gnn-canvas", canvas: this }, ...children);
    Object.assign(this.root.dataset, { testid: "stage", state: "training", node: "", crashed: false });
    new ResizeObserver(() => this.scheduleRender(true)).observe(this.root);
  }

  /** Applies the component data, which Python sends on every rerun. */
  setData(data) {
    const previous = this.data;
    if (data.session === previous.session && data.revision < previous.revision) return;
    this.data = data;
    addEventListener("slidercommit", this.handleSliderCommit);
    connection.addEventListener("change", this.handleConnectionChange);
    this.root.style.setProperty("--height", `${data.height}px`);
    if (data.playback_time !== previous.playback_time && data.playback_time === this.reportEventTime) {
      this.serverLatencyMs = Date.now() - this.reportEventTime;
    }
    if (data.run !== previous.run || data.navigation_count !== previous.navigation_count) {
      const isRevisit = data.epoch === null && data.best_epoch !== null && playedRuns.has(data.run);
      if (isRevisit) this.player.jumpToEnd(data.best_epoch);
      else this.player.jumpTo(data.epoch);
      this.lastReport = null;
      this.reportTime = performance.now();
      this.root.dataset.state = "training";
    }
    if (data.session !== previous.session) Object.assign(this, { lastReport: null, selectionTime: 0 });
    if (data.source !== previous.source) this.panes = [];
    // The response to an earlier click must not overwrite a later one.
    if (data.selection_time >= (this.selectionTime ?? 0)) this.selection = { node: data.node, pick: data.pick };
    if (data.stream_url !== previous.stream_url) {
      this.openStream(data.stream_url, data.run === previous.run);
    }
    if (this.player.mode === "playing") this.stream.setPauseEpoch(null); // after Back from a paused state
    // A panel may have completed the run while the canvas was paused.
    if (data.best_epoch !== null && this.stream.isComplete && !this.stream.status.finished) this.stream.poll();
    const themeColor = getComputedStyle(this.root).color;
    if (themeColor !== this.themeColor) this.panes.forEach((pane) => pane.repaint());
    this.themeColor = themeColor;
    this.renderSelection();
    this.scheduleRender(true);
  }

  openStream(url, isSameRun) {
    const { player } = this;
    const getPlayback = () => ({ target: player.targetEpoch, idle: player.mode === "playing" ? "" : "yes" });
    const onUpdate = () => this.scheduleRender(true);
    this.stream?.close();
    const pauseEpoch = isSameRun ? this.stream.pauseEpoch : null;
    this.stream = new FrameStream(new URL(url, location.href), getPlayback, onUpdate, pauseEpoch);
    player.setStream(this.stream, isSameRun);
  }

  close() {
    this.stream?.close();
    this.data = {};
    removeEventListener("slidercommit", this.handleSliderCommit);
    connection.removeEventListener("change", this.handleConnectionChange);
    this.renderPanelLag(null);
  }

  /** Sends an event to Python, and returns its timestamp. Streamlit drops an event that equals the last. */
  emitEvent(name, value = null) {
    const time = Date.now();
    this.setStateValue(name, { value, time });
    return time;
  }

  selectItem(role, id) {
    this.selection[role] = id;
    this.selectionTime = this.emitEvent(role, id);
    this.renderSelection();
  }

  renderSelection() {
    this.selection.node ??= this.stream.status?.node;
    const hasNodeChanged = this.root.dataset.node !== (this.selection.node ?? "");
    Object.assign(this.root.dataset, { node: this.selection.node ?? "", pick: this.selection.pick ?? "" });
    for (const pane of this.panes) {
      if (hasNodeChanged && pane.selectedIndex !== undefined) pane.panIntoView(pane.selectedIndex);
      if (hasNodeChanged) pane.draw();
      pane.drawOverlay();
    }
  }

  /** `index` is the node or bar under the pointer, or undefined. */
  handleHover(pane, index, event) {
    const id = pane.scene.ids[index];
    this.tooltip.hidden = id === undefined;
    pane.overlay.style.cursor = id === undefined ? "" : "pointer";
    if (id !== undefined) {
      const [name, ...lines] = pane.getTooltipLines(index);
      this.tooltip.replaceChildren(createElement("b", {}, name), ...lines.map((line) => `\n${line}`));
      const box = this.root.getBoundingClientRect();
      const left = Math.min(event.clientX - box.left + 14, box.width - this.tooltip.offsetWidth);
      this.tooltip.style.translate = `${left}px ${event.clientY - box.top + 14}px`;
    }
    if (id === this.hovered?.id) return;
    this.hovered = { role: pane.role, id };
    this.panes.forEach((other) => other.drawOverlay());
  }

  /** Returns the viewport coordinates of a node or bar, for browser tests. */
  getClientPoint(id, role = "node") {
    const pane = this.panes.find((other) => other.role === role && getIndexById(other.scene.ids).has(id));
    const [x, y] = pane.getPoint(getIndexById(pane.scene.ids).get(id));
    const box = pane.overlay.getBoundingClientRect();
    return [box.left + x, box.top + y];
  }

  handleTimelineInput() {
    this.inputTime = performance.now();
    this.scheduleRender(true);
  }

  /** Requests an animation frame. `isDirty` also refreshes the caption, legend and timeline. */
  scheduleRender(isDirty) {
    this.isDirty ||= isDirty;
    this.animationFrameId ??= requestAnimationFrame((time) => {
      this.animationFrameId = null;
      if (!this.data.run) return;
      if (!connection.isReady || this.stream.isUnreachable) return this.renderDisconnected();
      const isPlaying = this.player.advanceClock(this.tickTime ? time - this.tickTime : 0);
      this.tickTime = isPlaying ? time : null;
      const isThrottled = isPlaying && !this.stream.status.finished && time - this.renderTime < TRAINING_FRAME_MS;
      if (isThrottled) return this.scheduleRender(false);
      this.renderTime = time;
      this.render();
      const animatedPanes = reducedMotion.matches ? [] : this.panes.filter((pane) => pane.scene.edge_wave);
      animatedPanes.forEach((pane) => pane.drawOverlay());
      if (this.reportPlayback() || isPlaying || animatedPanes.length) this.scheduleRender(false);
    });
  }

  renderDisconnected() {
    Object.assign(this, { tickTime: null, isDirty: true });
    this.caption.textContent = this.caption.title = DISCONNECTED_CAPTION;
    this.root.dataset.state = "disconnected";
  }

  /** Dims the page's panels while they show another epoch than `epoch`, and says which. */
  renderPanelLag(epoch) {
    const panelEpoch = this.player.epochs.findLast((other) => other <= (this.data.panel_epoch ?? -1));
    const isLagging = Boolean(this.data.has_epoch_panels) && epoch !== null && panelEpoch !== epoch;
    this.lagNotice.hidden = !isLagging || panelEpoch === undefined;
    this.lagNotice.textContent = `Dimmed panels: epoch ${panelEpoch}`;
    this.root.dataset.panelEpoch = panelEpoch ?? "";
    document.body.classList.toggle("gnn-panels-lag", isLagging);
  }

  render() {
    const { stream, player } = this;
    const [status, frame] = [stream.status, stream.frames.get(player.epoch)];
    if (!status) return;
    if (frame) this.renderPanes(frame, reducedMotion.matches ? undefined : stream.frames.get(player.nextEpoch));
    else if (!status.error) return;
    if (!this.isDirty && frame === this.renderedFrame && player.mode === this.renderedMode) return;
    Object.assign(this, { renderedFrame: frame, renderedMode: player.mode, isDirty: false });

    if (!frame) this.paneContainer.replaceChildren(...(this.panes = []));
    this.caption.textContent = this.caption.title = status.error ?? frame.caption;
    this.legend.render(frame?.panes ?? []);
    this.timeline.render(status, frame?.epoch ?? 0);
    if (this.selection.node == null && status.node != null) this.renderSelection();
    this.renderPanelLag(frame?.epoch ?? null);
    if (player.mode === "ended") playedRuns.add(this.data.run);
    if (this.root.dataset.run !== this.data.run) setTimeout(emitReady); // after this frame is painted
    const isPaused = player.mode === "paused" && !player.isSeeking;
    Object.assign(this.root.dataset, {
      run: this.data.run,
      epoch: frame?.epoch ?? 0,
      state: status.error ? "failed" : isPaused ? "paused" : status.finished ? "done" : "training",
      playback: player.mode,
      crashed: status.crashed,
    });
  }

  renderPanes(frame, nextFrame) {
    const previousPanes = this.panes;
    this.panes = frame.panes.map(({ kind }, index) =>
      previousPanes[index] instanceof PANE_CLASSES[kind] ? previousPanes[index] : new PANE_CLASSES[kind](this),
    );
    const paneCount = this.panes.length;
    if (previousPanes.length !== paneCount || this.panes.some((pane, index) => pane !== previousPanes[index])) {
      this.paneContainer.replaceChildren(...this.panes.map((pane) => pane.root));
      // More than three panes wrap into two rows.
      this.paneContainer.style.setProperty("--columns", paneCount > 3 ? Math.ceil(paneCount / 2) : 99);
    }
    // All widths are set first, because a pane measures its canvas when it draws.
    this.panes.forEach((pane, index) => (pane.root.style.flexGrow = frame.panes[index].relative_width));
    this.panes.forEach((pane, index) => pane.setScene(frame.panes[index], nextFrame?.panes[index], this.player.blend));
  }

  /** Tells Python which epoch the side panels should show. Returns whether a report is still pending. */
  reportPlayback() {
    const { player, stream } = this;
    if (!stream.frames.has(player.epoch)) return false;
    const { run, navigation_count } = this.data;
    const mode = player.isSeeking ? "seeking" : player.mode;
    const report = { run, navigation_count, epoch: player.epoch, mode, finished: stream.status.finished };
    if (JSON.stringify(report) === this.lastReport) return false;
    // During playback, reports are throttled in proportion to the server's latency.
    const now = performance.now();
    const intervalMs = Math.max(MIN_REPORT_INTERVAL_MS, 10 * this.serverLatencyMs);
    const isThrottled = player.mode === "playing" && now - this.reportTime < intervalMs;
    if (isThrottled || now - this.inputTime < DEBOUNCE_MS) return true;
    Object.assign(this, { lastReport: JSON.stringify(report), reportTime: now });
    this.reportEventTime = this.emitEvent("playback", report);
    return false;
  }
}
