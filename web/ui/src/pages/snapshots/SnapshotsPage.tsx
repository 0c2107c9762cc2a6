import { Camera } from "lucide-react";
import type { ReactNode } from "react";
import { useMay } from "../../api/rights";
import { Button } from "../../kit/Button";
import { useDialog } from "../../kit/Dialog";
import { Page, Tabs } from "../../kit/Page";
import { links } from "../../links";
import { Backups } from "./Backups";
import { SnapshotDialog } from "./SnapshotDialog";
import { SnapshotsOf } from "./SnapshotsOf";
import { Stores } from "./Stores";
import { Volumes } from "./Volumes";

export function SnapshotsPage({ tab }: { tab?: string }): ReactNode {
  const open = useDialog();
  const take = useMay("operator") && (
    <Button kind="primary" icon={Camera} onClick={() => open(<SnapshotDialog />)}>
      Take a snapshot
    </Button>
  );
  return (
    <Page title="Snapshots and backups" actions={take}>
      <Tabs
        tabs={[
          ["Snapshots", links.snapshots],
          ["Backups", links.backups],
          ["Volumes", links.volumes],
          ["Stores", links.stores],
        ]}
      />
      {tab === "backups" ? <Backups /> : tab === "volumes" ? <Volumes /> : tab === "stores" ? <Stores /> : <SnapshotsOf />}
    </Page>
  );
}
