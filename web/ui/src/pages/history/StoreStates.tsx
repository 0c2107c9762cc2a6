import type { ReactNode } from "react";
import { useRead } from "../../api/client";
import { useMay } from "../../api/rights";
import type { Schemas } from "../../api/types";
import { bytes, count, plural } from "../../format";
import { Card } from "../../kit/Page";
import { Warnings } from "../../kit/States";
import { Table } from "../../kit/Table";
import { Absent, Ago } from "../../kit/Text";

function useStores(): Schemas["HistoryStore"][] {
  return useRead("get", "/history/stores", {}, { enabled: useMay("viewer", "cluster") }).data ?? [];
}

/** Why a search may lack records. */
export function StoreTroubles(): ReactNode {
  const troubles = useStores().flatMap((store) => [
    ...(store.Problem ? [`${store.Master}: ${store.Problem}`] : []),
    ...(store.Dropped > 0 ? [`${store.Master} has dropped ${plural(store.Dropped, "record")} for want of room.`] : []),
  ]);
  return <Warnings warnings={troubles} />;
}

export function StoreStates(): ReactNode {
  const stores = useStores();
  if (stores.length === 0) return null;
  const of = (amount: number, most: number): ReactNode =>
    most > 0 ? (
      <span className="nowrap">
        {bytes(amount)} <span className="muted">of {bytes(most)}</span>
      </span>
    ) : (
      <Absent />
    );
  return (
    <Card title="Where it is kept" flush>
      <Table
        label="History stores"
        rows={stores}
        rowKey={(store) => store.Master}
        columns={[
          { title: "Master", cell: (store) => <strong className="wrap">{store.Master}</strong> },
          { title: "In", cell: (store) => <span className="wrap">{store.Engine}</span> },
          { title: "Kept for", cell: (store) => store.MaxAge },
          { title: "Oldest", cell: (store) => <Ago at={store.Oldest} /> },
          { title: "Size", align: "right", cell: (store) => of(store.Size, store.MaxSize) },
          { title: "Buffered", align: "right", cell: (store) => of(store.Buffered, store.MaxBuffered) },
          { title: "Dropped", align: "right", cell: (store) => count(store.Dropped) },
        ]}
      />
    </Card>
  );
}
