import { Layers, Server } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useRead } from "../../api/client";
import { capitalized } from "../../format";
import { LinkButton } from "../../kit/Button";
import { Card } from "../../kit/Page";
import { Empty, Loaded, Notice } from "../../kit/States";
import { Badge } from "../../kit/Status";
import { Table } from "../../kit/Table";
import { Prose, Sentences } from "../../kit/Text";
import { links } from "../../links";
import { usePickedIndex, type LiveService } from "./instances";

export function PlacementTab({ service }: { service: Pick<LiveService, "ID" | "Name"> }): ReactNode {
  const read = useRead("get", "/services/{id}/why", { params: { path: { id: service.ID } } });
  const picked = usePickedIndex();
  const hostIDs = new Map(useRead("get", "/hosts").data?.map((host) => [host.Name, host.ID]));
  function hostLink(name: string): ReactNode {
    const id = hostIDs.get(name);
    return id ? (
      <Link className="wrap" href={links.host(id)}>
        {name}
      </Link>
    ) : (
      name
    );
  }
  return (
    <Loaded read={read}>
      {(why) => (
        <>
          {why.Remedies && (
            <Notice tone="warn">
              <strong>Any one of these would let a waiting instance start</strong>
              <Sentences texts={why.Remedies} />
            </Notice>
          )}
          <Card
            title="Rules"
            actions={
              <LinkButton small href={links.map({ pool: why.PoolID, q: why.Path })}>
                Show on the map
              </LinkButton>
            }
          >
            <Sentences texts={why.Rules ?? []} />
          </Card>
          <Card title="Why each instance is where it is" flush>
            <Table
              label="Reasons"
              rows={(why.Instances ?? [])
                .map((instance, row) => ({ ...instance, row }))
                .sort((a, b) => Number(Boolean(a.HostName)) - Number(Boolean(b.HostName)))}
              rowKey={(instance) => String(instance.row)}
              marked={(instance) => instance.Index === picked}
              empty={
                <Empty icon={Layers} title="No instances">
                  Each one’s reason appears here once the service runs.
                </Empty>
              }
              columns={[
                {
                  title: "Instance",
                  width: "18%",
                  sortBy: (instance) => instance.Index,
                  cell: (instance) => (
                    <Link className="wrap" href={links.service(service.ID, undefined, instance.Index)}>
                      {service.Name}/{instance.Index}
                    </Link>
                  ),
                },
                {
                  title: "Host",
                  width: "16%",
                  sortBy: (instance) => instance.HostName ?? "",
                  cell: (instance) => (instance.HostName ? hostLink(instance.HostName) : <Badge tone="warn">waiting</Badge>),
                },
                { title: "Reason", cell: (instance) => <Prose text={capitalized(instance.Reason)} /> },
              ]}
            />
          </Card>
          <Card title="Where one more would go, best first" flush>
            <Table
              label="Hosts"
              rows={(why.Hosts ?? []).map((host, row) => ({ ...host, row }))}
              rowKey={(host) => String(host.row)}
              empty={
                <Empty
                  icon={Server}
                  title={`The pool ${why.PoolID} has no hosts`}
                  next={<LinkButton href={links.pool(why.PoolID)}>Go to the pool</LinkButton>}
                />
              }
              columns={[
                { title: "Host", width: "18%", cell: (host) => hostLink(host.HostName) },
                {
                  title: "Verdict",
                  width: "16%",
                  cell: (host) => <Badge tone={host.Fits ? "good" : "idle"}>{host.Fits ? "fits" : "ruled out"}</Badge>,
                },
                { title: "Reason", cell: (host) => <Prose text={capitalized(host.Reason)} /> },
              ]}
            />
          </Card>
        </>
      )}
    </Loaded>
  );
}
