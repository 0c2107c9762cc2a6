import { ShieldCheck, TagIcon, Trash2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { http, useRead } from "../../api/client";
import type { Schemas } from "../../api/types";
import { bytes, moment } from "../../format";
import { ChangeDialog, useDialog } from "../../kit/Dialog";
import { Check, Field } from "../../kit/Field";
import { Menu } from "../../kit/Menu";
import { Notice } from "../../kit/States";
import { Ago } from "../../kit/Text";
import { useChange } from "../../kit/useChange";

type Snapshot = Schemas["Snapshot"];

export const takenAt = (snapshot: Snapshot): string => moment(new Date(snapshot.TakenAt));

export function RollbackDialog({ snapshot }: { snapshot: Snapshot }): ReactNode {
  const [unsaved, setUnsaved] = useState(false);
  const volumes = useRead("get", "/volumes").data?.filter((volume) => volume.AppID === snapshot.AppID && !volume.Spare) ?? [];
  const run = (): Promise<unknown> =>
    http.POST("/snapshots/{id}/rollback", {
      params: { path: { id: snapshot.ID } },
      body: { ForceRestart: true, Unsaved: unsaved },
    });
  return (
    <ChangeDialog
      title={`Roll ${snapshot.App} back?`}
      action="Roll back"
      danger
      typeToConfirm={snapshot.App}
      run={run}
      done={`Rolling ${snapshot.App} back`}
    >
      <p>
        Every instance is stopped, and starts again with the definitions, images and data of <strong>{takenAt(snapshot)}</strong>{" "}
        (<Ago at={snapshot.TakenAt} />
        ).
      </p>
      {volumes.length > 0 && (
        <Notice tone="warn">{`All that was written since then leaves these volumes: ${volumes.map((volume) => `${volume.Name} (${bytes(volume.Size)})`).join(", ")}.`}</Notice>
      )}
      {snapshot.Damage && <Notice tone="bad">{`This snapshot is damaged: ${snapshot.Damage}`}</Notice>}
      <p>The present state is first saved as a new snapshot, so that you can return to it.</p>
      <Check checked={unsaved} onChange={setUnsaved}>
        Go on even if it cannot be saved, and lose it
      </Check>
    </ChangeDialog>
  );
}

function TagDialog({ snapshot }: { snapshot: Snapshot }): ReactNode {
  const [tag, setTag] = useState("");
  return (
    <ChangeDialog
      title="Tag the snapshot"
      action="Tag"
      done={`Tagged it ${tag}`}
      run={() => http.POST("/snapshots/{id}/tag", { params: { path: { id: snapshot.ID } }, body: { Tag: tag } })}
    >
      <Field label="Tag" hint="A snapshot with a tag never expires.">
        <input value={tag} onChange={(event) => setTag(event.target.value)} required />
      </Field>
    </ChangeDialog>
  );
}

export function SnapshotMenu({ snapshot }: { snapshot: Snapshot }): ReactNode {
  const open = useDialog();
  const { mutate } = useChange();
  const params = { path: { id: snapshot.ID } };
  const remove = (
    <ChangeDialog
      title="Remove the snapshot?"
      action="Remove"
      danger
      typeToConfirm={snapshot.App}
      done="Removed the snapshot"
      run={() => http.DELETE("/snapshots/{id}", { params })}
    >
      <p>
        The snapshot of {snapshot.App} from <strong>{takenAt(snapshot)}</strong> ({bytes(snapshot.Size)}) is deleted for good.
        Other snapshots are not affected.
      </p>
    </ChangeDialog>
  );
  const untag = (Tag: string): ReactNode => (
    <ChangeDialog
      title={`Remove the tag ${Tag}?`}
      action="Remove the tag"
      danger
      done={`Removed the tag ${Tag}`}
      run={() => http.POST("/snapshots/{id}/untag", { params, body: { Tag } })}
    >
      <p>Without a tag, the snapshot from {takenAt(snapshot)} expires as others do. If it is old, that may be at once.</p>
    </ChangeDialog>
  );
  return (
    <Menu
      small
      label={`Actions on the snapshot of ${takenAt(snapshot)}`}
      items={[
        {
          label: "Verify",
          icon: ShieldCheck,
          run: () => mutate({ run: () => http.POST("/snapshots/{id}/verify", { params }), done: "The verification has begun" }),
        },
        { label: "Add a tag", icon: TagIcon, run: () => open(<TagDialog snapshot={snapshot} />) },
        ...(snapshot.Tags ?? []).map((tag) => ({ label: `Untag ${tag}`, icon: TagIcon, run: () => open(untag(tag)) })),
        { label: "Remove", icon: Trash2, danger: true, run: () => open(remove) },
      ]}
    />
  );
}
