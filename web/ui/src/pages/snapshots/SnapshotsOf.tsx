import { Camera, Undo2 } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useRead } from "../../api/client";
import { useMay } from "../../api/rights";
import type { Schemas } from "../../api/types";
import { bytes } from "../../format";
import { Button } from "../../kit/Button";
import { useDialog } from "../../kit/Dialog";
import { Card } from "../../kit/Page";
import { Empty, Loaded, Warnings } from "../../kit/States";
import { Badge, Tag } from "../../kit/Status";
import { Table } from "../../kit/Table";
import { Ago } from "../../kit/Text";
import { links } from "../../links";
import { Operations } from "./Operations";
import { RollbackDialog, SnapshotMenu, takenAt } from "./snapshotActions";
import { SnapshotDialog } from "./SnapshotDialog";

type Snapshot = Schemas["Snapshot"];

const origins: Record<Snapshot["Origin"], string> = {
  request: "on request",
  schedule: "on schedule",
  apply: "before an update",
  script: "by a script",
  rollback: "before a rollback",
  backup: "for a backup",
  restore: "from a backup",
};

export function AppLink({ of }: { of: { AppID: string; App: string; Removed?: boolean } }): ReactNode {
  return of.Removed ? (
    <span className="wrap">
      {of.App} <Tag>removed</Tag>
    </span>
  ) : (
    <Link className="wrap" href={links.service(of.AppID)}>
      {of.App}
    </Link>
  );
}

function Soundness({ snapshot }: { snapshot: Snapshot }): ReactNode {
  if (snapshot.Damage)
    return (
      <>
        <Badge tone="bad">damaged</Badge>
        <p className="muted small wrap">{snapshot.Damage}</p>
      </>
    );
  if (snapshot.Missing)
    return (
      <>
        <Badge tone="warn">partial</Badge>
        <p className="muted small wrap">lacks {snapshot.Missing.join(", ")}</p>
      </>
    );
  return snapshot.VerifiedAt ? <Badge tone="good">verified</Badge> : <Badge tone="idle">stored</Badge>;
}

/** The snapshots of one application or of all, with the work on them. */
export function SnapshotsOf({ appID }: { appID?: string }): ReactNode {
  const open = useDialog();
  const may = useMay("operator");
  const read = useRead("get", "/snapshots");
  const snapshots = (read.data ?? [])
    .filter((snapshot) => !appID || snapshot.AppID === appID)
    .sort((a, b) => Date.parse(b.TakenAt) - Date.parse(a.TakenAt));
  const take = may && (
    <Button icon={Camera} onClick={() => open(<SnapshotDialog appID={appID} />)}>
      Take a snapshot
    </Button>
  );
  return (
    <>
      <Warnings
        warnings={[
          ...new Set(
            snapshots.flatMap((snapshot) => (snapshot.Risk ? `The store ${snapshot.Store} is at risk: ${snapshot.Risk}.` : [])),
          ),
        ].slice(0, 3)}
      />
      <Operations appID={appID} part="open" />
      <Card flush>
        <Loaded read={read}>
          {() => (
            <Table
              label="Snapshots"
              rows={snapshots}
              rowKey={(snapshot) => snapshot.ID}
              empty={
                <Empty icon={Camera} title="No snapshot yet" next={take}>
                  A snapshot lets you put an application's data, definitions and images back to one moment. A{" "}
                  <code>SnapshotPolicy</code> in its template takes them on a schedule.
                </Empty>
              }
              columns={[
                {
                  title: "Taken",
                  cell: (snapshot) => (
                    <>
                      <strong className="nowrap number">{takenAt(snapshot)}</strong>
                      <p className="muted small">
                        <Ago at={snapshot.TakenAt} />, {origins[snapshot.Origin]}
                      </p>
                    </>
                  ),
                },
                !appID && {
                  title: "Application",
                  width: "16%",
                  sortBy: (snapshot) => snapshot.App,
                  cell: (snapshot) => <AppLink of={snapshot} />,
                },
                {
                  title: "Notes",
                  cell: (snapshot) =>
                    (snapshot.Tags || snapshot.Description) && (
                      <span className="row wrap">
                        {snapshot.Description}
                        {snapshot.Tags?.map((tag) => (
                          <Tag key={tag}>{tag}</Tag>
                        ))}
                      </span>
                    ),
                },
                { title: "State", cell: (snapshot) => <Soundness snapshot={snapshot} /> },
                {
                  title: "Size",
                  align: "right",
                  sortBy: (snapshot) => snapshot.Size,
                  cell: (snapshot) => <span className="nowrap">{bytes(snapshot.Size)}</span>,
                },
                {
                  title: "Expires",
                  cell: (snapshot) =>
                    snapshot.KeptUntil ? <Ago at={snapshot.KeptUntil} /> : <span className="muted">kept {snapshot.Kept}</span>,
                },
                may && {
                  title: "",
                  cell: (snapshot) => (
                    <div className="row">
                      <Button small icon={Undo2} onClick={() => open(<RollbackDialog snapshot={snapshot} />)}>
                        Roll back
                      </Button>
                      <SnapshotMenu snapshot={snapshot} />
                    </div>
                  ),
                },
              ]}
            />
          )}
        </Loaded>
      </Card>
      <Operations appID={appID} part="ended" />
    </>
  );
}
