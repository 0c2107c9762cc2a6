import type { HistoryRecord } from "../../api/types";
import { lineOf, type Line } from "../service/logs/read";

/** Turns records, newest first, into lines. A line's ID is its time, so that it rises and is the same in the next reading. */
export function linesOf(records: HistoryRecord[], name: string): Line[] {
  let id = 0;
  return records.toReversed().map((record) => {
    const millis = Date.parse(record.At);
    id = Math.max(id + 1, millis * 1000);
    const raw = { at: BigInt(millis) * 1_000_000n, stderr: record.Type === "stderr", text: record.Message };
    return lineOf(raw, `${name} ${record.Index ?? 0}`, id);
  });
}
