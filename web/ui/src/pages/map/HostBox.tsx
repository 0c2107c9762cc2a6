import { memo, type ReactNode } from "react";
import { Link } from "wouter";
import type { PlacedHost, Schemas } from "../../api/types";
import { matches, plural } from "../../format";
import { conditionTones, Dot, resources, type Resource } from "../../kit/Status";
import { links } from "../../links";
import { sum } from "../../sum";
import { standingOf } from "../hosts/HostState";
import { fill } from "./treemap";

interface HostBoxProps {
  host: PlacedHost;
  services: Schemas["PlacedService"][];
  resource: Resource;
  /** Instances that do not match it are dimmed. */
  typed: string;
  /** Colours instances by their service, not their health. */
  byService: boolean;
  large: boolean;
}

const box = { x: 0, y: 0, width: 160, height: 100 };
const goldenAngle = 137.5;

/** A host, filled by its instances. */
export const HostBox = memo(function HostBox({ host, services, resource, typed, byService, large }: HostBoxProps): ReactNode {
  const instances = (host.Instances ?? []).flatMap((instance) => {
    const service = services[instance.Service];
    return service ? [{ ...instance, service, request: service.Request[resource] ?? 0 }] : [];
  });
  const capacity = host.Capacity[resource] ?? 0;
  const committed = sum(instances.map((instance) => instance.request));
  const rects = fill(
    instances.map((instance) => instance.request),
    capacity,
    box,
  );
  const [tone, word] = standingOf(host);
  const { withUnit } = resources[resource];
  return (
    <li className="card host-box" data-standing={tone}>
      <header>
        <Dot tone={tone} />
        <Link href={links.host(host.ID)} title={host.Name}>
          {host.Name}
        </Link>
        <span className="muted small number nowrap" title={`${withUnit(committed)} of ${withUnit(capacity)} committed`}>
          {word !== "up" ? word : `${capacity > 0 ? Math.round((100 * committed) / capacity) : 0}%`}
        </span>
      </header>
      <div className="host-room">
        {instances.map(({ service, Service, Index, Condition, request }, i) => {
          const { x, y, width, height } = rects[i] ?? box;
          const label = `${service.Path}/${Index}: ${Condition}, asks for ${withUnit(request)}`;
          return (
            <Link
              key={i}
              href={links.service(service.ID, undefined, Index)}
              title={label}
              aria-label={label}
              tabIndex={large || Condition === "failing" ? 0 : -1}
              data-tone={conditionTones[Condition]}
              data-dim={!matches(typed, host.Name, service.Path, Condition)}
              style={{
                left: `${(100 * x) / box.width}%`,
                top: `${y}%`,
                width: `${(100 * width) / box.width}%`,
                height: `${height}%`,
                backgroundColor:
                  byService && Condition !== "failing"
                    ? `oklch(0.68 0.12 ${(60 + ((Service * goldenAngle) % 290)).toFixed()})`
                    : undefined,
              }}
            >
              {large && width > 18 && height > 7.5 && service.Path.slice(service.Path.lastIndexOf("/") + 1)}
            </Link>
          );
        })}
      </div>
      {large && (
        <p className="muted small">
          {plural(instances.length, "instance")} · {withUnit(committed)} of {withUnit(capacity)}
        </p>
      )}
    </li>
  );
});
