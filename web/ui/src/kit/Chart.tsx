import { useState, type PointerEvent, type ReactNode } from "react";
import type { Resources, Series } from "../api/types";
import { clock } from "../format";
import { nearest, roundUp, unbrokenRuns, type Sample } from "./plot";
import { resources, type Resource } from "./Status";
import "./chart.css";

/** A level to compare the use with, such as what was requested. */
export interface Mark {
  label: string;
  amount: Resources;
}

const leastTop: Record<Resource, number> = { Millicores: 10, Memory: 1 << 20 };
const leastSpanMillis = 5 * 60_000;

export function Chart({ series, resource, mark }: { series: Series; resource: Resource; mark?: Mark }): ReactNode {
  const [pointed, setPointed] = useState<Sample>();
  const { name, figure, withUnit } = resources[resource];
  const samples = (series.Points ?? []).map((point) => ({ at: Date.parse(point.At), value: point[resource] }));
  const level = mark?.amount[resource] ?? 0;
  const peak = Math.max(0, ...samples.map((sample) => sample.value));
  // A level far above the use would flatten the line, so it is then only named.
  const showsLevel = level > 0 && level <= 10 * peak;
  const top = roundUp(Math.max(peak, showsLevel ? level : 0, leastTop[resource]) * 1.05, resource === "Memory");
  const end = samples.at(-1)?.at ?? Date.now();
  const start = Math.min(samples[0]?.at ?? end, end - leastSpanMillis);
  const x = (at: number): number => (100 * (at - start)) / (end - start);
  const y = (value: number): number => 100 - (100 * value) / top;
  const shown = pointed ?? samples.at(-1);

  function point(event: PointerEvent): void {
    const box = event.currentTarget.getBoundingClientRect();
    setPointed(nearest(samples, start + ((event.clientX - box.left) / box.width) * (end - start)));
  }

  return (
    <figure className="chart">
      <figcaption>
        <span className="muted">{name}</span>
        <strong className="number">{shown ? withUnit(shown.value) : "–"}</strong>
        {pointed && <span className="muted small">at {clock(new Date(pointed.at))}</span>}
        {mark && level > 0 && (
          <span className="chart-legend muted small" data-drawn={showsLevel}>
            {withUnit(level)} {mark.label}
          </span>
        )}
      </figcaption>
      <div className="chart-values" aria-hidden>
        {[top, top / 2, 0].map((value) => (
          <span key={value}>{value ? figure(value) : 0}</span>
        ))}
      </div>
      <div className="chart-plot" onPointerMove={point} onPointerLeave={() => setPointed(undefined)}>
        <svg
          viewBox="0 0 100 100"
          preserveAspectRatio="none"
          role="img"
          aria-label={`${name} over time, at most ${withUnit(peak)}`}
        >
          <path className="chart-grid" d="M0 0H100M0 50H100M0 100H100" />
          {unbrokenRuns(samples, series.StepSeconds * 1000).map((run) => {
            const [from, to] = [x(run[0]?.at ?? start), x(run.at(-1)?.at ?? end)];
            const line = run.map((sample) => `${x(sample.at).toFixed(2)} ${y(sample.value).toFixed(2)}`).join("L");
            return (
              <g key={from}>
                <path className="chart-area" d={`M${from} 100L${line}L${to} 100Z`} />
                <path className="chart-line" d={`M${line}h0`} />
              </g>
            );
          })}
          {showsLevel && <path className="chart-level" d={`M0 ${y(level)}H100`} />}
        </svg>
        {shown ? (
          <span className="chart-point" style={{ left: `${x(shown.at)}%`, top: `${y(shown.value)}%` }} />
        ) : (
          <p className="muted small">Nothing has been measured yet</p>
        )}
      </div>
      <div className="chart-times" aria-hidden>
        {[start, (start + end) / 2, end].map((at) => (
          <span key={at}>{clock(new Date(at), false)}</span>
        ))}
      </div>
    </figure>
  );
}
