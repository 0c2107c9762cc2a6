import { FastForward, Undo2 } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { navigate } from "wouter/use-browser-location";
import { http, useRead } from "../../api/client";
import { useMay } from "../../api/rights";
import type { Schemas } from "../../api/types";
import { capitalized, count } from "../../format";
import { Button } from "../../kit/Button";
import { ChangeDialog, useDialog } from "../../kit/Dialog";
import { Card } from "../../kit/Page";
import { Loaded, Notice } from "../../kit/States";
import type { Tone } from "../../kit/Status";
import { Table } from "../../kit/Table";
import { Prose } from "../../kit/Text";
import { once } from "../../kit/useChange";
import { links } from "../../links";
import { Differences, OutcomeView } from "../../parts/OutcomeView";
import { plainText } from "./logs/ansi";

type Revision = Schemas["Revision"];

export const rolloutStandings: Record<Revision["State"], { tone: Tone; sentence: string }> = {
  stored: { tone: "idle", sentence: "was stored without a rollout, so an instance gets it by restarting" },
  rolling: { tone: "busy", sentence: "is being rolled out" },
  canary: { tone: "warn", sentence: "has healthy canaries, and waits to be promoted" },
  healthy: { tone: "good", sentence: "was rolled out, and became healthy" },
  failed: { tone: "bad", sentence: "failed, and was left as it stood" },
  reverted: { tone: "warn", sentence: "failed, and was undone" },
  superseded: { tone: "idle", sentence: "was replaced before its rollout ended" },
};

interface RolloutProps {
  id: string;
  appPath: string;
  revision: Revision;
}

/** With no number it goes back to the last revision that did not fail. */
function RollBackDialog({ id, appPath, number }: { id: string; appPath: string; number?: number }): ReactNode {
  const params = { path: { id } };
  const preview = useRead("post", "/apps/{id}/revert", { params, body: { Revision: number, DryRun: true } }, once);
  return (
    <ChangeDialog
      wide
      title={`Roll ${appPath} back${number ? ` to revision ${number}` : ""}`}
      action="Roll back"
      disabled={!preview.data?.Apps?.some((app) => app.Changed)}
      done={`Rolling ${appPath} back`}
      run={() => http.POST("/apps/{id}/revert", { params, body: { Revision: number } })}
      then={() => navigate(links.service(id, "revisions"), { replace: true })}
    >
      <p>The earlier configuration is rolled out as a new revision. Data in volumes stays as it is.</p>
      <Loaded read={preview}>
        {(outcome) => (
          <OutcomeView
            outcome={outcome}
            nothing={
              outcome.Apps?.some((app) => app.Changed)
                ? "No instance has to be replaced."
                : "That configuration is the same as the current one."
            }
          />
        )}
      </Loaded>
    </ChangeDialog>
  );
}

function Actions({ id, appPath, revision }: RolloutProps): ReactNode {
  const open = useDialog();
  const promote = (
    <ChangeDialog
      title={`Promote revision ${revision.Number} of ${appPath}`}
      action="Promote"
      done="The rollout goes on"
      run={() => http.POST("/apps/{id}/promote", { params: { path: { id } } })}
    >
      <p>The rollout goes on past its canaries, and replaces the rest of the instances.</p>
    </ChangeDialog>
  );
  const rollBack = <RollBackDialog id={id} appPath={appPath} number={revision.Current ? undefined : revision.Number} />;
  return (
    <>
      {revision.State === "canary" && (
        <Button small kind="primary" icon={FastForward} onClick={() => open(promote)}>
          Promote
        </Button>
      )}
      {(!revision.Current || revision.Number > 1) && (
        <Button small icon={Undo2} onClick={() => open(rollBack)}>
          {revision.Current ? "Roll back" : "Roll back to this"}
        </Button>
      )}
    </>
  );
}

function Progress({ services }: { services: Schemas["Progress"][] }): ReactNode {
  function bar({ Wanted: wanted, Updated: updated, Healthy: healthy }: Schemas["Progress"]): ReactNode {
    const parts: [Tone, number][] = [
      ["good", healthy],
      ["busy", updated - healthy],
      ["idle", wanted - updated],
    ];
    return (
      <div className="share small">
        <span className="tally-bar">
          {parts.map(([tone, size]) => size > 0 && <span key={tone} data-tone={tone} style={{ flexGrow: size }} />)}
        </span>
        <span className="number nowrap">
          {count(updated)}/{count(wanted)} updated, {count(healthy)} healthy
        </span>
      </div>
    );
  }
  const unfinished = (service: Schemas["Progress"]): number => Number(service.Healthy < service.Wanted);
  return (
    <div className="framed">
      <Table
        label="Progress"
        rows={services.toSorted((a, b) => unfinished(b) - unfinished(a))}
        rowKey={(service) => service.ServiceID}
        columns={[
          {
            title: "Service",
            cell: (service) => (
              <>
                <Link className="wrap" href={links.service(service.ServiceID)}>
                  {service.Path}
                </Link>
                {service.Message && (
                  <p className="muted small">
                    <Prose text={service.Message} />
                  </p>
                )}
              </>
            ),
          },
          { title: "Progress", width: "50%", cell: bar },
        ]}
      />
    </div>
  );
}

export function RolloutCard(props: RolloutProps): ReactNode {
  const { id, revision } = props;
  const read = useRead("get", "/apps/{id}/revisions/{number}", { params: { path: { id, number: revision.Number } } });
  const { tone, sentence } = rolloutStandings[revision.State];
  return (
    <Card title={`Revision ${revision.Number}: ${revision.Cause}`} actions={useMay("operator") && <Actions {...props} />}>
      <Loaded read={read}>
        {(rollout) => (
          <div className="stack">
            <Notice
              tone={tone}
            >{`It ${sentence}${rollout.RevertedBy ? ` by revision ${rollout.RevertedBy}` : ""}.${rollout.Message ? `\n${capitalized(rollout.Message)}` : ""}`}</Notice>
            {rollout.Output && (
              <figure className="last-lines">
                <figcaption className="muted small wrap">The last output of {rollout.FailedInstance}</figcaption>
                <pre className="wrap">{rollout.Output.trimEnd().split("\n").map(plainText).join("\n")}</pre>
              </figure>
            )}
            {rollout.Services && <Progress services={rollout.Services} />}
            <h3>What it changed</h3>
            {rollout.Differences?.length ? (
              <Differences differences={rollout.Differences} />
            ) : (
              <p className="muted">
                {revision.Number === 1 ? "It is the first revision." : "Nothing in the services’ definitions."}
              </p>
            )}
          </div>
        )}
      </Loaded>
    </Card>
  );
}
