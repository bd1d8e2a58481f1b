// Playback state. Small runs finish almost instantly, so playback has its own clock, independent of training.
const FRAME_DURATION_MS = 90;

export class Player {
  speed = 1;
  stream = null; // the current FrameStream
  previousEpochs = [];
  mode = "playing"; // "playing", "paused" or "ended"
  targetEpoch = 0;
  blend = 0; // progress toward the next frame, from 0 to 1

  /** Pauses at `epoch`, or plays from the start if it is null. */
  jumpTo(epoch) {
    Object.assign(this, { targetEpoch: epoch ?? 0, blend: 0, mode: epoch == null ? "playing" : "paused" });
  }

  /** Shows the state in which playback ends. */
  jumpToEnd(bestEpoch) {
    Object.assign(this, { targetEpoch: bestEpoch, blend: 0, mode: "ended" });
  }

  /** Replaces the stream. For the same run, the timeline stays usable until the first response. */
  setStream(stream, isSameRun) {
    this.previousEpochs = isSameRun ? this.epochs : [];
    this.stream = stream;
  }

  get epochs() {
    return this.stream?.status?.epochs ?? this.previousEpochs;
  }

  /** Whether playback is paused at an epoch that training has not reached yet. */
  get isSeeking() {
    return this.mode === "paused" && !this.stream.status?.finished && !(this.targetEpoch <= this.epochs.at(-1));
  }

  get epoch() {
    return this.epochs.findLast((epoch) => epoch <= this.targetEpoch);
  }

  get nextEpoch() {
    return this.epochs.find((epoch) => epoch > this.targetEpoch);
  }

  get isAtEnd() {
    return Boolean(this.stream.status?.finished) && this.nextEpoch === undefined;
  }

  /** Pauses at the frame nearest to `epoch`. */
  seek(epoch) {
    const getDistance = (other) => Math.abs(other - epoch);
    this.jumpTo(this.epochs.reduce((best, other) => (getDistance(other) < getDistance(best) ? other : best), 0));
  }

  stepFrame(direction) {
    if (direction < 0) return this.jumpTo(this.epochs.findLast((epoch) => epoch < this.epoch) ?? 0);
    this.jumpTo(this.nextEpoch ?? this.epoch ?? 0);
    // Paused training stays one frame ahead, so that the next step has no latency.
    if (this.stream.pauseEpoch !== null) this.stream.setPauseEpoch(this.targetEpoch + 1);
  }

  togglePlayback() {
    if (this.mode === "playing") {
      this.jumpTo(this.epoch ?? 0);
      return this.stream.setPauseEpoch(this.targetEpoch + 1);
    }
    if (this.mode === "ended" || this.isAtEnd) this.targetEpoch = 0;
    this.mode = "playing";
    this.stream.setPauseEpoch(null);
  }

  /** Returns whether playback can continue without waiting for more frames. */
  advanceClock(elapsedMs) {
    if (this.mode !== "playing") return false;
    this.blend += (elapsedMs * this.speed) / FRAME_DURATION_MS;
    while (this.blend >= 1 && this.stream.frames.has(this.nextEpoch)) {
      this.targetEpoch = this.nextEpoch;
      this.blend -= 1;
    }
    if (this.stream.frames.has(this.nextEpoch)) return true;
    this.blend = 0;
    if (this.isAtEnd) {
      Object.assign(this, { targetEpoch: this.stream.status.best_epoch ?? this.targetEpoch, mode: "ended" });
    }
    return false;
  }
}
