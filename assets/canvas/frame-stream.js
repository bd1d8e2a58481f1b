// Polls the server for frames while the run trains: the client of explorer/visualization/frame_stream.py.
// Frames refer to chunks by id, so data that frames share is transferred once and keeps its identity.
const TYPED_ARRAYS = { int8: Int8Array, int16: Int16Array, int32: Int32Array, float32: Float32Array };
const IDLE_PREFETCH_DELAY_MS = 250;
const RETRY_DELAY_MS = 1000;
const sleep = (durationMs) => new Promise((resolve) => setTimeout(resolve, durationMs));

/** Converts each {type, bytes} in `value` to a typed array. */
function decodeArrays(value) {
  if (Array.isArray(value)) return value.map(decodeArrays);
  if (value?.bytes === undefined) return value;
  const binary = atob(value.bytes);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  return new TYPED_ARRAYS[value.type](bytes.buffer);
}

const REPLACED = Symbol("The server has replaced the stream, and the page will receive a new URL.");
const UNREACHABLE = Symbol("The network or a proxy has failed.");

async function fetchBody(url, signal) {
  try {
    const response = await fetch(url, { signal });
    if (response.status === 204) return REPLACED;
    return response.ok ? await response.json() : UNREACHABLE;
  } catch (error) {
    if (error instanceof TypeError || signal.aborted) return UNREACHABLE;
    throw error;
  }
}

export class FrameStream {
  frames = new Map(); // by epoch
  chunks = new Map(); // by id
  status = null;
  isUnreachable = false; // The last request failed, and will be retried.

  /**
   * `getPlayback` returns the query parameters `target` (the epoch on screen) and `idle`.
   * `pauseEpoch` is the epoch at which training should pause, or null.
   */
  constructor(url, getPlayback, onUpdate, pauseEpoch) {
    Object.assign(this, { url, getPlayback, onUpdate, pauseEpoch });
    this.poll();
  }

  /** Whether training has finished or paused, and every frame has arrived. */
  get isComplete() {
    const { status } = this;
    const hasStopped = status && (status.finished || status.epochs.at(-1) >= (this.pauseEpoch ?? Infinity));
    return Boolean(hasStopped) && status.epochs.every((epoch) => this.frames.has(epoch));
  }

  setPauseEpoch(epoch) {
    if (epoch === this.pauseEpoch) return;
    this.pauseEpoch = epoch;
    if (!this.status?.finished) this.poll();
  }

  close() {
    this.abortController?.abort();
  }

  async poll() {
    this.close();
    const { signal } = (this.abortController = new AbortController());
    do {
      const [isFirstRequest, playback] = [!this.frames.size, this.getPlayback()];
      const cached = [...this.frames.keys()];
      const query = new URLSearchParams({ cached, ...playback, until: this.pauseEpoch ?? "inf" });
      const body = await fetchBody(`${this.url}&${query}`, signal);
      if (signal.aborted || body === REPLACED) return;
      this.isUnreachable = body === UNREACHABLE;
      if (!this.isUnreachable) this.handleResponse(body);
      this.onUpdate();
      if (this.isUnreachable) await sleep(RETRY_DELAY_MS);
      // Without playback, the side panels take priority over prefetching the other frames.
      else if (isFirstRequest && playback.idle) await sleep(IDLE_PREFETCH_DELAY_MS);
    } while (this.isUnreachable || !this.isComplete);
  }

  handleResponse({ status, chunks, frames }) {
    for (const [id, chunk] of Object.entries(chunks)) this.chunks.set(id, decodeArrays(chunk));
    const resolveChunks = (pane) =>
      Object.fromEntries(Object.entries(pane).map(([key, id]) => [key, this.chunks.get(id)]));
    for (const frame of frames) this.frames.set(frame.epoch, { ...frame, panes: frame.panes.map(resolveChunks) });
    this.status = { ...status, curves: decodeArrays(status.curves) };
  }
}
