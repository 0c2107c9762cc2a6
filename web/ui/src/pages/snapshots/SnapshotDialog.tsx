import { useState, type ReactNode } from "react";
import { http, useRead } from "../../api/client";
import { ChangeDialog } from "../../kit/Dialog";
import { Field } from "../../kit/Field";

/** Takes a snapshot of an application. Without one it asks which. */
export function SnapshotDialog({ appID, name }: { appID?: string; name?: string }): ReactNode {
  const apps =
    useRead("get", "/services", {}, { enabled: !appID }).data?.filter((service) => service.ParentServiceID === "") ?? [];
  const [picked, setPicked] = useState(appID);
  const [description, setDescription] = useState("");
  const [tag, setTag] = useState("");
  const id = picked ?? apps[0]?.ID ?? "";
  const run = (): Promise<unknown> =>
    http.POST("/apps/{id}/snapshots", { params: { path: { id } }, body: { Description: description, Tag: tag } });
  return (
    <ChangeDialog
      title={name ? `Take a snapshot of ${name}` : "Take a snapshot"}
      action="Take a snapshot"
      disabled={!id}
      run={run}
      done="The snapshot has begun. Its progress is under Snapshots."
    >
      <p>It holds the application's volumes, definitions and images at one moment. The application is paused briefly.</p>
      {!appID && (
        <Field label="Application">
          <select value={id} onChange={(event) => setPicked(event.target.value)}>
            {apps.map((app) => (
              <option key={app.ID} value={app.ID}>
                {app.Path}
              </option>
            ))}
          </select>
        </Field>
      )}
      <Field label="Description">
        <input value={description} onChange={(event) => setDescription(event.target.value)} />
      </Field>
      <Field label="Tag" hint="Optional. A snapshot with a tag never expires.">
        <input value={tag} onChange={(event) => setTag(event.target.value)} placeholder="before-upgrade" />
      </Field>
    </ChangeDialog>
  );
}
