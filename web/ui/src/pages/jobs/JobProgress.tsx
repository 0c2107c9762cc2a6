import type { ReactNode } from "react";
import type { Job } from "../../api/types";
import { Badge, PartsBar } from "../../kit/Status";
import { useNow } from "../../kit/Text";
import { hasEnded, progressOf, stateTones } from "./standing";

export function JobBadge({ job }: { job: Job }): ReactNode {
  return <Badge tone={stateTones[job.State]}>{job.State}</Badge>;
}

/** With `large` it is a sentence over a bar. */
export function JobProgress({ job, large }: { job: Job; large?: boolean }): ReactNode {
  const { parts, total, figure, sentence } = progressOf(job, useNow(hasEnded(job) ? 60_000 : 1000));
  if (!large) return <PartsBar parts={parts} total={total} label={sentence} figure={figure} />;
  return (
    <div className="job-progress">
      <strong className="number">{sentence}</strong>
      <PartsBar parts={parts} total={total} label={figure} />
    </div>
  );
}
