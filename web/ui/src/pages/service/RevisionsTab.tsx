import { useState, type ReactNode } from "react";
import { useRead } from "../../api/client";
import { capitalized } from "../../format";
import { Card } from "../../kit/Page";
import { Loaded } from "../../kit/States";
import { Badge } from "../../kit/Status";
import { More } from "../../kit/Table";
import { Ago } from "../../kit/Text";
import { useParam } from "../../kit/useParam";
import { RolloutCard, rolloutStandings } from "./RolloutCard";

/** The history of the application that a service is in. Unless the address picks a revision, it follows the current one. */
export function RevisionsTab({ id, appPath }: { id: string; appPath: string }): ReactNode {
  const read = useRead("get", "/apps/{id}/revisions", { params: { path: { id } } });
  const [number, setNumber] = useParam("revision");
  const [shown, setShown] = useState(10);
  return (
    <Loaded read={read}>
      {(revisions) => {
        const picked = revisions.find((revision) => String(revision.Number) === number) ?? revisions[0];
        const lastSound = revisions.find(({ Current, State }) => !Current && State !== "failed" && State !== "reverted");
        return (
          <div className="revisions">
            {picked && (
              <RolloutCard
                key={picked.Number}
                id={id}
                appPath={appPath}
                revision={picked}
                target={picked.Current ? lastSound?.Number : picked.Number}
              />
            )}
            <Card title={`Revisions of ${appPath}`} flush>
              <ol className="revision-list" aria-label="Revisions">
                {revisions.slice(0, shown).map((revision) => (
                  <li key={revision.Number}>
                    <button
                      type="button"
                      aria-current={revision === picked}
                      onClick={() => setNumber(revision.Current ? "" : String(revision.Number))}
                    >
                      <strong className="number">{revision.Number}</strong>
                      <span className="wrap">
                        {capitalized(revision.Cause)}
                        <span className="muted small">
                          <Ago at={revision.At} />
                          {revision.Current && ", current"}
                        </span>
                      </span>
                      <Badge tone={rolloutStandings[revision.State].tone}>{revision.State}</Badge>
                    </button>
                  </li>
                ))}
              </ol>
              <More shown={shown} total={revisions.length} onMore={() => setShown(shown * 3)} />
            </Card>
          </div>
        );
      }}
    </Loaded>
  );
}
