import type { ReactNode } from "react";
import type { Job } from "../../api/types";
import { exactDuration } from "../../format";
import { Badge, PartsBar } from "../../kit/Status";
import { Absent, useNow } from "../../kit/Text";
import { hasEnded, millisRun, progressOf, stateTones } from "./standing";

export function JobBadge({ job }: { job: Job }): ReactNode {
  return <Badge tone={stateTones[job.State]}>{job.State}</Badge>;
}

function useJobClock(job: Job): number {
  return useNow(hasEnded(job) ? 60_000 : 1000);
}

/** With `large` it is a sentence over a bar. */
export function JobProgress({ job, large }: { job: Job; large?: boolean }): ReactNode {
  const { parts, total, figure, sentence } = progressOf(job, useJobClock(job));
  if (!large) return <PartsBar parts={parts} total={total} label={sentence} figure={figure} />;
  return (
    <div className="job-progress">
      <strong className="number">{sentence}</strong>
      <PartsBar parts={parts} total={total} label={figure} />
    </div>
  );
}

export function TimeRun({ job }: { job: Job }): ReactNode {
  const millis = millisRun(job, useJobClock(job));
  return millis === undefined ? <Absent /> : <span className="nowrap number">{exactDuration(millis)}</span>;
}
