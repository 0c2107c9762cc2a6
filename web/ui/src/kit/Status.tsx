import type { ReactNode } from "react";
import type { Condition, Resources, Tally } from "../api/types";
import { bytes, cores, count } from "../format";
import { sum } from "../sum";
import { Prose } from "./Text";
import "./status.css";

export type Tone = "good" | "busy" | "warn" | "bad" | "idle";

export const conditionTones: Record<Condition, Tone> = { healthy: "good", changing: "busy", waiting: "warn", failing: "bad" };

/** A state in a word. The colour only repeats it. */
export function Badge({ tone, children }: { tone: Tone; children: ReactNode }): ReactNode {
  return (
    <span className="badge" data-tone={tone}>
      {children}
    </span>
  );
}

/** For a table: badges, over two lines at most of why. */
export function StateWithReason({ reason, children }: { reason?: string; children: ReactNode }): ReactNode {
  return (
    <div className="state-with-reason">
      <span className="row">{children}</span>
      {reason && (
        <span className="muted small" title={reason}>
          <Prose text={reason} />
        </span>
      )}
    </div>
  );
}

export function Dot({ tone }: { tone: Tone }): ReactNode {
  return <span className="dot" data-tone={tone} aria-hidden />;
}

export function Tag({ children }: { children: ReactNode }): ReactNode {
  return <span className="tag wrap">{children}</span>;
}

/** A tally's conditions that have any instance, worst last. */
function tallyParts(tally: Tally): [Condition, number][] {
  const parts: [Condition, number][] = [
    ["healthy", tally.Healthy ?? 0],
    ["changing", tally.Changing ?? 0],
    ["waiting", tally.Waiting ?? 0],
    ["failing", tally.Failing ?? 0],
  ];
  return parts.filter(([, instances]) => instances > 0);
}

export function tallyTotal(tally: Tally): number {
  return sum(tallyParts(tally).map(([, instances]) => instances));
}

export function tallyTone(tally: Tally): Tone {
  const worst = tallyParts(tally).at(-1);
  return worst ? conditionTones[worst[0]] : "idle";
}

export function addTallies(a: Tally, b: Tally): Tally {
  const both = (key: keyof Tally): number => (a[key] ?? 0) + (b[key] ?? 0);
  return { Healthy: both("Healthy"), Changing: both("Changing"), Waiting: both("Waiting"), Failing: both("Failing") };
}

export function describeTally(tally: Tally): string {
  return (
    tallyParts(tally)
      .map(([condition, instances]) => `${count(instances)} ${condition}`)
      .join(", ") || "no instances"
  );
}

/** Parts of a total as a bar. What they leave of it stays empty. */
export function PartsBar({
  parts,
  total,
  label,
  figure,
}: {
  parts: [Tone, number][];
  total: number;
  label: string;
  figure?: string;
}): ReactNode {
  const drawn = parts.filter(([, amount]) => amount > 0);
  const rest = total - sum(drawn.map(([, amount]) => amount));
  return (
    <span className="tally" role="img" aria-label={label} title={label}>
      <span className="tally-bar">
        {drawn.map(([tone, amount]) => (
          <span key={tone} data-tone={tone} style={{ flexGrow: amount }} />
        ))}
        {rest > 0 && <span style={{ flexGrow: rest }} />}
      </span>
      {figure && <span className="number small muted">{figure}</span>}
    </span>
  );
}

/** Instances as a bar, with how many of them are healthy. */
export function TallyBar({ tally, bare }: { tally: Tally; bare?: boolean }): ReactNode {
  const total = tallyTotal(tally);
  return (
    <PartsBar
      parts={tallyParts(tally).map(([condition, instances]) => [conditionTones[condition], instances])}
      total={total}
      label={describeTally(tally)}
      figure={bare ? undefined : `${count(tally.Healthy ?? 0)}/${count(total)}`}
    />
  );
}

export type Resource = keyof Resources;

export const resources: Record<
  Resource,
  { name: string; figure: (amount?: number) => string; withUnit: (amount?: number) => string }
> = {
  Millicores: { name: "CPU", figure: cores, withUnit: (amount) => `${cores(amount)} ${amount === 1000 ? "core" : "cores"}` },
  Memory: { name: "Memory", figure: bytes, withUnit: bytes },
};

interface MeterProps {
  part: "committed" | "used";
  amount: number;
  of: number;
  figure: string;
  /** Follows the figure, in place of the part's name. */
  label?: string;
  strain?: Tone;
}

/** One line of an element with the class "load". */
export function Meter({ part, amount, of, figure, label = part, strain }: MeterProps): ReactNode {
  return (
    <>
      <span className="load-track" data-part={part} data-tone={strain}>
        <span style={{ width: `${of > 0 ? Math.min((100 * amount) / of, 100) : 0}%` }} />
      </span>
      <span className="number nowrap">
        {figure} <span className="muted">{label}</span>
      </span>
    </>
  );
}

/** What is committed and what is used, each against the capacity. */
export function Load({
  resource,
  of,
}: {
  resource: Resource;
  of: { Capacity: Resources; Committed: Resources; Used?: Resources | null };
}): ReactNode {
  const { figure, withUnit } = resources[resource];
  const capacity = of.Capacity[resource] ?? 0;
  const line = (part: "committed" | "used", amount: number | undefined, strain: Tone | undefined): ReactNode => (
    <Meter part={part} amount={amount ?? 0} of={capacity} figure={amount === undefined ? "–" : figure(amount)} strain={strain} />
  );
  const committed = of.Committed[resource] ?? 0;
  const used = of.Used ? (of.Used[resource] ?? 0) : undefined;
  return (
    <div className="load" title={`of ${withUnit(capacity)}`}>
      {line("committed", committed, committed > capacity ? "warn" : undefined)}
      {line("used", used, used !== undefined && used > 0.9 * capacity ? "warn" : undefined)}
    </div>
  );
}
