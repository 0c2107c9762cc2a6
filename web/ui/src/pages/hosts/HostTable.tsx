import { Plus, Server } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useMay } from "../../api/rights";
import type { Host } from "../../api/types";
import { byName, cores, count } from "../../format";
import { Button } from "../../kit/Button";
import { useDialog } from "../../kit/Dialog";
import { Menu } from "../../kit/Menu";
import { Empty } from "../../kit/States";
import { Load, type Resource } from "../../kit/Status";
import { Table } from "../../kit/Table";
import { Absent } from "../../kit/Text";
import { links } from "../../links";
import { sum } from "../../sum";
import { AddHostDialog } from "./AddHostDialog";
import { useHostActions } from "./hostActions";
import { HostBadge, standingOf } from "./HostState";

const committedShare =
  (resource: Resource) =>
  (host: Host): number =>
    (host.Committed[resource] ?? 0) / (host.Capacity[resource] || 1);

export function NoHosts({ pool }: { pool?: string }): ReactNode {
  const open = useDialog();
  const add = useMay("admin") && (
    <Button icon={Plus} onClick={() => open(<AddHostDialog pool={pool} />)}>
      Add a host
    </Button>
  );
  return (
    <Empty icon={Server} title="No host has joined" next={add}>
      A host is a Linux machine with Docker. It joins with one command.
    </Empty>
  );
}

/** Hosts, the unwell first. With `pool`, they are all in that one. */
export function HostTable({ hosts, pool }: { hosts: Host[]; pool?: string }): ReactNode {
  const actionsOn = useHostActions();
  const mayOperate = useMay("operator");
  const isBad = (host: Host): number => Number(standingOf(host)[0] === "bad");
  return (
    <Table
      label="Hosts"
      rows={hosts.toSorted((a, b) => isBad(b) - isBad(a) || byName(a.Name, b.Name))}
      rowKey={(host) => host.ID}
      empty={<NoHosts pool={pool} />}
      columns={[
        {
          title: "Host",
          sortBy: (host) => host.Name,
          cell: (host) => (
            <div className="wrap">
              <Link href={links.host(host.ID)}>{host.Name}</Link>
              <p className="muted small">{host.Address}</p>
            </div>
          ),
        },
        { title: "State", sortBy: (host) => standingOf(host)[1], cell: (host) => <HostBadge host={host} /> },
        !pool && {
          title: "Pool",
          sortBy: (host) => host.PoolID,
          cell: (host) => (
            <Link className="wrap" href={links.pool(host.PoolID)}>
              {host.PoolID}
            </Link>
          ),
        },
        { title: "Instances", align: "right", sortBy: (host) => host.Instances, cell: (host) => count(host.Instances) },
        hosts.some((host) => host.Cards) && {
          title: "GPUs",
          align: "right",
          sortBy: (host) => host.Cards?.length ?? 0,
          cell: ({ Cards }) =>
            Cards ? (
              <span className="nowrap" title="Committed, of those that it has">
                {cores(sum(Cards.map((card) => card.Committed.Milli)))} <span className="muted">of {Cards.length}</span>
              </span>
            ) : (
              <Absent />
            ),
        },
        {
          title: "CPU cores",
          width: "25%",
          sortBy: committedShare("Millicores"),
          cell: (host) => <Load resource="Millicores" of={host} />,
        },
        { title: "Memory", width: "25%", sortBy: committedShare("Memory"), cell: (host) => <Load resource="Memory" of={host} /> },
        mayOperate && { title: "", cell: (host) => <Menu small label={`Actions on ${host.Name}`} items={actionsOn(host)} /> },
      ]}
    />
  );
}
