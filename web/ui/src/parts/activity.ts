import type { HistoryRecord } from "../api/types";

const submissions = ["job.run", "job.loadtest", "schedule.trigger"];

/** Of records that come newest first, leaves out a submission that the audit record tells, and all but a job's latest progress. */
export function withoutRepeats(records: HistoryRecord[]): HistoryRecord[] {
  const audited = records.filter((each) => each.Kind === "audit" && submissions.includes(each.Type ?? ""));
  return records.filter((record) => {
    const { Type: type, ServiceID: job } = record;
    if (!job) return true;
    if (type === "job.submitted") return !audited.some((each) => each.Message.includes(job));
    return type !== "task.succeeded" || record === records.find((each) => each.Type === type && each.ServiceID === job);
  });
}
