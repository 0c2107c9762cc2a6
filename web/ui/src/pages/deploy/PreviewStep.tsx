import { useQuery } from "@tanstack/react-query";
import { Rocket, Server } from "lucide-react";
import { useId, type ReactNode } from "react";
import { navigate } from "wouter/use-browser-location";
import type { Outcome, Step } from "../../api/types";
import { byName, count, plural } from "../../format";
import { Button } from "../../kit/Button";
import { Card } from "../../kit/Page";
import { Failure, Loaded, Notice, Warnings } from "../../kit/States";
import { once, useChange } from "../../kit/useChange";
import { links } from "../../links";
import { OutcomeView, Steps } from "../../parts/OutcomeView";
import { deploy, preview, type Order } from "./order";

const maxBoxes = 24;

export function PreviewStep({ order, onBack }: { order: Order; onBack: () => void }): ReactNode {
  const read = useQuery({ queryKey: [useId()], queryFn: () => preview(order), ...once });
  const change = useChange("inline");
  const isNew = read.data?.Apps?.every((app) => app.Created) ?? !order.exists;
  const removed = (read.data?.Apps ?? [])
    .flatMap((app) => app.Differences ?? [])
    .filter(({ Key, Change }) => !Key && Change === "removed");
  async function run(previewed: Outcome): Promise<void> {
    const id = (await deploy(order, previewed)).Apps?.[0]?.ID;
    navigate(id ? links.service(id, isNew ? undefined : "revisions") : links.apps);
  }
  return (
    <Card title={`${order.name} as ${order.deployment}, in the pool ${order.pool}`}>
      <div className="stack">
        <Loaded read={read}>
          {(outcome) => (
            <>
              <Warnings warnings={[...new Set([...order.warnings, ...(outcome.Warnings ?? [])])]} />
              {removed.length > 0 && (
                <Notice tone="bad">{`This stops and removes what the file does not name: ${removed.map(({ Service }) => Service).join(", ")}.`}</Notice>
              )}
              {isNew ? (
                <Placement steps={outcome.Steps ?? []} />
              ) : (
                <OutcomeView outcome={{ ...outcome, Warnings: [] }} nothing="No instance would be touched." />
              )}
            </>
          )}
        </Loaded>
        <Failure error={change.error} />
        <div className="row wizard-buttons">
          <Button onClick={onBack}>Back</Button>
          <Button
            kind={removed.length > 0 ? "danger" : "primary"}
            icon={Rocket}
            busy={change.isPending}
            disabled={!read.data}
            onClick={() =>
              read.data &&
              change.mutate({ run: () => run(read.data), done: `${isNew ? "Deployed" : "Updating"} ${order.deployment}` })
            }
          >
            {isNew ? "Deploy" : removed.length > 0 ? `Update, and remove ${plural(removed.length, "service")}` : "Update"}
          </Button>
        </div>
      </div>
    </Card>
  );
}

function grouped(steps: Step[], keyOf: (step: Step) => string): [string, Step[]][] {
  const groups = new Map<string, Step[]>();
  for (const step of steps) groups.get(keyOf(step))?.push(step) ?? groups.set(keyOf(step), [step]);
  return [...groups].sort(([a], [b]) => byName(a, b));
}

/** Where a new application's instances would go, host by host. */
function Placement({ steps }: { steps: Step[] }): ReactNode {
  const placed = steps.filter((step) => step.Action === "start");
  const evicted = steps.filter((step) => step.Action === "evict");
  const hosts = grouped(placed, (step) => step.To ?? "");
  return (
    <>
      {grouped(
        steps.filter((step) => step.Action === "wait"),
        (step) => step.Path,
      ).map(([path, waiting]) => (
        <Notice
          key={path}
          tone="warn"
        >{`${plural(waiting.length, "instance")} of ${path} would wait: ${waiting[0]?.Reason}`}</Notice>
      ))}
      {evicted.length > 0 && (
        <>
          <Notice tone="warn">{`${plural(evicted.length, "instance")} of lower priority would be stopped to make room.`}</Notice>
          <Steps steps={evicted} />
        </>
      )}
      <p>
        <strong>{plural(placed.length, "instance")}</strong> would start, on {plural(hosts.length, "host")}.
      </p>
      <ul className="newcomers" aria-label="Placement preview">
        {hosts.slice(0, maxBoxes).map(([host, its]) => (
          <li key={host}>
            <strong className="row wrap">
              <Server className="muted" /> {host}
            </strong>
            {grouped(its, (step) => step.Path).map(([path, some]) => (
              <p key={path} className="wrap" title={path}>
                {path.slice(path.lastIndexOf("/") + 1)} <span className="number">× {count(some.length)}</span>
              </p>
            ))}
          </li>
        ))}
      </ul>
      {hosts.length > maxBoxes && <p className="muted">And {plural(hosts.length - maxBoxes, "more host")}.</p>}
    </>
  );
}
