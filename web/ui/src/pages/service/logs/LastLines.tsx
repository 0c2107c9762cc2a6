import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { messageOf } from "../../../api/client";
import type { Instance } from "../../../api/types";
import type { LiveService } from "../instances";
import type { RawLine } from "./lines";
import { LogLine } from "./LogLine";
import { byTime, lineOf, readRun, runOf, type Line, type Run } from "./read";

const tail = 8;

async function lastLines(run: Run, signal: AbortSignal): Promise<Line[]> {
  const lines: RawLine[] = [];
  await readRun(run, { tail, follow: false, signal }, (more) => lines.push(...more));
  return lines
    .sort(byTime)
    .slice(-tail)
    .map((line, i) => lineOf(line, run.name, i));
}

export function LastLines({ service, instance }: { service: LiveService; instance: Instance }): ReactNode {
  const run = runOf(service, instance);
  // The query cache compares replies as JSON, which has no place for the lines' times.
  const { data, error } = useQuery({
    queryKey: ["output", run.route],
    queryFn: ({ signal }) => lastLines(run, signal),
    structuralSharing: false,
  });
  if (!data) return error && <p className="muted small wrap">Its output cannot be read: {messageOf(error)}</p>;
  if (data.length === 0) return <p className="muted small">It has written nothing.</p>;
  return (
    <figure className="last-lines">
      <figcaption className="muted small">Its last output</figcaption>
      <div className="log-tail">
        <div>
          {data.map((line) => (
            <LogLine key={line.id} line={line} />
          ))}
        </div>
      </div>
    </figure>
  );
}
