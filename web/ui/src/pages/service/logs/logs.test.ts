import { expect, test } from "vitest";
import { plainText, spansOf, withoutEscapes } from "./ansi";
import { Bookmark, longestLine, Splitter, type RawLine } from "./lines";

const stamp = (nanos: number): string => `1970-01-01T00:00:00.${String(nanos).padStart(9, "0")}Z `;
const chunk = (data: string | Buffer, Stderr = false): { Data: string; Stderr: boolean } => ({
  Data: Buffer.from(data).toString("base64"),
  Stderr,
});

test("lines are made whole across chunks, characters and streams", () => {
  const splitter = new Splitter();
  const first = Buffer.from(`${stamp(1)}café\n`);
  const chunks = [
    chunk(first.subarray(0, -2)),
    chunk(`${stamp(2)}oops\n`, true),
    chunk(first.subarray(-2)),
    chunk(`${stamp(3)}long `),
    chunk(`${stamp(3)}line\n${stamp(4)}end`),
  ];
  expect([...chunks.flatMap((each) => splitter.add(each)), ...splitter.flush()]).toEqual([
    { at: 2n, stderr: true, text: "oops" },
    { at: 1n, stderr: false, text: "café" },
    { at: 3n, stderr: false, text: "long line" },
    { at: 4n, stderr: false, text: "end" },
  ]);
});

test("a line that never ends takes bounded memory", () => {
  const splitter = new Splitter();
  for (let i = 0; i < 5; i++) splitter.add(chunk("x".repeat(longestLine)));
  expect(splitter.flush()[0]?.text).toHaveLength(longestLine + 1);
});

test("reading again repeats nothing, even among lines of one time", () => {
  const bookmark = new Bookmark();
  const read = (...times: number[]): number[] =>
    times
      .map((at): RawLine => ({ at: BigInt(at), stderr: false, text: "" }))
      .filter(bookmark.reading())
      .map((line) => Number(line.at));
  expect(read(1, 2, 2)).toEqual([1, 2, 2]);
  expect(read(1, 2, 2, 2, 3)).toEqual([2, 3]);
  expect(read(2, 3)).toEqual([]);
});

test("colours are kept and other codes are dropped", () => {
  expect(spansOf("\x1b[1;31mfailed\x1b[0m ok \x1b[38;5;31mx")).toEqual([
    { text: "failed", colour: "bad", bold: true },
    { text: " ok " },
    { text: "x" },
  ]);
  expect(plainText("10%\r\x1b[2K\x1b]0;title\x07100%\x00 <b>\r")).toBe("100% <b>");
});

test("a record loses its escape codes and the marks that turn text around, but no words", () => {
  expect(withoutEscapes("\x1b[31mred\x1b]0;title\x07 \u202e10%\r20%\nnext")).toBe("red 10% 20%\nnext");
});
