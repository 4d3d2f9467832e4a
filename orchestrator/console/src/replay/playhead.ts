// The position of a replay. The video keeps the time where there is one, and a clock elsewhere.
import { type Span, spanAt } from '../log/moments';
import type { Row } from '../log/useLog';

export class Playhead {
  ms = 0;
  playing = false;
  speed = 1;
  durationMs = 0;
  /** Jumped over while playing. */
  skipped: readonly Span[] = [];
  /** The reader's last jump. Several entries can share a moment, so it may name one. */
  jumped: { ms: number; seq?: number } = { ms: 0 };

  #video: HTMLVideoElement | null = null;
  #frame = 0;
  #listeners = new Set<() => void>();

  subscribe(listener: () => void) {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  attach = (video: HTMLVideoElement | null) => {
    this.#video = video;
  };

  /** Brings a video that has just loaded to the position. */
  resume = () => this.#seek(this.ms);

  jump(ms: number, seq?: number) {
    this.jumped = { ms: Math.max(0, Math.round(ms)), seq };
    this.#seek(this.jumped.ms);
  }

  /** The entry that the reader jumped to, for as long as the position is still there. */
  get seq() {
    return this.jumped.ms === this.ms ? this.jumped.seq : undefined;
  }

  /** Whether an entry is at or before the position. */
  hasReached = (row: Row) => (this.seq ? row.entry.seq <= this.seq : row.ms <= this.ms);

  setSpeed(speed: number) {
    this.speed = speed;
    this.#update();
  }

  pause() {
    cancelAnimationFrame(this.#frame);
    this.playing = false;
    this.#update();
  }

  toggle() {
    if (this.playing) return this.pause();
    this.playing = true;
    this.#seek(this.ms >= this.durationMs ? 0 : this.ms);
    this.#advance(performance.now());
  }

  get isPastVideo() {
    return this.ms >= (this.#video?.duration ?? NaN) * 1000;
  }

  get #videoInCharge() {
    const video = this.#video;
    return video && !video.error && !video.ended && this.ms < video.duration * 1000 ? video : null;
  }

  #seek(ms: number) {
    this.ms = ms;
    if (this.#video?.readyState) this.#video.currentTime = ms / 1000;
    this.#update();
  }

  #advance(before: number) {
    this.#frame = requestAnimationFrame(() => {
      const now = performance.now();
      const video = this.#videoInCharge;
      this.ms = Math.round(
        video ? video.currentTime * 1000 : this.ms + (now - before) * this.speed,
      );
      if (this.ms >= this.durationMs) {
        this.ms = this.durationMs;
        return this.pause();
      }
      const idle = spanAt(this.skipped, this.ms);
      if (idle) this.#seek(idle.endMs);
      else this.#update();
      this.#advance(now);
    });
  }

  #update() {
    const video = this.#video;
    if (video) {
      if (video.playbackRate !== this.speed) video.playbackRate = this.speed;
      if (!this.playing) video.pause();
      // A pause or a reload rejects a play that is still starting, which is no failure.
      else if (video.paused && this.#videoInCharge) video.play().catch(() => undefined);
    }
    for (const listener of this.#listeners) listener();
  }
}
