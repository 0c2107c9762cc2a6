import { Plus, Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { http, useRead } from "../../api/client";
import { useMay } from "../../api/rights";
import type { Pool, Schemas } from "../../api/types";
import { count } from "../../format";
import { Button } from "../../kit/Button";
import { ChangeDialog, useDialog } from "../../kit/Dialog";
import { Card, Page } from "../../kit/Page";
import { Loaded } from "../../kit/States";
import { Badge, Load } from "../../kit/Status";
import { Table } from "../../kit/Table";
import { Absent, Ago } from "../../kit/Text";
import { links } from "../../links";
import { PoolDialog } from "./PoolDialog";

export function Leader({ pool }: { pool: Pool }): ReactNode {
  return pool.Leader ? <span className="wrap">{pool.LeaderName}</span> : <Badge tone="bad">no leader</Badge>;
}

export function PoolsPage(): ReactNode {
  const open = useDialog();
  const add = useMay("admin", "cluster") && (
    <Button kind="primary" icon={Plus} onClick={() => open(<PoolDialog />)}>
      Add a pool
    </Button>
  );
  return (
    <Page title="Pools" about="A pool is a set of hosts with one leader and one way of placing instances." actions={add}>
      <Loaded read={useRead("get", "/overview")}>
        {(overview) => (
          <>
            <Card flush>
              <PoolTable pools={overview.Pools ?? []} />
            </Card>
            <Card title="Masters" flush>
              <MasterTable masters={overview.Masters ?? []} />
            </Card>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function PoolTable({ pools }: { pools: Pool[] }): ReactNode {
  return (
    <Table
      label="Pools"
      rows={pools}
      rowKey={(pool) => pool.ID}
      columns={[
        {
          title: "Pool",
          sortBy: (pool) => pool.ID,
          cell: (pool) => (
            <div className="wrap">
              <Link href={links.pool(pool.ID)}>{pool.ID}</Link>
              <p className="muted small">{pool.Description}</p>
            </div>
          ),
        },
        { title: "Leader", cell: (pool) => <Leader pool={pool} /> },
        { title: "Strategy", cell: (pool) => pool.Strategy },
        {
          title: "Hosts up",
          align: "right",
          sortBy: (pool) => pool.Hosts,
          cell: (pool) => (
            <Link href={links.hosts({ pool: pool.ID })}>
              {count(pool.HostsUp)}/{count(pool.Hosts)}
            </Link>
          ),
        },
        {
          title: "Instances",
          align: "right",
          sortBy: (pool) => pool.Placed,
          cell: (pool) => (
            <>
              {count(pool.Placed)}{" "}
              {pool.Waiting > 0 && (
                <Link href={links.waiting}>
                  <Badge tone="warn">{count(pool.Waiting)} waiting</Badge>
                </Link>
              )}
            </>
          ),
        },
        { title: "Virtual IPs", align: "right", cell: (pool) => pool.VirtualIPs?.length ?? <Absent /> },
        { title: "CPU cores", width: "21%", cell: (pool) => <Load resource="Millicores" of={pool} /> },
        { title: "Memory", width: "21%", cell: (pool) => <Load resource="Memory" of={pool} /> },
      ]}
    />
  );
}

function MasterTable({ masters }: { masters: Schemas["Master"][] }): ReactNode {
  const open = useDialog();
  const mayForget = useMay("admin", "cluster") && masters.some((master) => !master.Up);
  const forget = ({ ID: id, Name: name }: Schemas["Master"]): void =>
    open(
      <ChangeDialog
        title={`Forget ${name}?`}
        action="Forget"
        danger
        done={`Forgot ${name}`}
        run={() => http.DELETE("/masters/{id}", { params: { path: { id } } })}
      >
        <p>
          Its record is deleted, and agents and clients stop trying its address. History that only it holds can no longer be
          searched.
        </p>
      </ChangeDialog>,
    );
  return (
    <Table
      label="Masters"
      rows={masters}
      rowKey={(master) => master.ID}
      columns={[
        { title: "Master", cell: (master) => <strong className="wrap">{master.Name}</strong> },
        { title: "State", cell: (master) => <Badge tone={master.Up ? "good" : "bad"}>{master.Up ? "up" : "down"}</Badge> },
        { title: "Address", cell: (master) => <span className="mono wrap">{master.Address}</span> },
        { title: "Leads", cell: (master) => <span className="wrap">{master.Leads?.join(", ") || <Absent />}</span> },
        { title: "Queued", align: "right", cell: (master) => count(master.Queued) },
        { title: "Renewed", cell: (master) => <Ago at={master.RenewedAt} /> },
        { title: "Version", cell: (master) => <span className="muted wrap">{master.Version}</span> },
        mayForget && {
          title: "",
          cell: (master) =>
            !master.Up && (
              <Button small icon={Trash2} onClick={() => forget(master)}>
                Forget
              </Button>
            ),
        },
      ]}
    />
  );
}
