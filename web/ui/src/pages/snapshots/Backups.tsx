import { useQuery } from "@tanstack/react-query";
import { Archive, Download, Lock } from "lucide-react";
import { useState, type ReactNode } from "react";
import { apiRoot, http, reply, useRead } from "../../api/client";
import { useMay } from "../../api/rights";
import { sessionKey } from "../../api/session";
import { bytes } from "../../format";
import { Button } from "../../kit/Button";
import { Field } from "../../kit/Field";
import { Card, Facts } from "../../kit/Page";
import { Empty, Failure, Loaded, Notice, Warnings } from "../../kit/States";
import { Command } from "../../kit/Text";
import { once } from "../../kit/useChange";
import { RecordList } from "../../parts/RecordList";
import { Operations } from "./Operations";

export function Backups(): ReactNode {
  if (!useMay("admin", "cluster")) {
    return (
      <Card flush>
        <Empty icon={Lock} title="Backups are for admins">
          A backup holds the whole cluster, with every secret in it.
        </Empty>
      </Card>
    );
  }
  return (
    <>
      <Operations part="open" />
      <div className="columns">
        <DownloadCard />
        <div className="stack">
          <Latest />
          <Card title="From a terminal">
            <div className="stack">
              <p>Take one every night, from cron or a timer:</p>
              <Command text="serviced backup /mnt/backups" />
              <p>Bring one back, here or into a new cluster:</p>
              <Command text="serviced restore FILE" />
            </div>
          </Card>
        </div>
      </div>
    </>
  );
}

/** A refusal arrives as a page of JSON in the hidden frame. A download loads nothing there. */
function refusalIn(frame: HTMLIFrameElement): string | undefined {
  if (frame.contentDocument?.URL === "about:blank") return undefined;
  try {
    return (JSON.parse(frame.contentDocument?.querySelector("pre")?.textContent ?? "") as { Message: string }).Message;
  } catch {
    return "the master did not send the backup";
  }
}

/** Posts a form, since only then does the browser write the archive to disk as it comes. */
function DownloadCard(): ReactNode {
  const estimate = useQuery({
    queryKey: ["backup estimate"],
    queryFn: () => reply(http.POST("/backup/estimate", { body: {} })),
    ...once,
  });
  const [passphrase, setPassphrase] = useState("");
  const [again, setAgain] = useState("");
  const [outcome, setOutcome] = useState<{ refusal?: string }>();
  return (
    <Card title="Download a backup">
      <form className="stack" method="post" action={`${apiRoot}/backup/file`} target="backup" onSubmit={() => setOutcome({})}>
        <Loaded read={estimate}>
          {({ Apps, Volumes, Images, Size, Warnings: warnings }) => (
            <>
              <Facts
                facts={[
                  ["Applications", Apps],
                  ["Volumes", `${Volumes}, with ${bytes(Size)}`],
                  ["Images", Images],
                ]}
              />
              <Warnings warnings={warnings} />
            </>
          )}
        </Loaded>
        <input type="hidden" name="key" value={sessionKey() ?? ""} />
        <Field label="Passphrase" hint="It encrypts the archive. Without it nobody can restore the backup, not even you.">
          <input
            name="passphrase"
            type="password"
            autoComplete="new-password"
            required
            value={passphrase}
            onChange={(event) => setPassphrase(event.target.value)}
          />
        </Field>
        <Field label="The same again" hint={again && !passphrase.startsWith(again) && "The two differ."}>
          <input
            type="password"
            autoComplete="new-password"
            required
            value={again}
            onChange={(event) => setAgain(event.target.value)}
          />
        </Field>
        {outcome &&
          (outcome.refusal ? (
            <Failure error={outcome.refusal} />
          ) : (
            <Notice tone="busy">
              The download starts once every application has a fresh snapshot. Keep this page open until then.
            </Notice>
          ))}
        <div>
          <Button type="submit" kind="primary" icon={Download} disabled={passphrase !== again}>
            Download
          </Button>
        </div>
      </form>
      <iframe
        name="backup"
        title="Backup"
        hidden
        onLoad={(event) => {
          const refusal = refusalIn(event.currentTarget);
          if (refusal) setOutcome({ refusal });
        }}
      />
    </Card>
  );
}

function Latest(): ReactNode {
  const read = useRead("get", "/history", {
    params: { query: { kind: ["audit"], type: ["backup.take", "backup.download", "backup.restore"], limit: 6 } },
  });
  return (
    <Card title="Latest backups and restores" flush>
      <Loaded read={read}>
        {(page) =>
          page.Records?.length ? (
            <RecordList records={page.Records} />
          ) : (
            <Empty icon={Archive} title="No backup is on record">
              A backup is one file from which the whole cluster can be rebuilt.
            </Empty>
          )
        }
      </Loaded>
    </Card>
  );
}
