import { ArrowRightLeft, HardDrive, Trash2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Link } from "wouter";
import { http, useRead } from "../../api/client";
import { useMay } from "../../api/rights";
import type { Schemas } from "../../api/types";
import { bytes } from "../../format";
import { ChangeDialog, useDialog } from "../../kit/Dialog";
import { Field } from "../../kit/Field";
import { Menu } from "../../kit/Menu";
import { Card } from "../../kit/Page";
import { Empty, Loaded } from "../../kit/States";
import { Badge, type Tone } from "../../kit/Status";
import { Table } from "../../kit/Table";
import { Prose } from "../../kit/Text";
import { links } from "../../links";
import { Operations } from "./Operations";
import { AppLink } from "./SnapshotsOf";

type Volume = Schemas["Volume"];

const tones: Record<Volume["State"], Tone> = {
  "in-use": "good",
  unused: "idle",
  spare: "idle",
  locked: "busy",
  deleting: "busy",
  "host-silent": "bad",
  "host-gone": "bad",
};

export function Volumes(): ReactNode {
  const open = useDialog();
  const may = useMay("operator");
  const menu = (volume: Volume): ReactNode => (
    <Menu
      small
      label={`Actions on ${volume.Name}`}
      items={[
        !volume.Spare &&
          !volume.Shared &&
          !volume.Removed && { label: "Move", icon: ArrowRightLeft, run: () => open(<MoveDialog volume={volume} />) },
        volume.State !== "in-use" && {
          label: "Delete its data",
          icon: Trash2,
          danger: true,
          run: () => open(<RemoveDialog volume={volume} />),
        },
      ]}
    />
  );
  return (
    <>
      <Operations part="open" />
      <Card flush>
        <Loaded read={useRead("get", "/volumes")}>
          {(volumes) => (
            <Table
              label="Volumes"
              rows={volumes}
              rowKey={(volume) => `${volume.AppID} ${volume.Name} ${volume.Generation} ${volume.HostID}`}
              empty={
                <Empty icon={HardDrive} title="No volume yet">
                  A service keeps data by listing <code>Volumes</code> in its template. Each is made when its first instance is
                  placed.
                </Empty>
              }
              columns={[
                {
                  title: "Volume",
                  sortBy: (volume) => volume.Name,
                  cell: (volume) => <strong className="wrap">{volume.Name}</strong>,
                },
                { title: "Application", sortBy: (volume) => volume.App, cell: (volume) => <AppLink of={volume} /> },
                {
                  title: "State",
                  cell: (volume) => (
                    <>
                      <Badge tone={tones[volume.State]}>{volume.State.replace("-", " ")}</Badge>
                      {volume.Why && (
                        <p className="muted small">
                          <Prose text={volume.Why} />
                        </p>
                      )}
                    </>
                  ),
                },
                {
                  title: "Host",
                  cell: (volume) =>
                    volume.HostID ? <Link href={links.host(volume.HostID)}>{volume.HostName}</Link> : "a shared mount",
                },
                {
                  title: "Used by",
                  cell: (volume) => <span className="wrap">{volume.Users?.map((user) => user.Name).join(", ")}</span>,
                },
                {
                  title: "Size",
                  align: "right",
                  sortBy: (volume) => volume.Size,
                  cell: (volume) => <span className="nowrap">{bytes(volume.Size)}</span>,
                },
                may && { title: "", cell: menu },
              ]}
            />
          )}
        </Loaded>
      </Card>
      <Disks />
    </>
  );
}

function Disks(): ReactNode {
  const disks = useRead("get", "/volumes/status").data?.Disks ?? [];
  if (disks.length === 0) return null;
  const trouble = (disk: Schemas["Disk"]): string | undefined => disk.Problem ?? disk.Filling;
  return (
    <Card title="Disks" flush>
      <Table
        label="Disks"
        rows={disks.toSorted((a, b) => a.Free - b.Free)}
        rowKey={(disk) => disk.HostID + disk.Path}
        columns={[
          {
            title: "Host",
            sortBy: (disk) => disk.HostName,
            cell: (disk) => <Link href={links.host(disk.HostID)}>{disk.HostName}</Link>,
          },
          { title: "Directory", cell: (disk) => <span className="mono wrap">{disk.Path}</span> },
          {
            title: "State",
            cell: (disk) => (
              <>
                <Badge tone={trouble(disk) ? "bad" : "good"}>{trouble(disk) ? "unwell" : "sound"}</Badge>{" "}
                <Prose text={trouble(disk) ?? ""} />
              </>
            ),
          },
          {
            title: "Free",
            align: "right",
            sortBy: (disk) => disk.Free,
            cell: (disk) => (
              <span className="nowrap">
                {bytes(disk.Free)} <span className="muted">of {bytes(disk.Size)}</span>
              </span>
            ),
          },
        ]}
      />
    </Card>
  );
}

function MoveDialog({ volume }: { volume: Volume }): ReactNode {
  const hosts =
    useRead("get", "/hosts").data?.filter(
      (host) => host.PoolID === volume.PoolID && host.State === "up" && host.ID !== volume.HostID,
    ) ?? [];
  const [to, setTo] = useState("");
  const run = (): Promise<unknown> =>
    http.POST("/apps/{id}/volumes/move", { params: { path: { id: volume.AppID } }, body: { Name: volume.Name, ToHost: to } });
  return (
    <ChangeDialog
      title={`Move ${volume.Name} off ${volume.HostName}?`}
      action="Move"
      danger
      run={run}
      done={`Moving ${volume.Name}`}
    >
      <p>
        Its {bytes(volume.Size)} are copied while the application runs. The services that use it then stop for the last changes,
        and start on the new host.
      </p>
      <Field label="To">
        <select value={to} onChange={(event) => setTo(event.target.value)}>
          <option value="">The host that suits best</option>
          {hosts.map((host) => (
            <option key={host.ID} value={host.ID}>
              {host.Name}
            </option>
          ))}
        </select>
      </Field>
    </ChangeDialog>
  );
}

function RemoveDialog({ volume }: { volume: Volume }): ReactNode {
  const body = { Name: volume.Name, Spare: volume.Spare ? (volume.Generation ?? 0) : undefined };
  return (
    <ChangeDialog
      title={`Delete ${volume.Spare ? "a spare copy of " : ""}${volume.Name}?`}
      action="Delete"
      danger
      typeToConfirm={volume.Name}
      done={`Deleting ${volume.Name}`}
      run={() => http.POST("/apps/{id}/volumes/remove", { params: { path: { id: volume.AppID } }, body })}
    >
      <p>
        This deletes {bytes(volume.Size)} of the data of {volume.App} from {volume.HostName ?? "the shared mount"}. Only what is
        in a snapshot can be brought back.
      </p>
    </ChangeDialog>
  );
}
