import { Plus, SearchX } from "lucide-react";
import type { ReactNode } from "react";
import { useRead } from "../../api/client";
import { useMay } from "../../api/rights";
import type { Host } from "../../api/types";
import { matches, plural } from "../../format";
import { Button } from "../../kit/Button";
import { useDialog } from "../../kit/Dialog";
import { SearchBox } from "../../kit/Field";
import { Card, Page } from "../../kit/Page";
import { Empty, Loaded } from "../../kit/States";
import { useParam } from "../../kit/useParam";
import { PoolFilter } from "../../parts/PoolFilter";
import { AddHostDialog } from "./AddHostDialog";
import { standingOf } from "./HostState";
import { HostTable } from "./HostTable";
import { labelsOf } from "./labels";

export function HostsPage(): ReactNode {
  const open = useDialog();
  const [typed, setTyped] = useParam("q");
  const [pool, setPool] = useParam("pool");
  const read = useRead("get", "/hosts");
  const isWanted = (host: Host): boolean =>
    (!pool || host.PoolID === pool) &&
    matches(
      typed,
      host.Name,
      host.Address,
      host.ID,
      standingOf(host)[1],
      ...labelsOf(host),
      ...(host.Taints ?? []),
      ...(host.Cards ?? []).map((card) => `${card.Vendor} ${card.Model}`),
    );
  const found = read.data?.filter(isWanted) ?? [];
  const add = useMay("admin") && (
    <Button kind="primary" icon={Plus} onClick={() => open(<AddHostDialog pool={pool || undefined} />)}>
      Add a host
    </Button>
  );
  return (
    <Page title="Hosts" actions={add}>
      <div className="row">
        <SearchBox label="Filter by name, state, label or GPU" value={typed} onChange={setTyped} />
        <PoolFilter value={pool} onChange={setPool} />
        {read.data && <span className="muted">{plural(found.length, "host")}</span>}
      </div>
      <Card flush>
        <Loaded read={read}>
          {() =>
            found.length === 0 && typed ? (
              <Empty icon={SearchX} title="No host matches">
                Try fewer words.
              </Empty>
            ) : (
              <HostTable hosts={found} pool={pool || undefined} />
            )
          }
        </Loaded>
      </Card>
    </Page>
  );
}
