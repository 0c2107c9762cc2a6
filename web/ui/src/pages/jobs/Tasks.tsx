import { ScrollText } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Link } from "wouter";
import { navigate } from "wouter/use-browser-location";
import type { JobDetail, Schemas } from "../../api/types";
import { bytes, cores, count, exactDuration, plural } from "../../format";
import { Button, LinkButton } from "../../kit/Button";
import { Card } from "../../kit/Page";
import { Badge, StateWithReason, type Tone } from "../../kit/Status";
import { More, Table } from "../../kit/Table";
import { Absent, Ago } from "../../kit/Text";
import { links } from "../../links";
import { describeGrant } from "../../parts/gpus";
import { isTroubled, stateOf, toneOf, usePickedIndex } from "../service/instances";

function HostLink({ id, name }: { id?: string; name?: string }): ReactNode {
  if (!id || !name) return <Absent />;
  return (
    <Link className="wrap" href={links.host(id)}>
      {name}
    </Link>
  );
}

/** The tasks under way, or a load test's workers: the troubled first. */
export function Tasks({ job }: { job: JobDetail }): ReactNode {
  const picked = usePickedIndex();
  const all = job.Instances ?? [];
  if (all.length === 0) return null;
  const [title, one] = job.Kind === "tasks" ? ["Tasks under way", "Task"] : ["Workers", "Worker"];
  const name = (index: number): string => `${one} ${index}`;
  return (
    <Card title={title} flush>
      <Table
        label={title}
        rows={all.toSorted((a, b) => Number(isTroubled(b)) - Number(isTroubled(a)))}
        rowKey={(each) => `${each.Index} ${each.HostID} ${each.Serial}`}
        marked={(each) => each.Index === picked}
        columns={[
          { title: one, sortBy: (each) => each.Index, cell: (each) => <strong className="nowrap">{name(each.Index)}</strong> },
          {
            title: "State",
            sortBy: stateOf,
            cell: (each) => (
              <StateWithReason reason={each.Message ?? each.Outcome?.Failure}>
                {stateOf(each) === "healthy" ? (
                  <Badge tone="busy">running</Badge>
                ) : (
                  <Badge tone={toneOf(each)}>{stateOf(each)}</Badge>
                )}
              </StateWithReason>
            ),
          },
          {
            title: "Host",
            sortBy: (each) => each.HostName ?? "",
            cell: (each) => <HostLink id={each.HostID} name={each.HostName} />,
          },
          all.some((each) => each.Cards) && {
            title: "GPUs",
            cell: (each) => (each.Cards ? <span className="wrap">{describeGrant(each.Cards)}</span> : <Absent />),
          },
          { title: "Started", sortBy: (each) => each.StartedAt ?? "", cell: (each) => <Ago at={each.StartedAt} /> },
          job.Kind === "tasks" && {
            title: "Failures",
            align: "right",
            sortBy: (each) => each.Failures ?? 0,
            cell: (each) => count(each.Failures ?? 0),
          },
          { title: "Cores", align: "right", cell: (each) => (each.Used ? cores(each.Used.Millicores) : <Absent />) },
          {
            title: "Memory",
            align: "right",
            cell: (each) => (each.Used ? <span className="nowrap">{bytes(each.Used.Memory)}</span> : <Absent />),
          },
          {
            title: "",
            cell: (each) => (
              <Button
                kind="quiet"
                small
                icon={ScrollText}
                title={`Output of ${name(each.Index).toLowerCase()}`}
                onClick={() => navigate(links.job(job.ID, "output", each.Index))}
              />
            ),
          },
        ]}
      />
    </Card>
  );
}

export function FailedTasks({ job }: { job: JobDetail }): ReactNode {
  const [shown, setShown] = useState(30);
  const failed = job.FailedTasks ?? [];
  if (failed.length === 0) return null;
  return (
    <Card title={`${plural(failed.length, "task")} failed for good`}>
      <div className="row">
        {failed.slice(0, shown).map((index) => (
          <LinkButton key={index} small icon={ScrollText} href={links.job(job.ID, "output", index)}>
            Task {index}
          </LinkButton>
        ))}
      </div>
      <More shown={shown} total={failed.length} onMore={() => setShown(shown * 3)} />
    </Card>
  );
}

const shareTones: Record<Schemas["ShareState"], Tone> = {
  pending: "warn",
  running: "busy",
  finished: "good",
  failed: "bad",
  lost: "warn",
  stopped: "idle",
};

export function Shares({ job }: { job: JobDetail }): ReactNode {
  const { Shares: shares = [], Group: group } = job;
  if (shares.length === 0) return null;
  const time = (seconds = 0): string => exactDuration(Math.round(seconds) * 1000);
  function worker({ Worker, Index = 0 }: Schemas["JobShare"]): ReactNode {
    if (!Worker) return <Absent />;
    const href = job.Kind === "work" && group ? links.service(group, "logs", Index) : links.job(job.ID, "output", Index);
    return <Link href={href}>Worker {Index}</Link>;
  }
  return (
    <Card title="Shares" flush>
      <Table
        label="Shares"
        rows={shares}
        rowKey={(share) => String(share.Number)}
        columns={[
          { title: "Share", cell: (share) => <strong className="nowrap">Share {share.Number}</strong> },
          {
            title: "State",
            sortBy: (share) => share.State,
            cell: (share) => (
              <StateWithReason reason={share.Error}>
                <Badge tone={shareTones[share.State]}>{share.State}</Badge>
                {share.State === "pending" && share.RetryAt && (
                  <span className="muted small">
                    next try <Ago at={share.RetryAt} />
                  </span>
                )}
              </StateWithReason>
            ),
          },
          { title: "Worker", cell: worker },
          { title: "Host", cell: (share) => <HostLink id={share.Worker?.HostID} name={share.HostName} /> },
          { title: job.Kind === "load" ? "Rate" : "Amount", align: "right", cell: (share) => count(share.Amount) },
          job.Kind === "work" && {
            title: "Units",
            align: "right",
            cell: ({ First = 0, Amount }) => `${count(First)} to ${count(First + Amount - 1)}`,
          },
          { title: "Began at", align: "right", cell: (share) => (share.Worker ? time(share.Offset) : <Absent />) },
          Boolean(job.DurationSeconds) && {
            title: "Reported",
            align: "right",
            cell: (share) => `${time(share.Elapsed)} of ${time(share.Seconds)}`,
          },
        ]}
      />
    </Card>
  );
}
