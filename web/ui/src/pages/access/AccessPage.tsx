import { KeyRound } from "lucide-react";
import { useState, type ReactNode } from "react";
import { http } from "../../api/client";
import { useCaller, useMay } from "../../api/rights";
import { Button } from "../../kit/Button";
import { ChangeDialog, useDialog } from "../../kit/Dialog";
import { Field } from "../../kit/Field";
import { Page, Tabs } from "../../kit/Page";
import { links } from "../../links";
import { Secrets } from "./Secrets";
import { Tokens } from "./Tokens";
import { NewPassword, Users } from "./Users";

export function AccessPage({ tab }: { tab?: string }): ReactNode {
  const open = useDialog();
  const managesUsers = useMay("admin", "cluster");
  const password = useCaller().User && (
    <Button icon={KeyRound} onClick={() => open(<PasswordDialog />)}>
      Change my password
    </Button>
  );
  return (
    <Page title="Access" actions={password}>
      <Tabs
        tabs={[
          managesUsers && ["Users", links.access],
          ["Tokens", managesUsers || tab === "tokens" ? links.tokens : links.access],
          ["Secrets", links.secrets],
        ]}
      />
      {tab === "secrets" ? <Secrets /> : tab === "tokens" || !managesUsers ? <Tokens /> : <Users />}
    </Page>
  );
}

function PasswordDialog(): ReactNode {
  const [old, setOld] = useState("");
  const [fresh, setFresh] = useState("");
  return (
    <ChangeDialog
      title="Change my password"
      action="Change"
      done="Your password is changed"
      run={() => http.POST("/me/password", { body: { Old: old, New: fresh } })}
    >
      <p>This signs you out everywhere else.</p>
      <Field label="Present password">
        <input
          type="password"
          autoComplete="current-password"
          required
          value={old}
          onChange={(event) => setOld(event.target.value)}
        />
      </Field>
      <NewPassword label="New password" value={fresh} onChange={setFresh} />
    </ChangeDialog>
  );
}
