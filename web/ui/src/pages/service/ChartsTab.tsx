import type { ReactNode } from "react";
import { Link } from "wouter";
import { useRead } from "../../api/client";
import type { Resources, Schemas } from "../../api/types";
import { Card } from "../../kit/Page";
import { resources, type Resource } from "../../kit/Status";
import { Table, type Column } from "../../kit/Table";
import { UsageCard, useRange } from "../../kit/UsageCard";
import { links } from "../../links";
import { sum } from "../../sum";
import { servicesOf } from "../apps/tree";
import type { LiveBranch, LiveService } from "./instances";

function requestOf(services: LiveService[]): Resources {
  const placed = (service: LiveService): number => (service.Status ?? []).filter((instance) => instance.HostID).length;
  const of = (resource: Resource): number => sum(services.map((service) => placed(service) * (service.Request[resource] ?? 0)));
  return { Millicores: of("Millicores"), Memory: of("Memory") };
}

/** A service, or one instance. */
interface User {
  key: string;
  name: string;
  href: string;
  used: Schemas["Usage"];
  request: Resources;
}

function usersOf(branch: LiveBranch): User[] {
  const { ID: id, Name: name, Request: request, Status: instances } = branch.service;
  if (branch.children.length === 0) {
    return (instances ?? []).flatMap(({ Index, HostID, Serial, Used: used }) =>
      used
        ? [
            {
              key: `${Index} ${HostID} ${Serial}`,
              name: `${name}/${Index}`,
              href: links.service(id, undefined, Index),
              used,
              request,
            },
          ]
        : [],
    );
  }
  return servicesOf(branch).flatMap((each) =>
    each.Used
      ? [{ key: each.ID, name: each.Name, href: links.service(each.ID, "charts"), used: each.Used, request: requestOf([each]) }]
      : [],
  );
}

function shareColumn(resource: Resource): Column<User> {
  const { name, withUnit } = resources[resource];
  function cell(user: User): ReactNode {
    const [used, request] = [user.used[resource], user.request[resource] ?? 0];
    if (request === 0)
      return (
        <span className="number small">
          {withUnit(used)} <span className="muted">with none requested</span>
        </span>
      );
    return (
      <div className="share small">
        <span className="load-track" data-tone={used > request ? "warn" : undefined}>
          <span style={{ width: `${Math.min((100 * used) / request, 100)}%` }} />
        </span>
        <span className="number nowrap">
          {withUnit(used)} <span className="muted">of {withUnit(request)}</span>
        </span>
      </div>
    );
  }
  return { title: name, width: "36%", sortBy: (user) => user.used[resource], cell };
}

export function ChartsTab({ branch }: { branch: LiveBranch }): ReactNode {
  const read = useRead("get", "/services/{id}/usage", {
    params: { path: { id: branch.service.ID }, query: { range: useRange() } },
  });
  const users = usersOf(branch).sort((a, b) => b.used.Memory - a.used.Memory);
  return (
    <>
      <UsageCard read={read} mark={{ label: "requested", amount: requestOf(servicesOf(branch)) }} />
      {users.length > 0 && (
        <Card title="Use now, against what is requested" flush>
          <Table
            label="Use now"
            rows={users}
            rowKey={(user) => user.key}
            columns={[
              {
                title: branch.children.length > 0 ? "Service" : "Instance",
                sortBy: (user) => user.name,
                cell: (user) => (
                  <Link className="wrap" href={user.href}>
                    {user.name}
                  </Link>
                ),
              },
              shareColumn("Millicores"),
              shareColumn("Memory"),
            ]}
          />
        </Card>
      )}
    </>
  );
}
