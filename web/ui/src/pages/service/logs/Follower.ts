import { messageOf } from "../../../api/client";
import { Bookmark, type RawLine } from "./lines";
import { byTime, lineOf, readRun, type Line, type Run } from "./read";

export const mostLines = 5000;
/** A run that is no longer followed keeps its place, since it may come back. */
const mostBookmarks = 100;
const tail = 300;
const drawMillis = 150;
const pollMillis = 1000;
const retryMillis = 3000;

export interface Output {
  lines: Line[];
  /** Why some instances cannot be read just now. */
  failures: string[];
}

interface Reader {
  bookmark: Bookmark;
  stop: AbortController;
  streams: boolean;
}

/** Over HTTP/1.1 a browser has six connections to a master, and streams must not take those that the page needs. */
function mayStream(runs: number): boolean {
  const [page] = performance.getEntriesByType("navigation");
  return runs <= 2 || (page instanceof PerformanceNavigationTiming && page.nextHopProtocol === "h2");
}

/** Merges the output of a changing set of runs, and keeps the newest lines. */
export class Follower {
  private readonly readers = new Map<string, Reader>();
  private readonly failures = new Map<string, string>();
  private lines: Line[] = [];
  private fresh: [RawLine, string][] = [];
  private lastID = 0;
  private timer?: number;

  constructor(private readonly show: (output: Output) => void) {}

  follow(runs: Run[]): void {
    const streams = mayStream(runs.length);
    for (const [route, reader] of this.readers) {
      if (reader.streams !== streams || !runs.some((run) => run.route === route)) reader.stop.abort();
      if (reader.stop.signal.aborted && this.readers.size > mostBookmarks) this.readers.delete(route);
    }
    for (const run of runs) {
      const old = this.readers.get(run.route);
      if (old && !old.stop.signal.aborted) continue;
      const reader = { bookmark: old?.bookmark ?? new Bookmark(), stop: new AbortController(), streams };
      this.readers.set(run.route, reader);
      void this.keepReading(run, reader);
    }
  }

  private async keepReading(run: Run, reader: Reader): Promise<void> {
    const { signal } = reader.stop;
    while (!signal.aborted) {
      try {
        await this.read(run, reader);
      } catch (error) {
        this.setFailure(run, signal.aborted ? undefined : `${run.name}: ${messageOf(error)}`);
      }
      await new Promise((resolve) => setTimeout(resolve, this.failures.has(run.route) ? retryMillis : pollMillis));
    }
    this.setFailure(run, undefined);
  }

  private async read(run: Run, { bookmark, stop, streams }: Reader): Promise<void> {
    let mustOverlap = !bookmark.isAtStart;
    const isNew = bookmark.reading();
    await readRun(run, { tail, follow: streams, signal: stop.signal }, (lines) => {
      this.setFailure(run, undefined);
      for (const line of lines) {
        const unseen = isNew(line);
        if (unseen && mustOverlap) this.add({ ...line, stderr: false, text: "\x1b[33m… lines may be missing here" }, run);
        if (unseen) this.add(line, run);
        mustOverlap = false;
      }
    });
  }

  private add(line: RawLine, run: Run): void {
    this.fresh.push([line, run.name]);
    if (this.fresh.length > 2 * mostLines) this.fresh = this.fresh.slice(-mostLines);
    this.drawSoon();
  }

  private setFailure(run: Run, failure: string | undefined): void {
    if (this.failures.get(run.route) === failure) return;
    if (failure === undefined) this.failures.delete(run.route);
    else this.failures.set(run.route, failure);
    this.drawSoon();
  }

  private drawSoon(): void {
    this.timer ??= window.setTimeout(() => {
      this.timer = undefined;
      const added = this.fresh.splice(0).map(([line, source]) => lineOf(line, source, ++this.lastID));
      this.lines = [...this.lines, ...added].sort(byTime).slice(-mostLines);
      this.show({ lines: this.lines, failures: [...this.failures.values()] });
    }, drawMillis);
  }
}
