import { expect, test, vi } from "vitest";
import { Session, windowBytes } from "./Session";

function open(): { session: Session; sent: Buffer[]; unread: (() => void)[]; ended: unknown } {
  const [sent, unread, ended] = [[] as Buffer[], [] as (() => void)[], vi.fn()];
  const session = new Session((message) => sent.push(Buffer.from(message)), {
    notice: vi.fn(),
    started: vi.fn(),
    ended,
    output: (_, consumed) => unread.push(consumed),
  });
  return { session, sent, unread, ended };
}

test("input waits for the start, and then for acknowledgements", () => {
  const { session, sent } = open();
  const total = (): number => sent.reduce((sum, message) => sum + message.length - 1, 0);
  session.type(new Uint8Array(windowBytes + 100));
  session.resize({ Rows: 1, Columns: 1 });
  expect(sent).toEqual([]);
  session.receive(Buffer.from("s"));
  expect(total()).toBe(windowBytes);
  session.receive(Buffer.from("a60"));
  expect(total()).toBe(windowBytes + 60);
});

test("output is acknowledged only once it has been drawn", () => {
  const { session, sent, unread } = open();
  session.receive(Buffer.from(`o${"x".repeat(100_000)}`));
  expect(sent).toEqual([]);
  unread.forEach((consumed) => consumed());
  expect(sent.map(String)).toEqual(["a100000"]);
});

test("a refusal is passed on in the master's words", () => {
  const { session, ended } = open();
  session.receive(Buffer.from('!{"Kind":"conflict","Message":"it is stopped"}'));
  expect(ended).toHaveBeenCalledWith({ failure: "it is stopped" });
});
