import type { ComponentProps, ReactNode } from "react";
import { cores, plural } from "../format";
import { Card } from "../kit/Page";
import { Load, Meter, resources } from "../kit/Status";
import { wholeCard } from "./gpus";

/** What a host or a pool offers, and how much of it is committed and used. */
export function Capacity({
  of,
  cards,
  milliGPUs = 0,
}: Pick<ComponentProps<typeof Load>, "of"> & { cards?: number; milliGPUs?: number }): ReactNode {
  return (
    <Card title="Capacity">
      <div className="stack">
        {(["Millicores", "Memory"] as const).map((resource) => (
          <div key={resource}>
            <p>
              <span className="muted">{resources[resource].name}</span>{" "}
              <strong>{resources[resource].withUnit(of.Capacity[resource])}</strong>
            </p>
            <Load resource={resource} of={of} />
          </div>
        ))}
        {!!cards && (
          <div>
            <p>
              <span className="muted">GPUs</span> <strong>{plural(cards, "card")}</strong>
            </p>
            <div className="load">
              <Meter part="committed" amount={milliGPUs} of={cards * wholeCard} figure={cores(milliGPUs)} />
            </div>
          </div>
        )}
      </div>
    </Card>
  );
}
