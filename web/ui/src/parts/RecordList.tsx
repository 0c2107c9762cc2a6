import { History } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useRead } from "../api/client";
import { useMay } from "../api/rights";
import type { HistoryRecord } from "../api/types";
import { LinkButton } from "../kit/Button";
import { Card } from "../kit/Page";
import { Empty, Loaded, Outdated, Warnings } from "../kit/States";
import { Dot, type Tone } from "../kit/Status";
import { Ago, Prose } from "../kit/Text";
import { links } from "../links";
import { withoutRepeats } from "./activity";
import "./parts.css";

const recordsShown = 8;
const recordsRead = 50;

export function toneOfRecord(record: HistoryRecord): Tone {
  return record.Level === "error" ? "bad" : record.Level === "warning" ? "warn" : "idle";
}

/** The page of what a record concerns. */
export function linkOfRecord(record: HistoryRecord): string | undefined {
  if (record.ServiceID) return links.service(record.ServiceID, undefined, record.Index ?? undefined);
  if (record.Fields?.["schedule"]) return links.schedules;
  if (record.HostID) return links.host(record.HostID);
  return record.PoolID ? links.pool(record.PoolID) : undefined;
}

export function RecordList({ records }: { records: HistoryRecord[] }): ReactNode {
  return (
    <ol className="feed">
      {records.map((record) => {
        const href = linkOfRecord(record);
        const words = <Prose text={record.Actor ? `${record.Actor} ${record.Message}` : record.Message} />;
        return (
          <li key={record.ID}>
            <Dot tone={toneOfRecord(record)} />
            {href ? <Link href={href}>{words}</Link> : words}
            <span className="muted small">
              <Ago at={record.At} />
            </span>
          </li>
        );
      })}
    </ol>
  );
}

/** The latest events and changes, in the cluster or in one part of it. */
export function RecentActivity({ pool, host, path }: { pool?: string; host?: string; path?: string }): ReactNode {
  const kind: HistoryRecord["Kind"][] = useMay("operator") ? ["event", "audit"] : ["event"];
  const query = { kind, pool: pool ? [pool] : undefined, host: host ? [host] : undefined, path, limit: recordsRead };
  const read = useRead("get", "/history", { params: { query } }, { refetchInterval: 3000 });
  return (
    <Card
      title="Recent activity"
      flush
      actions={
        <LinkButton small href={links.history({ kind: "event", pool, host, path })}>
          Search history
        </LinkButton>
      }
    >
      <Loaded read={read}>
        {(page) => (
          <>
            <Outdated read={read} />
            <Warnings warnings={page.Warnings} />
            {page.Records?.length ? (
              <RecordList records={withoutRepeats(page.Records).slice(0, recordsShown)} />
            ) : (
              <Empty icon={History} title="Nothing has happened yet">
                Starts, failures and changes appear here as they happen.
              </Empty>
            )}
          </>
        )}
      </Loaded>
    </Card>
  );
}
