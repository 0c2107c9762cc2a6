import type { PointerEvent, ReactNode } from "react";
import { unbrokenRuns, type Sample } from "./plot";
import type { Tone } from "./Status";
import "./chart.css";

export interface Line {
  name: string;
  samples: Sample[];
  /** The sample that gets a dot. */
  shown?: Sample;
  /** Without one it has the accent's colour. */
  tone?: Tone;
  filled?: boolean;
}

interface LinesProps {
  label: string;
  lines: Line[];
  /** No line joins samples that are further apart. */
  longestGap: number;
  start: number;
  end: number;
  top: number;
  time: (at: number) => string;
  figure: (value: number) => string;
  /** A value to compare the lines with. */
  level?: number;
  /** A moment to point out. */
  moment?: { at: number; label: string };
  onPoint: (at?: number) => void;
}

/** The axes and the drawing of a figure with the class "chart". */
export function Lines({
  label,
  lines,
  longestGap,
  start,
  end,
  top,
  time,
  figure,
  level,
  moment,
  onPoint,
}: LinesProps): ReactNode {
  const x = (at: number): number => (100 * (at - start)) / (end - start);
  const y = (value: number): number => 100 - (100 * value) / top;

  function point(event: PointerEvent): void {
    const box = event.currentTarget.getBoundingClientRect();
    onPoint(start + ((event.clientX - box.left) / box.width) * (end - start));
  }

  function draw({ name, samples, tone, filled }: Line): ReactNode {
    return unbrokenRuns(samples, longestGap).map((run) => {
      const [from, to] = [x(run[0]?.at ?? start), x(run.at(-1)?.at ?? end)];
      const path = run.map((sample) => `${x(sample.at).toFixed(2)} ${y(sample.value).toFixed(2)}`).join("L");
      return (
        <g key={`${name} ${from}`} data-tone={tone}>
          {filled && <path className="chart-area" d={`M${from} 100L${path}L${to} 100Z`} />}
          <path className="chart-line" d={`M${path}h0`} data-alone={run.length === 1} />
        </g>
      );
    });
  }

  return (
    <>
      <div className="chart-values" aria-hidden>
        {[top, top / 2, 0].map((value) => (
          <span key={value}>{value ? figure(value) : 0}</span>
        ))}
      </div>
      <div className="chart-plot" onPointerMove={point} onPointerLeave={() => onPoint(undefined)}>
        <svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img" aria-label={label}>
          <path className="chart-grid" d="M0 0H100M0 50H100M0 100H100" />
          {lines.map(draw)}
          {level !== undefined && <path className="chart-level" d={`M0 ${y(level)}H100`} />}
        </svg>
        {moment && (
          <span className="chart-moment" style={{ left: `${x(moment.at)}%` }}>
            <span>{moment.label}</span>
          </span>
        )}
        {lines.map(
          ({ name, shown, tone }) =>
            shown && (
              <span
                key={name}
                className="chart-point"
                data-tone={tone}
                style={{ left: `${x(shown.at)}%`, top: `${y(shown.value)}%` }}
              />
            ),
        )}
        {lines.every((line) => line.samples.length === 0) && <p className="muted small">Nothing has been measured yet</p>}
      </div>
      <div className="chart-times" aria-hidden>
        {[start, (start + end) / 2, end].map((at) => (
          <span key={at}>{time(at)}</span>
        ))}
      </div>
    </>
  );
}
