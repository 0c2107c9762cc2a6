import { Network, Plus, Trash2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Link } from "wouter";
import { http, useRead } from "../../api/client";
import { useMay } from "../../api/rights";
import type { Schemas } from "../../api/types";
import { Button } from "../../kit/Button";
import { ChangeDialog, useDialog } from "../../kit/Dialog";
import { Field } from "../../kit/Field";
import { Card } from "../../kit/Page";
import { Empty, Loaded } from "../../kit/States";
import { Badge, type Tone } from "../../kit/Status";
import { Table } from "../../kit/Table";
import { Absent, Prose } from "../../kit/Text";
import { links } from "../../links";

const tones: Record<string, Tone> = { bound: "good", pending: "busy" };

export function VirtualIPs({ pool }: { pool: string }): ReactNode {
  const open = useDialog();
  const may = useMay("admin");
  const read = useRead("get", "/pools/{id}/ips", { params: { path: { id: pool } } });
  const remove = ({ IPAddress: ip, HostName: host }: Schemas["PoolIP"]): void =>
    open(
      <ChangeDialog
        title={`Remove ${ip}?`}
        action="Remove"
        danger
        done={`Removed ${ip}`}
        run={() => http.DELETE("/pools/{id}/ips/{ip}", { params: { path: { id: pool, ip } } })}
      >
        <p>{host ?? "Its host"} lets go of the address, and whatever connects to it is cut off.</p>
      </ChangeDialog>,
    );
  return (
    <Card
      title="Virtual IPs"
      flush
      actions={
        may && (
          <Button small icon={Plus} onClick={() => open(<AddDialog pool={pool} />)}>
            Add a virtual IP
          </Button>
        )
      }
    >
      <Loaded read={read}>
        {(ips) => (
          <Table
            label="Virtual IPs"
            rows={ips.filter((ip) => ip.Type === "virtual")}
            rowKey={(ip) => ip.IPAddress}
            empty={
              <Empty icon={Network} title="No virtual IP">
                A virtual IP is one address for your DNS, which moves to another host of the pool when its own fails.
              </Empty>
            }
            columns={[
              {
                title: "Address",
                cell: (ip) => (
                  <span className="mono">
                    {ip.IPAddress}{" "}
                    <span className="muted">
                      {ip.Netmask} on {ip.InterfaceName}
                    </span>
                  </span>
                ),
              },
              {
                title: "State",
                cell: (ip) => (
                  <>
                    <Badge tone={tones[ip.State] ?? "bad"}>{ip.State}</Badge> {ip.Problem && <Prose text={ip.Problem} />}
                  </>
                ),
              },
              {
                title: "Held by",
                cell: (ip) => (ip.HostID ? <Link href={links.host(ip.HostID)}>{ip.HostName}</Link> : <Absent />),
              },
              { title: "Services", cell: (ip) => <span className="wrap">{ip.Services?.join(", ") ?? <Absent />}</span> },
              may && {
                title: "",
                cell: (ip) => (
                  <Button small kind="quiet" icon={Trash2} title={`Remove ${ip.IPAddress}`} onClick={() => remove(ip)} />
                ),
              },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}

function AddDialog({ pool }: { pool: string }): ReactNode {
  const [ip, setIP] = useState("");
  const [netmask, setNetmask] = useState("24");
  const [link, setLink] = useState("");
  const run = (): Promise<unknown> =>
    http.POST("/pools/{id}/ips", { params: { path: { id: pool } }, body: { IP: ip, Netmask: netmask, BindInterface: link } });
  return (
    <ChangeDialog title={`Add a virtual IP to ${pool}`} action="Add" run={run} done={`Added ${ip}`}>
      <Field label="Address" hint="A free address on the network that the pool's hosts share.">
        <input value={ip} onChange={(event) => setIP(event.target.value)} placeholder="192.0.2.10" required />
      </Field>
      <Field label="Netmask" hint="Dotted, or the length of the prefix.">
        <input value={netmask} onChange={(event) => setNetmask(event.target.value)} required />
      </Field>
      <Field label="Interface" hint="Its name on each host.">
        <input value={link} onChange={(event) => setLink(event.target.value)} placeholder="eth0" required />
      </Field>
    </ChangeDialog>
  );
}
