import { useMutation } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import { Link } from "wouter";
import { http, reply, useRead } from "../../api/client";
import { shellWord } from "../../format";
import { Button } from "../../kit/Button";
import { Dialog, useDialog } from "../../kit/Dialog";
import { Field } from "../../kit/Field";
import { Failure, Notice } from "../../kit/States";
import { Ago, Command } from "../../kit/Text";
import { links } from "../../links";

/** Makes a join token, and then watches for the machine. */
export function AddHostDialog({ pool: given }: { pool?: string }): ReactNode {
  const open = useDialog();
  const pools = useRead("get", "/overview").data?.Pools ?? [];
  const hosts = useRead("get", "/hosts").data?.filter((host) => host.State !== "unregistered") ?? [];
  const [chosen, setChosen] = useState(given);
  const pool = chosen ?? pools[0]?.ID ?? "default";
  const invitation = useMutation({
    mutationFn: async () => ({
      ...(await reply(http.POST("/join-tokens", { body: { PoolID: pool } }))),
      known: new Set(hosts.map((host) => host.ID)),
    }),
  });

  if (!invitation.data) {
    const footer = (
      <>
        <Button onClick={() => open(null)}>Cancel</Button>
        <Button type="submit" kind="primary" busy={invitation.isPending}>
          Make a join token
        </Button>
      </>
    );
    return (
      <Dialog title="Add a host" footer={footer} onSubmit={() => invitation.mutate()}>
        <p>
          The machine needs Linux, Docker and the <code>serviced</code> binary.
        </p>
        <Field label="Pool">
          <select value={pool} onChange={(event) => setChosen(event.target.value)}>
            {pools.map(({ ID }) => (
              <option key={ID} value={ID}>
                {ID}
              </option>
            ))}
          </select>
        </Field>
        <Failure error={invitation.error} />
      </Dialog>
    );
  }

  const { Token, Expires, known } = invitation.data;
  const joined = hosts.filter((host) => !known.has(host.ID));
  return (
    <Dialog title={`Add a host to ${pool}`}>
      <p>
        Run this as root on each new machine. Keep the token secret; it expires <Ago at={Expires} />.
      </p>
      <Command text={`serviced agent --join ${shellWord(Token)}`} />
      <p>
        With the package, put these lines in <code>/etc/default/serviced</code> instead, and run{" "}
        <code>systemctl enable --now serviced</code>.
      </p>
      <Command text="SERVICED_MASTER=0" />
      <Command text={`SERVICED_JOIN=${shellWord(Token)}`} />
      {joined.length === 0 && <Notice tone="busy">Waiting for a machine to join…</Notice>}
      {joined.map((host) => (
        <Notice key={host.ID} tone="good">
          <Link href={links.host(host.ID)}>{host.Name}</Link> has joined.
        </Notice>
      ))}
    </Dialog>
  );
}
