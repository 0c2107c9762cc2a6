// From a job's measurements to the samples of its charts. Times are seconds from its start.
import type { Schemas } from "../../api/types";
import type { Sample } from "../../kit/plot";

type Measurements = Schemas["Measurements"];
type Interval = Schemas["Interval"];

/** An interval without requests has no sample, and so is a gap. */
function samplesOf(intervals: Interval[], step: number, value: (interval: Interval) => number): Sample[] {
  return intervals.filter((each) => each.Requests > 0).map((each) => ({ at: each.At + step / 2, value: value(each) }));
}

export function latencies({ Series = [], IntervalSeconds = 1 }: Measurements, figure: "P50" | "P90" | "P99"): Sample[] {
  return samplesOf(Series, IntervalSeconds, (each) => each[figure]);
}

/** Counts a second. A last interval that is not full would look like a collapse, so it is left out. */
export function rates(
  { Series = [], IntervalSeconds: step = 1, Seconds }: Measurements,
  of: "requests" | "failures",
  ended: boolean,
): Sample[] {
  const last = Series.at(-1);
  const isFull = ended && last !== undefined && (Series.length === 1 || Seconds - last.At >= 0.9 * step);
  return samplesOf(
    isFull ? Series : Series.slice(0, -1),
    step,
    (each) => (each.Requests - (of === "failures" ? each.Successes : 0)) / step,
  );
}
