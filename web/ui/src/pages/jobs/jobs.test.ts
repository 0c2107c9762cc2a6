import { expect, test } from "vitest";
import type { HistoryRecord, Job, Schemas } from "../../api/types";
import { percent } from "../../format";
import { unbrokenRuns } from "../../kit/plot";
import { linesOf } from "./output";
import { latencies, rates } from "./series";
import { progressOf, timeTaken } from "./standing";

const start = "2026-01-01T00:00:00Z";

function job(more: Partial<Job>): Job {
  const names = { ID: "j", Name: "j", Path: "a/j", AppID: "a", PoolID: "default", SubmittedAt: start };
  return { ...names, Kind: "tasks", State: "running", Succeeded: 0, Failed: 0, Running: 0, ...more };
}

test.each<[Partial<Job>, string]>([
  [{ Count: 10, Succeeded: 4, Failed: 1, Running: 2 }, "4 of 10 tasks succeeded, 1 failed, 2 running, 3 to go"],
  [{ Count: 10, Succeeded: 4, State: "stopped" }, "4 of 10 tasks succeeded, 6 not done"],
  [{ Kind: "work", Amount: 1, Succeeded: 1, State: "succeeded" }, "1 of 1 unit succeeded"],
  [{ Kind: "load", DurationSeconds: 120, State: "queued" }, "0 s of 2 min"],
  [{ Kind: "load", DurationSeconds: 120, StartedAt: start }, "1 min 30 s of 2 min"],
  [{ Kind: "load", DurationSeconds: 88, StartedAt: start }, "1 min 28 s of 1 min 28 s"],
  [{ Kind: "load", DurationSeconds: 60, StartedAt: start }, "30 s past its 1 min"],
])("90 s after the start, %o reads: %s", (more, sentence) => {
  expect(progressOf(job(more), Date.parse(start) + 90_000).sentence).toBe(sentence);
});

test("a timed job is at 100% only once it has ended", () => {
  const figure = (more: Partial<Job>): string =>
    progressOf(job({ Kind: "load", DurationSeconds: 88, StartedAt: start, ...more }), Date.parse(start) + 90_000).figure;
  expect([figure({}), figure({ State: "stopping" }), figure({ State: "succeeded" })]).toEqual(["99%", "99%", "100%"]);
});

test("a job's time counts from its submission", () => {
  const ended = job({ State: "failed", StartedAt: "2026-01-01T00:00:01Z", EndedAt: "2026-01-01T00:00:02.44Z" });
  expect([ended, job({ StartedAt: start })].map(timeTaken)).toEqual(["2.4 s", undefined]);
});

function measured(Seconds: number, ...requests: number[]): Schemas["Measurements"] {
  const Series = requests.map((Requests, i) => ({
    At: 2 * i,
    Requests,
    Successes: Requests / 2,
    P50: 1,
    P90: 2,
    P99: 3,
    Max: 4,
  }));
  return { Seconds, Series, IntervalSeconds: 2 } as Schemas["Measurements"];
}

test("one interval without requests breaks the line", () => {
  const runs = unbrokenRuns(latencies(measured(8, 20, 20, 0, 20), "P99"), 3);
  expect(runs.map((run) => run.map((sample) => sample.at))).toEqual([[1, 3], [7]]);
});

test("rates are a second, and leave out a last interval that is not full", () => {
  const values = (...given: Parameters<typeof rates>): number[] => rates(...given).map((sample) => sample.value);
  expect(values(measured(4, 20, 40), "requests", true)).toEqual([10, 20]);
  expect(values(measured(4, 20, 40), "failures", false)).toEqual([5]);
  expect(values(measured(4.1, 20, 40, 2), "requests", true)).toEqual([10, 20]);
});

test("a rare failure is not rounded away", () => {
  expect([1, 0.999999, 0.995, 0.000001, 0].map(percent)).toEqual(["100%", ">99.99%", "99.5%", "<0.01%", "0%"]);
});

test("a line keeps its ID when more are read, and lines of one moment differ", () => {
  const record = (At: string): HistoryRecord => ({ ID: "", Kind: "log", At, Message: "" });
  const ids = (...times: string[]): number[] => linesOf(times.map(record), "task").map((line) => line.id);
  const first = ids(start, start);
  expect(new Set(first).size).toBe(2);
  expect(ids("2026-01-01T00:00:01Z", start, start).slice(0, 2)).toEqual(first);
});
