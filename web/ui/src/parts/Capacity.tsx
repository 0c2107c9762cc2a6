import type { ComponentProps, ReactNode } from "react";
import { Card } from "../kit/Page";
import { Load, resources } from "../kit/Status";

/** What a host or a pool offers, and how much of it is committed and used. */
export function Capacity({ of }: Pick<ComponentProps<typeof Load>, "of">): ReactNode {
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
      </div>
    </Card>
  );
}
