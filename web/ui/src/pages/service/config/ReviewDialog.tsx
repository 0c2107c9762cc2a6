import { useQuery } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import { navigate } from "wouter/use-browser-location";
import { http, reply } from "../../../api/client";
import { Segments } from "../../../kit/Button";
import { ChangeDialog } from "../../../kit/Dialog";
import { Loaded } from "../../../kit/States";
import { once } from "../../../kit/useChange";
import { links } from "../../../links";
import { OutcomeView } from "../../../parts/OutcomeView";

const ways = {
  rollout: "Instances are replaced now as their update policy says, and each must become healthy before the rollout goes on.",
  store: "No instance is replaced now: each gets the change when it next restarts. A new instance count holds at once.",
};

/** Shows what an edit would change and do, and then makes it. */
export function ReviewDialog({
  id,
  path,
  document,
  saved,
}: {
  id: string;
  path: string;
  document: string;
  saved: () => void;
}): ReactNode {
  const [way, setWay] = useState<keyof typeof ways>("rollout");
  const rollout = way === "rollout";
  const file = { body: document, bodySerializer: (text: string) => text, headers: { "Content-Type": "application/yaml" } };
  const name = "definition";
  const preview = useQuery({
    queryKey: ["preview", id, document],
    queryFn: () => reply(http.POST("/services/{id}/preview", { params: { path: { id }, query: { name } }, ...file })),
    ...once,
  });
  const changes = preview.data?.Apps?.some((app) => app.Changed);
  function then(): void {
    saved();
    // The revision is named, so that the page stays on it if it fails and is undone.
    if (rollout) navigate(links.revision(id, preview.data?.Apps?.[0]?.Revision));
  }
  return (
    <ChangeDialog
      wide
      title={`Review the changes to ${path}`}
      action={rollout ? "Roll out" : "Store"}
      disabled={!changes}
      done={rollout ? `Rolling out the changes to ${path}` : `Stored the changes to ${path}`}
      run={() => http.PUT("/services/{id}", { params: { path: { id }, query: { name, rollout } }, ...file })}
      then={then}
    >
      {changes && (
        <div className="ways">
          <Segments
            label="When"
            value={way}
            onChange={setWay}
            choices={[
              ["rollout", "Roll out now"],
              ["store", "Only store"],
            ]}
          />
          <p className="muted small">{ways[way]}</p>
        </div>
      )}
      <Loaded read={preview}>
        {(outcome) =>
          rollout ? (
            <OutcomeView
              outcome={outcome}
              nothing={changes ? "No instance has to be replaced." : "The draft means the same as what is stored."}
            />
          ) : (
            <OutcomeView
              outcome={{
                ...outcome,
                Steps: (outcome.Steps ?? []).filter((step) => step.Action === "start" || step.Action === "stop"),
              }}
              nothing="No running instance is touched now."
            />
          )
        }
      </Loaded>
    </ChangeDialog>
  );
}
