import { Ban, CircleOff, LogOut, Settings, Trash2, Undo2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { navigate } from "wouter/use-browser-location";
import { http, reply, useRead } from "../../api/client";
import { useMay } from "../../api/rights";
import type { Host } from "../../api/types";
import { bytes, plural } from "../../format";
import { ChangeDialog, useDialog } from "../../kit/Dialog";
import { Check, Field } from "../../kit/Field";
import type { MenuItem } from "../../kit/Menu";
import { Notice } from "../../kit/States";
import { useChange } from "../../kit/useChange";
import { links } from "../../links";
import { PreviewDialog } from "../../parts/PreviewDialog";
import { labelChange, labelsOf } from "./labels";

const at = (host: Host): { params: { path: { id: string } } } => ({ params: { path: { id: host.ID } } });

/** Returns a function that lists what the user may do to a host as it stands. */
export function useHostActions(): (host: Host) => MenuItem[] {
  const open = useDialog();
  const { mutate } = useChange();
  const [mayOperate, mayAdminister] = [useMay("operator"), useMay("admin")];
  return (host) => {
    const items: (MenuItem | false)[] = [
      mayOperate && !host.Draining && { label: "Drain", icon: LogOut, run: () => open(<DrainDialog host={host} />) },
      mayOperate &&
        !host.Cordoned && {
          label: "Cordon",
          icon: Ban,
          run: () =>
            mutate({ run: () => http.POST("/hosts/{id}/cordon", at(host)), done: `${host.Name} takes no new instances` }),
        },
      mayOperate &&
        !!host.Cordoned && {
          label: "Uncordon",
          icon: Undo2,
          run: () =>
            mutate({ run: () => http.POST("/hosts/{id}/uncordon", at(host)), done: `${host.Name} takes instances again` }),
        },
      mayAdminister && { label: "Labels, taints and memory", icon: Settings, run: () => open(<SettingsDialog host={host} />) },
      mayAdminister &&
        host.State === "silent" && {
          label: "Declare gone",
          icon: CircleOff,
          danger: true,
          run: () => open(<GoneDialog host={host} />),
        },
      mayAdminister && { label: "Remove", icon: Trash2, danger: true, run: () => open(<RemoveDialog host={host} />) },
    ];
    return items.filter((item) => item !== false);
  };
}

function DrainDialog({ host }: { host: Host }): ReactNode {
  return (
    <PreviewDialog
      title={`Drain ${host.Name}?`}
      action="Drain"
      done={`Draining ${host.Name}`}
      nothing="It has no instance to move."
      call={(DryRun) => reply(http.POST("/hosts/{id}/drain", { ...at(host), body: { DryRun } }))}
    >
      It takes no new instances, and those that it has are stopped there and run elsewhere. Uncordon ends that.
    </PreviewDialog>
  );
}

function GoneDialog({ host }: { host: Host }): ReactNode {
  return (
    <ChangeDialog
      title={`Declare ${host.Name} gone?`}
      action="Declare gone"
      danger
      typeToConfirm={host.Name}
      done={`Declared ${host.Name} gone`}
      run={() => http.POST("/hosts/{id}/declare-gone", at(host))}
    >
      <p>Its {plural(host.Instances, "instance")} will be replaced on other hosts, even those that must never run twice.</p>
      <Notice tone="warn">Be sure that the machine is off. If it is only cut off, they still run there.</Notice>
    </ChangeDialog>
  );
}

function RemoveDialog({ host }: { host: Host }): ReactNode {
  const [force, setForce] = useState(false);
  const [now, setNow] = useState(false);
  const volumes = useRead("get", "/volumes").data?.filter((volume) => volume.HostID === host.ID && !volume.Spare) ?? [];
  const names = volumes.map((volume) => `${volume.Name} of ${volume.App} (${bytes(volume.Size)})`).join(", ");
  const run = (): Promise<unknown> => http.DELETE("/hosts/{id}", { params: { path: { id: host.ID }, query: { force, now } } });
  return (
    <ChangeDialog
      title={`Remove ${host.Name}?`}
      action="Remove"
      danger
      typeToConfirm={host.Name}
      done={`Removing ${host.Name}`}
      run={run}
      then={() => navigate(links.hosts())}
    >
      <p>
        Its {plural(host.Instances, "instance")} will be stopped there and run elsewhere. Its certificate is revoked, so it needs
        a new token to come back.
      </p>
      {names && !now && host.State === "up" && <p>It is revoked only once these volumes have moved: {names}.</p>}
      {names && !now && host.State !== "up" && (
        <Check checked={force} onChange={setForce}>
          Give up the data on its disk: {names}. Only a snapshot can bring that back.
        </Check>
      )}
      <Check checked={now} onChange={setNow}>
        It is stolen or broken into: replace its instances without knowing that they have stopped
        {names && `, and give up the data on its disk: ${names}`}.
      </Check>
    </ChangeDialog>
  );
}

function SettingsDialog({ host }: { host: Host }): ReactNode {
  const [labels, setLabels] = useState(labelsOf(host).join("\n"));
  const [taints, setTaints] = useState((host.Taints ?? []).join("\n"));
  const [limit, setLimit] = useState(host.RAMLimit);
  const run = async (): Promise<unknown> =>
    http.PATCH("/hosts/{id}", {
      ...at(host),
      body: { Labels: labelChange(host, labels), Taints: taints.split(/\s+/).filter(Boolean), RAMLimit: limit },
    });
  return (
    <ChangeDialog title={`Settings of ${host.Name}`} action="Save" run={run} done={`Saved ${host.Name}`}>
      <Field label="Labels" hint="One KEY=VALUE a line. Services choose hosts by them, and spread across them.">
        <textarea
          className="mono"
          rows={4}
          value={labels}
          onChange={(event) => setLabels(event.target.value)}
          placeholder="rack=a"
        />
      </Field>
      <Field label="Taints" hint="One KEY or KEY=VALUE a line. Only services that tolerate them all are placed here.">
        <textarea
          className="mono"
          rows={2}
          value={taints}
          onChange={(event) => setTaints(event.target.value)}
          placeholder="gpu"
        />
      </Field>
      <Field
        label="Memory for instances"
        hint={`A size such as 20G, or a share such as 80%. Empty for all ${host.Memory ? bytes(host.Memory) : "of it"}.`}
      >
        <input value={limit} onChange={(event) => setLimit(event.target.value)} />
      </Field>
    </ChangeDialog>
  );
}
