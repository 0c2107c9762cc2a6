import { Box } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useRead } from "../../api/client";
import type { Host } from "../../api/types";
import { bytes, cores } from "../../format";
import { Button } from "../../kit/Button";
import { Menu } from "../../kit/Menu";
import { Card, Facts, Page } from "../../kit/Page";
import { Empty, Loaded } from "../../kit/States";
import { Badge, Tag } from "../../kit/Status";
import { Table } from "../../kit/Table";
import { Absent, Ago, Prose } from "../../kit/Text";
import { UsageCard, useRange } from "../../kit/UsageCard";
import { links } from "../../links";
import { Capacity } from "../../parts/Capacity";
import { describeGrant } from "../../parts/gpus";
import { ProblemList } from "../../parts/ProblemList";
import { RecentActivity } from "../../parts/RecordList";
import { toneOf } from "../service/instances";
import { Cards } from "./Cards";
import { useHostActions } from "./hostActions";
import { HostBadge } from "./HostState";
import { labelsOf } from "./labels";

export function HostPage({ id }: { id: string }): ReactNode {
  const read = useRead("get", "/hosts/{id}", { params: { path: { id } } });
  const actionsOn = useHostActions();
  const items = read.data ? actionsOn(read.data) : [];
  const actions = (
    <>
      {items.slice(0, 2).map((item) => (
        <Button key={item.label} icon={item.icon} onClick={item.run}>
          {item.label}
        </Button>
      ))}
      <Menu label="More actions" items={items.slice(2)} />
    </>
  );
  return (
    <Page
      title={read.data?.Name ?? "Host"}
      trail={[["Hosts", links.hosts()]]}
      badge={read.data && <HostBadge host={read.data} />}
      actions={actions}
    >
      <Loaded read={read}>{(host) => <Details host={host} />}</Loaded>
    </Page>
  );
}

function tags(texts: string[]): ReactNode {
  return (
    texts.length > 0 && (
      <span className="row">
        {texts.map((text) => (
          <Tag key={text}>{text}</Tag>
        ))}
      </span>
    )
  );
}

function Details({ host }: { host: Host }): ReactNode {
  const usage = useRead("get", "/hosts/{id}/usage", { params: { path: { id: host.ID }, query: { range: useRange() } } });
  const problems = (useRead("get", "/overview").data?.Problems ?? []).filter(
    (problem) => problem.HostID === host.ID && !problem.ServiceID,
  );
  return (
    <>
      {problems.length > 0 && (
        <Card flush>
          <ProblemList problems={problems.map(({ Level, Subject, Message }) => ({ Level, Subject, Message }))} />
        </Card>
      )}
      <div className="columns even">
        <Card title="Machine">
          <Facts
            facts={[
              ["Pool", <Link href={links.pool(host.PoolID)}>{host.PoolID}</Link>],
              ["Address", host.Address],
              ["Runs", host.Runtimes?.join(", ") || "nothing"],
              ["Kernel", host.Kernel],
              ["Version", host.Version],
              [host.State === "unregistered" ? "Added" : "Joined", <Ago at={host.CreatedAt} />],
              ["Memory limit", host.RAMLimit],
              ["Volumes", host.Volumes || undefined],
              ["CPU class", host.CPUClass],
              ["Labels", tags(labelsOf(host))],
              ["Taints", tags(host.Taints ?? [])],
            ]}
          />
        </Card>
        <Capacity of={host} />
      </div>
      <Cards host={host} />
      <Instances host={host} />
      <UsageCard read={usage} mark={{ label: "capacity", amount: host.Capacity }} />
      <RecentActivity host={host.ID} />
    </>
  );
}

function whyEmpty(host: Host): string {
  if (host.State === "unregistered") return "It gets work once its machine has registered.";
  if (host.Draining && host.Volumes) return "It still holds volumes, so keep it on until it is drained.";
  if (host.Cordoned) return "It is safe to work on this machine. Uncordon it when you are done.";
  return "The leader places instances here as services start. To spread those that run, rebalance the pool.";
}

function Instances({ host }: { host: Host }): ReactNode {
  const read = useRead("get", "/hosts/{id}/instances", { params: { path: { id: host.ID } } });
  const use = (used: string | undefined, requested: string | undefined): ReactNode => (
    <span className="nowrap">
      {used ?? <Absent />} {requested && <span className="muted">of {requested}</span>}
    </span>
  );
  return (
    <Card title="Instances" flush>
      <Loaded read={read}>
        {(instances) => (
          <Table
            label="Instances"
            rows={instances.toSorted((a, b) => Number(b.Condition === "failing") - Number(a.Condition === "failing"))}
            rowKey={(one) => `${one.ServiceID} ${one.Index} ${one.Serial}`}
            empty={
              <Empty icon={Box} title="Nothing runs here">
                {whyEmpty(host)}
              </Empty>
            }
            columns={[
              {
                title: "Instance",
                sortBy: (one) => `${one.Path}/${one.Index}`,
                cell: (one) => (
                  <Link className="wrap" href={links.service(one.ServiceID, undefined, one.Index)}>
                    {one.Path}/{one.Index}
                  </Link>
                ),
              },
              {
                title: "State",
                sortBy: (one) => one.Condition,
                cell: (one) => (
                  <>
                    <Badge tone={toneOf(one)}>{one.Health ?? one.State}</Badge>
                    {one.Message && (
                      <p className="muted small">
                        <Prose text={one.Message} />
                      </p>
                    )}
                  </>
                ),
              },
              instances.some((one) => one.Cards) && {
                title: "GPUs",
                cell: (one) => (one.Cards ? <span className="wrap">{describeGrant(one.Cards)}</span> : <Absent />),
              },
              { title: "Started", cell: (one) => <Ago at={one.StartedAt} /> },
              { title: "Restarts", align: "right", sortBy: (one) => one.Restarts ?? 0, cell: (one) => one.Restarts ?? 0 },
              {
                title: "CPU cores",
                align: "right",
                sortBy: (one) => one.Used?.Millicores ?? 0,
                cell: ({ Used, Request }) =>
                  use(Used && cores(Used.Millicores), Request.Millicores ? cores(Request.Millicores) : undefined),
              },
              {
                title: "Memory",
                align: "right",
                sortBy: (one) => one.Used?.Memory ?? 0,
                cell: ({ Used, Request }) => use(Used && bytes(Used.Memory), Request.Memory ? bytes(Request.Memory) : undefined),
              },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}
