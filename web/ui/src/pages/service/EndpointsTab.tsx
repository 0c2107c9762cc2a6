import { ExternalLink, Globe } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { http, useRead } from "../../api/client";
import { useMay } from "../../api/rights";
import type { Schemas } from "../../api/types";
import { count } from "../../format";
import { Button } from "../../kit/Button";
import { ChangeDialog, useDialog } from "../../kit/Dialog";
import { Card } from "../../kit/Page";
import { Empty, Loaded } from "../../kit/States";
import { Badge } from "../../kit/Status";
import { Table } from "../../kit/Table";
import { Absent } from "../../kit/Text";
import { useChange } from "../../kit/useChange";
import { links } from "../../links";
import { onlyGroups } from "../apps/standing";
import { Connections } from "./Connections";
import type { LiveBranch } from "./instances";

type PublicEndpoint = Schemas["PublicEndpoint"];

/** Where something is reached. Only a web address is a link. */
export function Addresses({ reached, most }: { reached: Schemas["Reach"][]; most: number }): ReactNode {
  return (
    <span className="addresses">
      {reached.slice(0, most).map(({ At: at, Hosts: hosts }, i) => {
        const title = hosts && `Answered by ${hosts.slice(0, 20).join(", ")}`;
        return /^https?:\/\//.test(at) ? (
          <a key={i} href={at} title={title} target="_blank" rel="noreferrer">
            {at} <ExternalLink />
          </a>
        ) : (
          <code key={i} title={title}>
            {at}
          </code>
        );
      })}
      {reached.length > most && <span className="muted small">and {count(reached.length - most)} more</span>}
    </span>
  );
}

function Switch({ endpoint }: { endpoint: PublicEndpoint }): ReactNode {
  const open = useDialog();
  const change = useChange();
  const { ServiceID: id, Type, Endpoint, Name, Enabled } = endpoint;
  if (!id || (Type !== "vhost" && Type !== "port")) return null;
  const run = (): Promise<unknown> =>
    http.POST("/services/{id}/public-endpoints/enable", {
      params: { path: { id } },
      body: { Type, Endpoint, Name, Enabled: !Enabled },
    });
  if (!Enabled)
    return (
      <Button
        small
        busy={change.isPending}
        aria-label={`Enable ${Name}`}
        onClick={() => change.mutate({ run, done: `Enabled ${Name}` })}
      >
        Enable
      </Button>
    );
  const dialog = (
    <ChangeDialog title={`Disable ${Name}`} action="Disable" danger done={`Disabled ${Name}`} run={run}>
      <p>
        {endpoint.Path} keeps running, but is no longer reached from outside at {Name}.
      </p>
    </ChangeDialog>
  );
  return (
    <Button small aria-label={`Disable ${Name}`} onClick={() => open(dialog)}>
      Disable
    </Button>
  );
}

function State({ endpoint }: { endpoint: PublicEndpoint }): ReactNode {
  if (!endpoint.Enabled) return <Badge tone="idle">disabled</Badge>;
  return endpoint.Reached ? <Badge tone="good">enabled</Badge> : <Badge tone="warn">no host serves it</Badge>;
}

const typeNames: Record<string, string> = {
  vhost: "Virtual host",
  port: "Public port",
  address: "Assigned address",
  "host-port": "Host port",
};

export function EndpointsTab({ branch }: { branch: LiveBranch }): ReactNode {
  const { service } = branch;
  const read = useRead("get", "/services/{id}/public-endpoints", { params: { path: { id: service.ID } } });
  const mayChange = useMay("operator");
  return (
    <>
      <Card title="Public endpoints" flush>
        <Loaded read={read}>
          {(endpoints) => (
            <Table
              label="Public endpoints"
              rows={endpoints}
              rowKey={(each) => `${each.ServiceID} ${each.Type} ${each.Endpoint} ${each.Name}`}
              empty={
                <Empty icon={Globe} title="Nothing is published">
                  To reach an export from outside, give it a <code>VHostList</code> or a <code>PortList</code> in its service’s
                  configuration.
                </Empty>
              }
              columns={[
                { title: "Name", cell: (each) => <strong className="wrap">{each.Name}</strong> },
                {
                  title: "Type",
                  cell: (each) =>
                    [typeNames[each.Type] ?? each.Type, each.Type === "port" && each.Protocol].filter(Boolean).join(", "),
                },
                {
                  title: "Leads to",
                  cell: (each) => (
                    <span className="wrap">
                      <Link href={links.service(each.ServiceID ?? service.ID, "endpoints")}>{each.Service}</Link>{" "}
                      <span className="muted">{each.EndpointName}</span>
                    </span>
                  ),
                },
                {
                  title: "Reached at",
                  cell: (each) => (each.Reached ? <Addresses reached={each.Reached} most={4} /> : <Absent />),
                },
                { title: "State", cell: (each) => <State endpoint={each} /> },
                mayChange && { title: "", cell: (each) => <Switch endpoint={each} /> },
              ]}
            />
          )}
        </Loaded>
      </Card>
      {!onlyGroups(branch) && <Connections service={service} />}
    </>
  );
}
