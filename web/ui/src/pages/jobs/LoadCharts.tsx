import { useState, type ReactNode } from "react";
import type { JobDetail, Schemas } from "../../api/types";
import { digits, exactDuration, latency } from "../../format";
import { Lines, type Line } from "../../kit/Lines";
import { roundUp } from "../../kit/plot";
import { latencies, rates } from "./series";
import { hasEnded } from "./standing";

interface ChartProps {
  title: string;
  /** Each has the figure of the whole job, which is shown while no moment is pointed at. */
  lines: (Line & { overall: number })[];
  figure: (value: number) => string;
  level?: number;
}

/** Latency and rate over one axis of time. Pointing at either reads both. */
export function LoadCharts({ job, measured }: { job: JobDetail; measured: Schemas["Measurements"] }): ReactNode {
  const [pointed, setPointed] = useState<number>();
  const { Latency, IntervalSeconds: step = 1 } = measured;
  const ended = hasEnded(job);
  const killedAt = job.KilledAt && job.StartedAt ? (Date.parse(job.KilledAt) - Date.parse(job.StartedAt)) / 1000 : undefined;
  const seconds = Math.max(job.DurationSeconds ?? 0, (measured.Series?.at(-1)?.At ?? 0) + step, killedAt ?? 0);
  const time = (at: number): string => exactDuration(at * 1000);

  function chart({ title, lines, figure, level }: ChartProps): ReactNode {
    const peak = Math.max(0, ...lines.flatMap((line) => line.samples.map((sample) => sample.value)));
    const read = lines.map((line) => ({
      ...line,
      shown: pointed === undefined ? undefined : line.samples.find((sample) => Math.abs(sample.at - pointed) <= step / 2),
    }));
    return (
      <figure className="chart">
        <figcaption>
          <h3>{title}</h3>
          <span className="muted small">{pointed === undefined ? "overall" : `at ${time(pointed)}`}</span>
          <span className="chart-keys small number">
            {read.map(({ name, tone, overall, shown }) => (
              <span key={name} data-tone={tone}>
                <span className="muted">{name}</span>{" "}
                {pointed === undefined ? figure(overall) : shown ? figure(shown.value) : "–"}
              </span>
            ))}
            {level && (
              <span className="chart-legend muted" data-drawn>
                asked
              </span>
            )}
          </span>
        </figcaption>
        <Lines
          label={`${title} over time, at most ${figure(peak)}`}
          lines={read}
          longestGap={1.5 * step}
          start={0}
          end={2 * Math.ceil(seconds / 2)} // so that the middle is a whole second
          top={roundUp(Math.max(peak, level ?? 0) * 1.05 || 1, false)}
          time={time}
          figure={figure}
          level={level}
          moment={killedAt === undefined ? undefined : { at: killedAt, label: `${job.Load?.Kill} killed` }}
          onPoint={setPointed}
        />
      </figure>
    );
  }

  return (
    <div className="charts load-charts">
      {chart({
        title: "Latency",
        figure: latency,
        lines: [
          { name: "p50", tone: "good", samples: latencies(measured, "P50"), overall: Latency.P50 },
          { name: "p90", samples: latencies(measured, "P90"), overall: Latency.P90 },
          { name: "p99", tone: "warn", samples: latencies(measured, "P99"), overall: Latency.P99 },
        ],
      })}
      {chart({
        title: "Requests a second",
        figure: digits,
        level: job.Kind === "load" ? job.Amount : undefined,
        lines: [
          { name: "all", filled: true, samples: rates(measured, "requests", ended), overall: measured.Rate },
          {
            name: "failed",
            tone: "bad",
            filled: true,
            samples: rates(measured, "failures", ended),
            overall: measured.Rate - measured.Throughput,
          },
        ],
      })}
    </div>
  );
}
