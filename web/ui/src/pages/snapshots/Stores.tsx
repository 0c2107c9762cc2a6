import { Database } from "lucide-react";
import type { ReactNode } from "react";
import { useRead } from "../../api/client";
import { count } from "../../format";
import { Card } from "../../kit/Page";
import { Empty, Loaded, Warnings } from "../../kit/States";
import { Badge } from "../../kit/Status";
import { Table } from "../../kit/Table";
import { Command } from "../../kit/Text";

export function Stores(): ReactNode {
  return (
    <Loaded read={useRead("get", "/volumes/status", {}, { select: (storage) => storage.Stores ?? [] })}>
      {(stores) => (
        <>
          <Warnings
            warnings={stores.flatMap((store) => (store.Risk ? `The store ${store.Name} is at risk: ${store.Risk}.` : []))}
          />
          <Card flush>
            <Table
              label="Stores"
              rows={stores}
              rowKey={(store) => store.Name}
              empty={
                <Empty icon={Database} title="No store to show">
                  Snapshots are kept in a directory or in an S3 bucket.
                </Empty>
              }
              columns={[
                {
                  title: "Store",
                  cell: (store) => (
                    <span className="row">
                      <strong className="wrap">{store.Name}</strong>
                      {store.Current && <Badge tone="good">current</Badge>}
                    </span>
                  ),
                },
                {
                  title: "Location",
                  cell: (store) => (
                    <div className="wrap">
                      <span className="mono">{store.Location}</span>
                      <p className="muted small">{store.Master ? `on the disk of ${store.Master}` : store.Endpoint}</p>
                    </div>
                  ),
                },
                { title: "Encrypted", cell: (store) => (store.Encrypted ? "yes" : "no") },
                { title: "Snapshots", align: "right", cell: (store) => count(store.Snapshots) },
              ]}
            />
          </Card>
          <Card title="Keep snapshots off these machines">
            <div className="stack">
              <p>
                New snapshots go to the current store. One on a master's own disk is lost with that machine, so add a bucket or a
                shared mount:
              </p>
              <Command text="serviced snapshot store add --help" />
            </div>
          </Card>
        </>
      )}
    </Loaded>
  );
}
