import { KeyRound, Pencil, Plus, Trash2, Users as UsersIcon } from "lucide-react";
import { useState, type ReactNode } from "react";
import { http, useRead } from "../../api/client";
import type { Schemas } from "../../api/types";
import { Button } from "../../kit/Button";
import { ChangeDialog, useDialog } from "../../kit/Dialog";
import { Field } from "../../kit/Field";
import { Menu } from "../../kit/Menu";
import { Card } from "../../kit/Page";
import { Empty, Loaded } from "../../kit/States";
import { Table } from "../../kit/Table";
import { Ago } from "../../kit/Text";
import { PoolTags, RightsInput, type Rights } from "./RightsInput";

type User = Schemas["User"];

const at = (user: User): { params: { path: { id: string } } } => ({ params: { path: { id: user.Name } } });

export function Users(): ReactNode {
  const open = useDialog();
  const remove = (user: User): ReactNode => (
    <ChangeDialog
      title={`Remove ${user.Name}?`}
      action="Remove"
      danger
      done={`Removed ${user.Name}`}
      run={() => http.DELETE("/users/{id}", at(user))}
    >
      <p>
        The user is signed out everywhere at once, and every token that they made stops working. The audit record keeps their
        name.
      </p>
    </ChangeDialog>
  );
  const menu = (user: User): ReactNode => (
    <Menu
      small
      label={`Actions on ${user.Name}`}
      items={[
        { label: "Change role and pools", icon: Pencil, run: () => open(<RightsDialog user={user} />) },
        { label: "Reset the password", icon: KeyRound, run: () => open(<ResetDialog user={user} />) },
        { label: "Remove", icon: Trash2, danger: true, run: () => open(remove(user)) },
      ]}
    />
  );
  return (
    <Card
      title="Users"
      flush
      actions={
        <Button small kind="primary" icon={Plus} onClick={() => open(<AddDialog />)}>
          Add a user
        </Button>
      }
    >
      <Loaded read={useRead("get", "/users")}>
        {(users) => (
          <Table
            label="Users"
            rows={users}
            rowKey={(user) => user.Name}
            empty={
              <Empty icon={UsersIcon} title="No user yet">
                Add one for yourself and for each colleague, so that the audit record says who changed what.
              </Empty>
            }
            columns={[
              { title: "User", sortBy: (user) => user.Name, cell: (user) => <strong className="wrap">{user.Name}</strong> },
              { title: "Role", sortBy: (user) => user.Role, cell: (user) => user.Role },
              { title: "Pools", cell: (user) => <PoolTags rights={user} /> },
              { title: "Added", cell: (user) => <Ago at={user.CreatedAt} /> },
              { title: "", cell: menu },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}

export function NewPassword({
  label,
  value,
  onChange,
}: {
  label: string;
  value: string;
  onChange: (value: string) => void;
}): ReactNode {
  return (
    <Field label={label} hint="At least 8 characters.">
      <input
        type="password"
        autoComplete="new-password"
        required
        minLength={8}
        value={value}
        onChange={(event) => onChange(event.target.value)}
      />
    </Field>
  );
}

function AddDialog(): ReactNode {
  const [name, setName] = useState("");
  const [password, setPassword] = useState("");
  const [rights, setRights] = useState<Rights>({ Role: "viewer" });
  return (
    <ChangeDialog
      title="Add a user"
      action="Add"
      done={`Added ${name}`}
      run={() => http.POST("/users", { body: { Name: name, Password: password, ...rights } })}
    >
      <Field label="User name">
        <input autoComplete="off" autoCapitalize="off" required value={name} onChange={(event) => setName(event.target.value)} />
      </Field>
      <NewPassword label="Password" value={password} onChange={setPassword} />
      <RightsInput rights={rights} onChange={setRights} />
    </ChangeDialog>
  );
}

function RightsDialog({ user }: { user: User }): ReactNode {
  const [rights, setRights] = useState<Rights>({ Role: user.Role, Pools: user.Pools ?? [] });
  return (
    <ChangeDialog
      title={`Rights of ${user.Name}`}
      action="Save"
      done={`Saved ${user.Name}`}
      run={() => http.PATCH("/users/{id}", { ...at(user), body: rights })}
    >
      <RightsInput rights={rights} onChange={setRights} />
    </ChangeDialog>
  );
}

function ResetDialog({ user }: { user: User }): ReactNode {
  const [password, setPassword] = useState("");
  return (
    <ChangeDialog
      title={`Reset the password of ${user.Name}`}
      action="Reset"
      done={`${user.Name} has a new password`}
      run={() => http.PATCH("/users/{id}", { ...at(user), body: { Password: password } })}
    >
      <p>This signs the user out everywhere.</p>
      <NewPassword label="New password" value={password} onChange={setPassword} />
    </ChangeDialog>
  );
}
