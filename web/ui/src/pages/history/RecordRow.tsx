import { memo, useState, type ReactNode } from "react";
import { Link } from "wouter";
import type { HistoryRecord } from "../../api/types";
import { clock, moment } from "../../format";
import { LinkButton } from "../../kit/Button";
import { Facts } from "../../kit/Page";
import { links } from "../../links";
import { linkOfRecord, toneOfRecord } from "../../parts/RecordList";
import { withoutEscapes } from "../service/logs/ansi";
import { narrowings, type Narrowing } from "./filter";
import { splitAtMatches } from "./marks";

const contextMillis = 60_000;

function sourceOf(record: HistoryRecord): string | undefined {
  if (record.Actor) return record.Actor;
  if (record.Path) return typeof record.Index === "number" ? `${record.Path}/${record.Index}` : record.Path;
  return record.HostName ?? record.PoolID;
}

/** One line, which opens to show all that is known of it. */
export const RecordRow = memo(function RecordRow({ record, searched }: { record: HistoryRecord; searched: string }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const at = new Date(record.At);
  const isToday = at.toDateString() === new Date().toDateString();
  const label = record.Kind === "log" ? (record.File ? "file" : record.Type) : record.Kind === "audit" ? "change" : "event";
  return (
    <div role="listitem">
      <details onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary data-tone={toneOfRecord(record)}>
          <time dateTime={record.At} className="mono muted">
            {isToday ? clock(at) : moment(at).slice(5)}
          </time>
          <span className="record-kind">{record.Level === "error" || record.Level === "warning" ? record.Level : label}</span>
          <span className="record-source" title={sourceOf(record)}>
            {sourceOf(record)}
          </span>
          <span className={record.Kind === "log" ? "record-text mono" : "record-text"}>
            {splitAtMatches(withoutEscapes(record.Message), searched).map((part, i) =>
              i % 2 === 1 ? <mark key={i}>{part}</mark> : part,
            )}
          </span>
        </summary>
        {isOpen && <Details record={record} />}
      </details>
    </div>
  );
});

function Details({ record }: { record: HistoryRecord }): ReactNode {
  function narrow(name: Narrowing, value?: string | number | null, label?: string): [string, ReactNode] {
    const address = new URLSearchParams(location.search);
    address.set(name, String(value));
    return [
      narrowings[name],
      (value || value === 0) && (
        <Link href={`${links.history()}?${address}`} title="Search only this">
          {label ?? value}
        </Link>
      ),
    ];
  }
  const at = Date.parse(record.At);
  const around = links.history({
    path: record.Path,
    since: new Date(at - contextMillis).toISOString(),
    until: new Date(at + contextMillis).toISOString(),
  });
  const page = linkOfRecord(record);
  return (
    <div className="stack record-details">
      <Facts
        facts={[
          ["Time", record.At],
          narrow("type", record.Type),
          narrow("user", record.Actor),
          narrow("path", record.Path),
          narrow("instance", record.Index),
          narrow("host", record.HostID, record.HostName),
          narrow("pool", record.PoolID),
          narrow("file", record.File),
          ...Object.entries(record.Fields ?? {}),
        ]}
      />
      <div className="row">
        <LinkButton small href={around}>
          Show the minutes around it
        </LinkButton>
        {page && (
          <LinkButton small href={page}>
            Go to the {record.ServiceID ? "service" : record.HostID ? "host" : "pool"}
          </LinkButton>
        )}
      </div>
    </div>
  );
}
