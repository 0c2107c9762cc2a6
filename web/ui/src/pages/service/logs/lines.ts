// From the chunks of an instance's output to whole lines, each seen once.
import type { Schemas } from "../../../api/types";

export interface RawLine {
  /** Nanoseconds since 1970, by the host's clock. */
  at: bigint;
  stderr: boolean;
  text: string;
}

export const longestLine = 4000;

const stampPattern = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d) /;

function cutStamp(part: string): { at?: bigint; text: string } {
  const [stamp, seconds, fraction = "", zone] = stampPattern.exec(part) ?? [];
  const millis = Date.parse(`${seconds}${zone}`);
  if (!stamp || Number.isNaN(millis)) return { text: part };
  return { at: BigInt(millis) * 1_000_000n + BigInt(fraction.padEnd(9, "0")), text: part.slice(stamp.length) };
}

/** Splits one reading of one stream. A chunk may end in the middle of a line, or of a character. */
class StreamSplitter {
  private readonly decoder = new TextDecoder();
  private open?: RawLine;
  private lastAt = 0n;

  constructor(private readonly stderr: boolean) {}

  add(data: Uint8Array): RawLine[] {
    const lines: RawLine[] = [];
    for (const part of this.decoder.decode(data, { stream: true }).match(/[^\n]*\n|[^\n]+/g) ?? []) {
      const cut = cutStamp(part);
      // An engine repeats a long line's time before each part of it.
      const text = !this.open || cut.at === this.open.at ? cut.text : part;
      this.open ??= { at: (this.lastAt = cut.at ?? this.lastAt), stderr: this.stderr, text: "" };
      this.open.text = (this.open.text + text.replace(/\n$/, "")).slice(0, longestLine + 1);
      if (part.endsWith("\n")) lines.push(...this.flush());
    }
    return lines;
  }

  flush(): RawLine[] {
    const line = this.open;
    this.open = undefined;
    return line ? [line] : [];
  }
}

export class Splitter {
  private readonly stdout = new StreamSplitter(false);
  private readonly stderr = new StreamSplitter(true);

  add(chunk: Schemas["LogChunk"]): RawLine[] {
    const data = Uint8Array.from(atob(chunk.Data ?? ""), (byte) => byte.charCodeAt(0));
    return (chunk.Stderr ? this.stderr : this.stdout).add(data);
  }

  /** The lines that the output ended in the middle of. */
  flush(): RawLine[] {
    return [...this.stdout.flush(), ...this.stderr.flush()];
  }
}

/** How far an instance's output has been seen. Times rise only within a stream, so each has its own place. */
export class Bookmark {
  private readonly places = { stdout: { at: -1n, count: 0 }, stderr: { at: -1n, count: 0 } };

  get isAtStart(): boolean {
    return this.places.stdout.count + this.places.stderr.count === 0;
  }

  /** Returns a test for the lines of one reading, which passes those that are new and moves on past them. */
  reading(): (line: RawLine) => boolean {
    const behind = structuredClone(this.places);
    return ({ at, stderr }) => {
      const stream = stderr ? "stderr" : "stdout";
      const old = behind[stream];
      if (at < old.at || (at === old.at && old.count-- > 0)) return false;
      old.at = -1n; // caught up, so a clock that is set back hides nothing
      const place = this.places[stream];
      this.places[stream] = { at, count: at === place.at ? place.count + 1 : 1 };
      return true;
    };
  }
}
