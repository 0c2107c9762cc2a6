import { Users } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useRead } from "../../api/client";
import type { Schemas } from "../../api/types";
import { count, plural } from "../../format";
import { LinkButton } from "../../kit/Button";
import { Card, Facts } from "../../kit/Page";
import { Empty, Loaded } from "../../kit/States";
import { Badge, PartsBar } from "../../kit/Status";
import { Table } from "../../kit/Table";
import { Absent, Command } from "../../kit/Text";
import { links } from "../../links";
import "./jobs.css";

type Group = Schemas["WorkerGroup"];

const usedOf = (group: Group): number => group.Total - group.Free;

function GroupBadge({ group }: { group: Group }): ReactNode {
  if (group.Stopped) return <Badge tone={group.Queued > 0 ? "warn" : "idle"}>stopped</Badge>;
  if (group.Starting > 0) return <Badge tone="busy">growing</Badge>;
  if (usedOf(group) > 0) return <Badge tone="good">working</Badge>;
  return group.Queued > 0 ? <Badge tone="warn">waiting</Badge> : <Badge tone="idle">idle</Badge>;
}

function Workers({ group }: { group: Group }): ReactNode {
  return (
    <span className="number">
      {count(group.Workers)} <span className="muted">of at most {count(group.Max)}</span>
      {group.Starting > 0 && `, ${count(group.Starting)} starting`}
    </span>
  );
}

/** What is used and what is free, against what the group could grow to. */
function Capacity({ group }: { group: Group }): ReactNode {
  const [used, most] = [usedOf(group), group.Capacity * group.Max];
  const label = `${count(used)} used of ${count(group.Total)}, which can grow to ${count(most)}`;
  return (
    <div className="group-capacity">
      <PartsBar
        parts={[
          ["busy", used],
          ["good", group.Free],
        ]}
        total={most}
        label={label}
      />
      <span className="muted small number">
        {count(used)} used · {count(group.Free)} free · at most {count(most)}
      </span>
    </div>
  );
}

function Queue({ group }: { group: Group }): ReactNode {
  if (group.Queued === 0) return <Absent />;
  return (
    <Link href={group.Load ? links.job(group.ServiceID) : links.jobs({ q: group.Path, state: "active" })}>
      {plural(group.Queued, "job asks", "jobs ask")} for {count(group.Wanted)}
    </Link>
  );
}

export function Groups(): ReactNode {
  const read = useRead("get", "/worker-groups");
  return (
    <Card flush>
      <Loaded read={read}>
        {(groups) => (
          <Table
            label="Worker groups"
            rows={groups}
            rowKey={(group) => group.ServiceID}
            empty={
              <Empty icon={Users} title="No worker groups" next={<Command text="Workers: {Capacity: 100, Max: 10}" />}>
                A group's workers start when jobs ask for them, and stop when idle. Deploy a service that has this line in place
                of <code>Instances</code>.
              </Empty>
            }
            columns={[
              {
                title: "Group",
                sortBy: (group) => group.Path,
                cell: (group) => (
                  <>
                    <Link className="wrap" href={group.Load ? links.job(group.ServiceID) : links.service(group.ServiceID)}>
                      {group.Path}
                    </Link>
                    <p className="muted small">
                      Each worker offers {count(group.Capacity)}
                      {group.Load && " · a load test's own"}
                    </p>
                  </>
                ),
              },
              { title: "State", cell: (group) => <GroupBadge group={group} /> },
              { title: "Workers", sortBy: (group) => group.Workers, cell: (group) => <Workers group={group} /> },
              { title: "Capacity", width: "30%", sortBy: usedOf, cell: (group) => <Capacity group={group} /> },
              { title: "Queue", sortBy: (group) => group.Queued, cell: (group) => <Queue group={group} /> },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}

/** For the page of the group's service. */
export function GroupCard({ serviceID }: { serviceID: string }): ReactNode {
  const group = useRead("get", "/worker-groups").data?.find((each) => each.ServiceID === serviceID);
  if (!group) return null;
  const jobs = (
    <LinkButton small href={links.jobs({ q: group.Path })}>
      Its jobs
    </LinkButton>
  );
  return (
    <Card title="Worker group" actions={jobs}>
      <div className="service-facts">
        <Facts
          facts={[
            ["Workers", <Workers group={group} />],
            ["Each offers", count(group.Capacity)],
            ["Capacity", <Capacity group={group} />],
            ["Queue", group.Queued > 0 ? <Queue group={group} /> : "Empty"],
          ]}
        />
      </div>
    </Card>
  );
}
