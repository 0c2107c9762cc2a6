import { expect, test } from "vitest";
import type { HistoryRecord } from "../api/types";
import { withoutRepeats } from "./activity";

function record(ID: string, Kind: HistoryRecord["Kind"], Type: string, ServiceID: string, Message = ""): HistoryRecord {
  return { ID, Kind, Type, ServiceID, Message, At: "" };
}

test("a submission is told once, and a job's progress does not crowd out the rest", () => {
  const records = [
    record("latest of a", "event", "task.succeeded", "aaaa"),
    record("failure", "event", "task.failed", "aaaa"),
    record("earlier of a", "event", "task.succeeded", "aaaa"),
    record("latest of b", "event", "task.succeeded", "bbbb"),
    record("audit", "audit", "job.loadtest", "web", "submitted load test cccc of prod/web"),
    record("audited", "event", "job.submitted", "cccc"),
    record("stop", "audit", "job.stop", "bbbb", "stopped job bbbb"),
    record("tick", "event", "job.submitted", "bbbb"),
  ];
  expect(withoutRepeats(records).map((each) => each.ID)).toEqual([
    "latest of a",
    "failure",
    "latest of b",
    "audit",
    "stop",
    "tick",
  ]);
});
