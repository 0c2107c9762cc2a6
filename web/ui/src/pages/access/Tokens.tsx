import { KeyRound, Plus } from "lucide-react";
import { useState, type ReactNode } from "react";
import { http, reply, useRead } from "../../api/client";
import { useCaller } from "../../api/rights";
import type { Schemas } from "../../api/types";
import { Button } from "../../kit/Button";
import { ChangeDialog, Dialog, useDialog } from "../../kit/Dialog";
import { Field } from "../../kit/Field";
import { Card } from "../../kit/Page";
import { Empty, Loaded, Notice } from "../../kit/States";
import { Table } from "../../kit/Table";
import { Absent, Ago, Command } from "../../kit/Text";
import { PoolTags, RightsInput, type Rights } from "./RightsInput";

export function Tokens(): ReactNode {
  const open = useDialog();
  const revoke = (token: Schemas["Token"]): ReactNode => (
    <ChangeDialog
      title={`Revoke ${token.Name}?`}
      action="Revoke"
      danger
      done={`Revoked ${token.Name}`}
      run={() => http.DELETE("/tokens/{id}", { params: { path: { id: token.ID } } })}
    >
      <p>Every script that uses this token is refused from now on. It cannot be brought back.</p>
    </ChangeDialog>
  );
  return (
    <Card
      title="API tokens"
      flush
      actions={
        <Button small kind="primary" icon={Plus} onClick={() => open(<CreateDialog />)}>
          Create a token
        </Button>
      }
    >
      <Loaded read={useRead("get", "/tokens")}>
        {(tokens) => (
          <Table
            label="Tokens"
            rows={tokens}
            rowKey={(token) => token.ID}
            empty={
              <Empty icon={KeyRound} title="No token yet">
                A token lets a script or a pipeline use the API and the command line, with no more rights than it needs.
              </Empty>
            }
            columns={[
              { title: "Token", sortBy: (token) => token.Name, cell: (token) => <strong className="wrap">{token.Name}</strong> },
              { title: "User", sortBy: (token) => token.User ?? "", cell: (token) => token.User ?? <Absent /> },
              { title: "Role", cell: (token) => token.Role },
              { title: "Pools", cell: (token) => <PoolTags rights={token} /> },
              { title: "Created", cell: (token) => <Ago at={token.CreatedAt} /> },
              {
                title: "Expires",
                cell: (token) => (token.Expires ? <Ago at={token.Expires} /> : <span className="muted">never</span>),
              },
              {
                title: "",
                cell: (token) => (
                  <Button small onClick={() => open(revoke(token))}>
                    Revoke
                  </Button>
                ),
              },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}

function CreateDialog(): ReactNode {
  const open = useDialog();
  const [name, setName] = useState("");
  const [ttl, setTTL] = useState("90d");
  const [rights, setRights] = useState<Rights>({ Role: "viewer", Pools: useCaller().Pools });
  const run = (): Promise<Schemas["IssuedToken"]> => reply(http.POST("/tokens", { body: { Name: name, TTL: ttl, ...rights } }));
  function show({ Secret }: Schemas["IssuedToken"]): void {
    open(
      <Dialog title={`The token ${name}`}>
        <Notice tone="warn">Copy it now. It is not stored, so it cannot be shown again.</Notice>
        <Command text={Secret} />
        <p className="muted">
          The command line reads it from <code>SERVICED_TOKEN</code>, and the API from <code>Authorization: Bearer</code>.
        </p>
      </Dialog>,
    );
  }
  return (
    <ChangeDialog title="Create a token" action="Create" run={run} then={show}>
      <Field label="Name" hint="What will use it.">
        <input required placeholder="ci" value={name} onChange={(event) => setName(event.target.value)} />
      </Field>
      <RightsInput rights={rights} onChange={setRights} />
      <Field label="Lasts">
        <select value={ttl} onChange={(event) => setTTL(event.target.value)}>
          <option value="24h">A day</option>
          <option value="30d">30 days</option>
          <option value="90d">90 days</option>
          <option value="365d">A year</option>
          <option value="">Until it is revoked</option>
        </select>
      </Field>
    </ChangeDialog>
  );
}
