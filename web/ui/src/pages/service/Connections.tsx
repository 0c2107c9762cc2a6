import { useMutation } from "@tanstack/react-query";
import { Cable, PlugZap } from "lucide-react";
import type { ReactNode } from "react";
import { http, reply, useRead } from "../../api/client";
import type { Schemas } from "../../api/types";
import { count, plural } from "../../format";
import { Button } from "../../kit/Button";
import { Card } from "../../kit/Page";
import { Empty, Failure, Loaded, Notice } from "../../kit/States";
import { Badge, Tag } from "../../kit/Status";
import { Table } from "../../kit/Table";
import { Absent, Prose } from "../../kit/Text";
import { takesCommands, type LiveService } from "./instances";

type Endpoint = Schemas["Endpoint"];

const mostListed = 3;

/** An export or an import, as each instance has it. */
interface Group {
  first: Endpoint;
  all: Endpoint[];
}

const keyOf = (endpoint: Endpoint): string => `${endpoint.Purpose} ${endpoint.Name}`;

function groupsOf(endpoints: Endpoint[]): Group[] {
  const groups = new Map<string, Group>();
  for (const endpoint of endpoints) {
    const group = groups.get(keyOf(endpoint)) ?? { first: endpoint, all: [] };
    group.all.push(endpoint);
    groups.set(keyOf(endpoint), group);
  }
  return [...groups.values()];
}

function Few({ texts }: { texts: string[] }): ReactNode {
  const distinct = [...new Set(texts)];
  if (distinct.length === 0) return <Absent />;
  return (
    <span className="addresses wrap">
      {distinct.slice(0, mostListed).map((text) => (
        <code key={text}>{text}</code>
      ))}
      {distinct.length > mostListed && <span className="muted small">and {count(distinct.length - mostListed)} more</span>}
    </span>
  );
}

function Peers({ group: { first, all } }: { group: Group }): ReactNode {
  if (first.Purpose === "export") {
    return (
      <Few
        texts={all.flatMap((each) => (each.ContainerIP ? [`${each.ContainerIP}:${each.ContainerPort} on ${each.HostName}`] : []))}
      />
    );
  }
  return first.Matches ? <Few texts={all.flatMap((each) => each.Matches ?? [])} /> : <Badge tone="warn">matches no export</Badge>;
}

function Findings({ name, findings }: { name: string; findings: Schemas["Finding"][] }): ReactNode {
  const failed = findings.filter((finding) => finding.Error);
  const rows = [...failed, ...findings.filter((finding) => !finding.Error)].map((finding, row) => ({ ...finding, row }));
  if (rows.length === 0) return <Notice tone="idle">There was no connection to try.</Notice>;
  return (
    <Card
      title={
        failed.length > 0 ? `${count(failed.length)} of ${plural(rows.length, "connection")} failed` : "Every connection was made"
      }
      flush
    >
      <Table
        label="Connections tried"
        rows={rows}
        rowKey={(finding) => String(finding.row)}
        columns={[
          {
            title: "Instance",
            cell: (finding) => (
              <span className="wrap">
                {name}/{finding.Index} <span className="muted">{finding.HostName}</span>
              </span>
            ),
          },
          { title: "Endpoint", cell: (finding) => <span className="wrap">{finding.Endpoint}</span> },
          { title: "Peer", cell: (finding) => (finding.Peer ? <span className="wrap">{finding.Peer}</span> : <Absent />) },
          {
            title: "Result",
            cell: (finding) =>
              finding.Error ? (
                <span className="toned" data-tone="bad">
                  <Prose text={finding.Error} />
                </span>
              ) : (
                <Badge tone="good">connected</Badge>
              ),
          },
        ]}
      />
    </Card>
  );
}

/** A service's exports and imports, and a trial of them. */
export function Connections({ service }: { service: LiveService }): ReactNode {
  const path = { id: service.ID };
  const read = useRead("get", "/services/{id}/endpoints", { params: { path } });
  const trial = useMutation({
    mutationFn: () => reply(http.GET("/services/{id}/endpoints", { params: { path, query: { verify: true } } })),
  });
  const groups = groupsOf(read.data?.Endpoints ?? []);
  const verify = groups.length > 0 && service.Status?.some(takesCommands) && (
    <Button small icon={PlugZap} busy={trial.isPending} onClick={() => trial.mutate()}>
      Verify
    </Button>
  );
  return (
    <>
      <Card title="Exports and imports" flush actions={verify}>
        <Loaded read={read}>
          {() => (
            <Table
              label="Exports and imports"
              rows={groups}
              rowKey={(group) => keyOf(group.first)}
              empty={
                <Empty icon={Cable} title="No exports or imports">
                  Services find each other through the <code>Endpoints</code> in their configuration.
                </Empty>
              }
              columns={[
                { title: "Name", cell: ({ first }) => <strong className="wrap">{first.Name}</strong> },
                { title: "Purpose", cell: ({ first }) => <Tag>{first.Purpose}</Tag> },
                { title: "Known as", cell: ({ all }) => <Few texts={all.map((each) => each.Application)} /> },
                { title: "Served by", cell: (group) => <Peers group={group} /> },
              ]}
            />
          )}
        </Loaded>
      </Card>
      <Failure error={trial.error} />
      {trial.data && <Findings name={service.Name} findings={trial.data.Findings ?? []} />}
    </>
  );
}
