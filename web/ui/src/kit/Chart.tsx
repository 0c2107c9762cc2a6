import { useState, type ReactNode } from "react";
import type { Resources, Series } from "../api/types";
import { clock } from "../format";
import { Lines } from "./Lines";
import { nearest, roundUp, type Sample } from "./plot";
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
  const shown = pointed ?? samples.at(-1);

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
      <Lines
        label={`${name} over time, at most ${withUnit(peak)}`}
        lines={[{ name, samples, shown, filled: true }]}
        longestGap={2.5 * series.StepSeconds * 1000}
        start={start}
        end={end}
        top={top}
        time={(at) => clock(new Date(at), false)}
        figure={figure}
        level={showsLevel ? level : undefined}
        onPoint={(at) => setPointed(at === undefined ? undefined : nearest(samples, at))}
      />
    </figure>
  );
}
