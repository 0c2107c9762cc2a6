import { LockKeyhole, Pencil, Plus, Trash2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { http, useRead } from "../../api/client";
import { toBase64 } from "../../api/documents";
import { useMay } from "../../api/rights";
import { Button } from "../../kit/Button";
import { ChangeDialog, useDialog } from "../../kit/Dialog";
import { Field } from "../../kit/Field";
import { Menu } from "../../kit/Menu";
import { Card } from "../../kit/Page";
import { Empty, Loaded, Notice } from "../../kit/States";
import { Table } from "../../kit/Table";
import { Absent, Ago } from "../../kit/Text";

export function Secrets(): ReactNode {
  const open = useDialog();
  const may = useMay("operator");
  const remove = (id: string): ReactNode => (
    <ChangeDialog
      title={`Remove the secret ${id}?`}
      action="Remove"
      danger
      typeToConfirm={id}
      done={`Removed ${id}`}
      run={() => http.DELETE("/secrets/{id}", { params: { path: { id } } })}
    >
      <p>Its value is deleted for good.</p>
    </ChangeDialog>
  );
  return (
    <Card
      title="Secrets"
      flush
      actions={
        may && (
          <Button small kind="primary" icon={Plus} onClick={() => open(<SetDialog />)}>
            Add a secret
          </Button>
        )
      }
    >
      <Loaded read={useRead("get", "/secrets")}>
        {(secrets) => (
          <Table
            label="Secrets"
            rows={secrets}
            rowKey={(secret) => secret.Name}
            empty={
              <Empty icon={LockKeyhole} title="No secret yet">
                A service names a secret under <code>Secrets</code>, and gets it as a file or a variable. Nobody can read the
                value back.
              </Empty>
            }
            columns={[
              {
                title: "Secret",
                sortBy: (secret) => secret.Name,
                cell: (secret) => <strong className="wrap">{secret.Name}</strong>,
              },
              { title: "Used by", cell: (secret) => <span className="wrap">{secret.UsedBy?.join(", ") || <Absent />}</span> },
              { title: "Set", cell: (secret) => <Ago at={secret.UpdatedAt} /> },
              may && {
                title: "",
                cell: ({ Name, UsedBy }) => (
                  <Menu
                    small
                    label={`Actions on ${Name}`}
                    items={[
                      { label: "Replace the value", icon: Pencil, run: () => open(<SetDialog name={Name} />) },
                      !UsedBy?.length && { label: "Remove", icon: Trash2, danger: true, run: () => open(remove(Name)) },
                    ]}
                  />
                ),
              },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}

function SetDialog({ name: given }: { name?: string }): ReactNode {
  const [id, setID] = useState(given ?? "");
  const [value, setValue] = useState("");
  const replaces = useRead("get", "/secrets").data?.some((secret) => secret.Name === id);
  return (
    <ChangeDialog
      title={given ? `Replace ${given}` : "Add a secret"}
      action={replaces ? "Replace" : "Add"}
      danger={replaces}
      done={`Set ${id}`}
      run={() => http.PUT("/secrets/{id}", { params: { path: { id } }, body: { Value: toBase64(value) } })}
    >
      {!given && (
        <Field label="Name">
          <input required autoCapitalize="off" value={id} onChange={(event) => setID(event.target.value)} />
        </Field>
      )}
      <Field label="Value">
        <textarea
          className="mono"
          rows={4}
          required
          spellCheck={false}
          value={value}
          onChange={(event) => setValue(event.target.value)}
        />
      </Field>
      {replaces && <Notice tone="warn">The old value is lost. Instances that run keep it until they are restarted.</Notice>}
    </ChangeDialog>
  );
}
