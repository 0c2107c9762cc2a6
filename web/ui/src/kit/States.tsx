import { CircleAlert, CircleCheck, Info, LoaderCircle, TriangleAlert, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { ApiError, messageOf } from "../api/client";
import { capitalized } from "../format";
import type { Tone } from "./Status";
import { Prose } from "./Text";
import "./layout.css";

/** Says what would be here, and how to make the first one. */
export function Empty(props: { icon: LucideIcon; title: string; children?: ReactNode; next?: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <props.icon />
      <h3>{props.title}</h3>
      {props.children && <p>{props.children}</p>}
      {props.next && <div className="row">{props.next}</div>}
    </div>
  );
}

export const toneIcons: Record<Tone, LucideIcon> = {
  good: CircleCheck,
  busy: Info,
  idle: Info,
  warn: TriangleAlert,
  bad: CircleAlert,
};

export function Notice({ tone, children }: { tone: Tone; children: ReactNode }): ReactNode {
  const Icon = toneIcons[tone];
  return (
    <div className="notice" data-tone={tone} role={tone === "bad" ? "alert" : undefined}>
      <Icon />
      <div>{typeof children === "string" ? <Prose text={children} /> : children}</div>
    </div>
  );
}

export function Failure({ error }: { error: unknown }): ReactNode {
  return error ? <Notice tone="bad">{capitalized(messageOf(error))}</Notice> : null;
}

export function Warnings({ warnings }: { warnings?: string[] | null }): ReactNode {
  return warnings?.map((warning) => (
    <Notice key={warning} tone="warn">
      {warning}
    </Notice>
  ));
}

export function Loading(): ReactNode {
  return (
    <div className="loading" role="status" aria-label="Loading">
      <LoaderCircle className="spin" />
    </div>
  );
}

interface Read<T> {
  data: T | undefined;
  error: unknown;
}

function keepsLastAnswer({ data, error }: Read<unknown>): boolean {
  return data !== undefined && error instanceof ApiError && error.kind === "unavailable";
}

/** For a read that can fail while the master is live, so that the shell has no banner. */
export function Outdated({ read }: { read: Read<unknown> }): ReactNode {
  return keepsLastAnswer(read) && <Notice tone="warn">{`Newer records are missing: ${messageOf(read.error)}`}</Notice>;
}

/** Shows what was read. While the master is away that is the last answer, under the shell's banner. */
export function Loaded<T>({ read, children }: { read: Read<T>; children: (data: T) => ReactNode }): ReactNode {
  if (read.error && !keepsLastAnswer(read)) return <Failure error={read.error} />;
  return read.data === undefined ? <Loading /> : children(read.data);
}
