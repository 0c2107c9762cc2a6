// A job in words and figures.
import type { Job, Schemas } from "../../api/types";
import { count, exactDuration, plural } from "../../format";
import type { Tone } from "../../kit/Status";

export const stateTones: Record<Job["State"], Tone> = {
  queued: "warn",
  running: "busy",
  stopping: "busy",
  succeeded: "good",
  failed: "bad",
  stopped: "idle",
};

export const kindNames: Record<Job["Kind"], string> = { tasks: "tasks", work: "group work", load: "load test" };

export function canStop(job: Job): boolean {
  return job.State === "queued" || job.State === "running";
}

export function hasEnded(job: Job): boolean {
  return !canStop(job) && job.State !== "stopping";
}

/** From its submission to its end, as its last event counts. */
export function millisTaken(job: Job): number | undefined {
  return job.EndedAt ? Math.max(Date.parse(job.EndedAt) - Date.parse(job.SubmittedAt), 0) : undefined;
}

export function timeTaken(job: Job): string | undefined {
  const millis = millisTaken(job);
  if (millis === undefined) return undefined;
  return millis < 60_000 ? `${Math.round(millis / 100) / 10} s` : exactDuration(millis);
}

function millisRun(job: Job, now: number): number {
  return job.StartedAt ? Math.max((job.EndedAt ? Date.parse(job.EndedAt) : now) - Date.parse(job.StartedAt), 0) : 0;
}

/** Whatever is said of a job that runs, or that succeeded, is a caveat. */
export function messageTone(job: Job): Tone {
  return job.State === "running" || job.State === "succeeded" ? "warn" : stateTones[job.State];
}

/** What is asked of it: "100 tasks", "500 requests a second for 1 min". */
export function describeWork(spec: Schemas["JobSpec"]): string {
  if (spec.Kind === "tasks") return plural(spec.Count ?? 0, "task");
  const amount = spec.Kind === "load" ? `${plural(spec.Amount ?? 0, "request")} a second` : plural(spec.Amount ?? 0, "unit");
  return spec.DurationSeconds ? `${amount} for ${exactDuration(spec.DurationSeconds * 1000)}` : amount;
}

const windUpSeconds = 5;

export interface Progress {
  parts: [Tone, number][];
  total: number;
  figure: string;
  sentence: string;
}

/** Counts tasks or units. A job with a duration holds all its units throughout, so its progress is in time. */
export function progressOf(job: Job, now: number): Progress {
  const { Succeeded, Failed, Running, DurationSeconds: seconds } = job;
  if (seconds) {
    const run = millisRun(job, now) / 1000;
    // What a lost worker did not do is made up for, which takes longer.
    if (job.State === "running" && run > seconds + windUpSeconds) {
      const sentence = `${exactDuration((run - seconds) * 1000)} past its ${exactDuration(seconds * 1000)}`;
      return { parts: [["warn", 1]], total: 1, figure: "late", sentence };
    }
    const passed = job.State === "succeeded" ? seconds : Math.min(run, seconds);
    return {
      parts: [[stateTones[job.State], passed]],
      total: seconds,
      figure: `${Math.min(Math.floor((100 * passed) / seconds), hasEnded(job) ? 100 : 99)}%`,
      sentence: `${exactDuration(passed * 1000)} of ${exactDuration(seconds * 1000)}`,
    };
  }
  const total = (job.Kind === "tasks" ? job.Count : job.Amount) ?? 0;
  const others: [number, string][] = [
    [Failed, "failed"],
    [Running, "running"],
    [total - Succeeded - Failed - Running, hasEnded(job) ? "not done" : "to go"],
  ];
  return {
    parts: [
      ["good", Succeeded],
      ["bad", Failed],
      ["busy", Running],
    ],
    total,
    figure: `${count(Succeeded)}/${count(total)}`,
    sentence: [
      `${count(Succeeded)} of ${plural(total, job.Kind === "tasks" ? "task" : "unit")} succeeded`,
      ...others.filter(([some]) => some > 0).map(([some, word]) => `${count(some)} ${word}`),
    ].join(", "),
  };
}
