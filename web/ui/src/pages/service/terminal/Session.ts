// The client's side of the protocol in docs/terminals.md.
import type { Schemas } from "../../../api/types";

/** The most data that either side may have unacknowledged. */
export const windowBytes = 256 << 10;
const frameBytes = 32 << 10;

export interface Listener {
  notice: (text: string) => void;
  started: () => void;
  /** `consumed` lets the master send more. */
  output: (data: Uint8Array, consumed: () => void) => void;
  ended: (end: { code: number } | { failure: string }) => void;
}

const encoder = new TextEncoder();

export class Session {
  private started = false;
  private credit = windowBytes;
  private consumed = 0;
  private readonly input: Uint8Array[] = [];

  constructor(
    private readonly transmit: (message: Uint8Array<ArrayBuffer>) => void,
    private readonly listener: Listener,
  ) {}

  request(command: Schemas["Exec"]): void {
    this.send("r", JSON.stringify(command));
  }

  resize(size: { Rows: number; Columns: number }): void {
    if (this.started) this.send("w", JSON.stringify(size));
  }

  /** Sends input as fast as the command takes it. */
  type(data: Uint8Array): void {
    this.input.push(data);
    this.drain();
  }

  receive(message: Uint8Array): void {
    const payload = message.subarray(1);
    const text = (): string => new TextDecoder().decode(payload);
    switch (String.fromCharCode(message[0] ?? 0)) {
      case "o":
      case "e":
        return this.listener.output(payload, () => this.acknowledge(payload.length));
      case "a":
        this.credit += Number(text());
        return this.drain();
      case "s":
        this.started = true;
        this.listener.started();
        return this.drain();
      case "n":
        return this.listener.notice(text());
      case "x":
        return this.listener.ended({ code: Number(text()) });
      case "!":
        return this.listener.ended({ failure: (JSON.parse(text()) as Schemas["Error"]).Message });
    }
  }

  private acknowledge(size: number): void {
    this.consumed += size;
    if (this.consumed < windowBytes / 4) return;
    this.send("a", String(this.consumed));
    this.consumed = 0;
  }

  private drain(): void {
    while (this.started && this.credit > 0) {
      const data = this.input.shift();
      if (!data) return;
      const size = Math.min(data.length, this.credit, frameBytes);
      if (size < data.length) this.input.unshift(data.subarray(size));
      this.credit -= size;
      this.send("i", data.subarray(0, size));
    }
  }

  private send(kind: string, payload: string | Uint8Array): void {
    const data = typeof payload === "string" ? encoder.encode(payload) : payload;
    const message = new Uint8Array(1 + data.length);
    message[0] = kind.charCodeAt(0);
    message.set(data, 1);
    this.transmit(message);
  }
}
