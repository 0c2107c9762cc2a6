import { LayoutGrid, Plus, Scale, Settings, Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { navigate } from "wouter/use-browser-location";
import { http, reply, useRead } from "../../api/client";
import { useMay } from "../../api/rights";
import type { Pool } from "../../api/types";
import { count, duration } from "../../format";
import { Button, LinkButton } from "../../kit/Button";
import { ChangeDialog, useDialog } from "../../kit/Dialog";
import { Menu } from "../../kit/Menu";
import { Card, Facts, Page } from "../../kit/Page";
import { Loaded } from "../../kit/States";
import { UsageCard, useRange } from "../../kit/UsageCard";
import { links } from "../../links";
import { Capacity } from "../../parts/Capacity";
import { PreviewDialog } from "../../parts/PreviewDialog";
import { RecentActivity } from "../../parts/RecordList";
import { AddHostDialog } from "../hosts/AddHostDialog";
import { HostTable } from "../hosts/HostTable";
import { PoolDialog, queueOrders } from "./PoolDialog";
import { Leader } from "./PoolsPage";
import { describeQuota } from "./quota";
import { VirtualIPs } from "./VirtualIPs";

export function PoolPage({ id }: { id: string }): ReactNode {
  const read = useRead("get", "/pools/{id}", { params: { path: { id } } });
  return (
    <Page
      title={id}
      trail={[["Pools", links.pools]]}
      about={read.data?.Description}
      actions={read.data && <Actions pool={read.data} />}
    >
      <Loaded read={read}>{(pool) => <Details pool={pool} />}</Loaded>
    </Page>
  );
}

function Details({ pool }: { pool: Pool }): ReactNode {
  const usage = useRead("get", "/pools/{id}/usage", { params: { path: { id: pool.ID }, query: { range: useRange() } } });
  const hosts = useRead("get", "/hosts");
  return (
    <>
      <div className="columns even">
        <Card title="Placement">
          <Facts
            facts={[
              ["Leader", <Leader pool={pool} />],
              ["Strategy", pool.Strategy],
              [
                "Instances",
                <>
                  {count(pool.Placed)} placed
                  {pool.Waiting > 0 && (
                    <>
                      , <Link href={links.waiting}>{count(pool.Waiting)} waiting</Link>
                    </>
                  )}
                </>,
              ],
              ["Memory bound", `${pool.MemoryRatio} × a host's`],
              ["CPU bound", pool.CPURatio > 0 ? `${pool.CPURatio} × a host's` : "none"],
              ["Queue order", `by priority, then ${queueOrders[pool.QueueOrder ?? "largest"]}`],
              ["Preemption", pool.Preemption ? "on" : "off"],
              ["Privileged containers", pool.Permissions?.Privileged ? "operators too" : "admins only"],
              ["Processes on hosts", pool.Permissions?.Processes ? "operators too" : "admins only"],
              ["API in containers", pool.Permissions?.Admin ? "on localhost" : "none"],
              ["Quota of an application", describeQuota(pool.AppQuota)],
              ["Connection timeout", duration(pool.ConnectionTimeout)],
              ["Shared volumes", pool.Shared?.Path],
            ]}
          />
        </Card>
        <Capacity of={pool} cards={pool.Cards} milliGPUs={pool.MilliGPUs} />
      </div>
      <UsageCard read={usage} mark={{ label: "committed", amount: pool.Committed }} />
      <Card
        title="Hosts"
        flush
        actions={
          <LinkButton small icon={LayoutGrid} href={links.map({ pool: pool.ID })}>
            Map
          </LinkButton>
        }
      >
        <Loaded read={hosts}>
          {(all) => <HostTable hosts={all.filter((host) => host.PoolID === pool.ID)} pool={pool.ID} />}
        </Loaded>
      </Card>
      <VirtualIPs pool={pool.ID} />
      <RecentActivity pool={pool.ID} />
    </>
  );
}

function Actions({ pool }: { pool: Pool }): ReactNode {
  const open = useDialog();
  const [mayOperate, mayAdminister, mayRemove] = [useMay("operator"), useMay("admin"), useMay("admin", "cluster")];
  const params = { path: { id: pool.ID } };
  const rebalance = (
    <PreviewDialog
      title={`Rebalance ${pool.ID}?`}
      action="Rebalance"
      done={`Rebalancing ${pool.ID}`}
      nothing="The load is as even as it can be, so nothing would move."
      needsSteps
      call={(DryRun) => reply(http.POST("/pools/{id}/rebalance", { params, body: { DryRun } }))}
    >
      Each instance that moves is stopped on its present host.
    </PreviewDialog>
  );
  const remove = (
    <ChangeDialog
      title={`Remove the pool ${pool.ID}?`}
      action="Remove"
      danger
      done={`Removed the pool ${pool.ID}`}
      run={() => http.DELETE("/pools/{id}", { params })}
      then={() => navigate(links.pools)}
    >
      <p>Its settings and its virtual IPs are deleted. A pool that still has hosts, services or volumes cannot be removed.</p>
    </ChangeDialog>
  );
  return (
    <>
      {mayAdminister && (
        <Button icon={Plus} onClick={() => open(<AddHostDialog pool={pool.ID} />)}>
          Add a host
        </Button>
      )}
      {mayAdminister && (
        <Button icon={Settings} onClick={() => open(<PoolDialog pool={pool} />)}>
          Settings
        </Button>
      )}
      <Menu
        label="More actions"
        items={[
          mayOperate && { label: "Rebalance", icon: Scale, run: () => open(rebalance) },
          mayRemove && pool.ID !== "default" && { label: "Remove", icon: Trash2, danger: true, run: () => open(remove) },
        ]}
      />
    </>
  );
}
