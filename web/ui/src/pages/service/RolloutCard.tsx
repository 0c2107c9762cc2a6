import { FastForward, Undo2 } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { navigate } from "wouter/use-browser-location";
import { http, reply, useRead } from "../../api/client";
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
  stored: { tone: "idle", sentence: "was stored without a rollout, so instances get it when they start or restart" },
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
  /** The revision that rolling back goes to, if there is one. */
  target?: number;
}

function RollBackDialog({ id, appPath, number }: { id: string; appPath: string; number: number }): ReactNode {
  const params = { path: { id } };
  const preview = useRead("post", "/apps/{id}/revert", { params, body: { Revision: number, DryRun: true } }, once);
  async function run(): Promise<unknown> {
    const outcome = await reply(http.POST("/apps/{id}/revert", { params, body: { Revision: number } }));
    return { Warnings: outcome.Warnings?.filter((warning) => !preview.data?.Warnings?.includes(warning)) };
  }
  return (
    <ChangeDialog
      wide
      title={`Roll ${appPath} back to revision ${number}`}
      action="Roll back"
      disabled={!preview.data?.Apps?.some((app) => app.Changed)}
      done={`Rolling ${appPath} back`}
      run={run}
      then={() => navigate(links.service(id, "revisions"), { replace: true })}
    >
      <p>The earlier configuration is rolled out as a new revision.</p>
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

function Actions({ id, appPath, revision, target }: RolloutProps): ReactNode {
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
  return (
    <>
      {revision.State === "canary" && (
        <Button small kind="primary" icon={FastForward} onClick={() => open(promote)}>
          Promote
        </Button>
      )}
      {target !== undefined && (
        <Button small icon={Undo2} onClick={() => open(<RollBackDialog id={id} appPath={appPath} number={target} />)}>
          Roll back to {revision.Current ? target : "this"}
        </Button>
      )}
    </>
  );
}

/** The services that the revision changed come first. Once it has ended, others are shown only if they lag behind it. */
function Progress({ rollout }: { rollout: Schemas["Rollout"] }): ReactNode {
  const changed = new Set(rollout.Differences?.map((difference) => difference.Service));
  const underWay = rollout.State === "rolling" || rollout.State === "canary";
  const services = (rollout.Services ?? []).filter(
    (service) => underWay || changed.has(service.Path) || service.Updated < service.Wanted,
  );
  if (services.length === 0) return null;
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
  const interest = (service: Schemas["Progress"]): number =>
    2 * Number(changed.has(service.Path)) + Number(service.Healthy < service.Wanted);
  return (
    <div className="framed">
      <Table
        label="Progress"
        rows={services.toSorted((a, b) => interest(b) - interest(a))}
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
            <Progress rollout={rollout} />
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
