import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Overview, Pool, Resources } from "../../api/types";
import { count, plural } from "../../format";
import { Load, resources, TallyBar, tallyTotal, type Resource } from "../../kit/Status";
import { links } from "../../links";
import { sum } from "../../sum";

function total(pools: Pool[], pick: (pool: Pool) => Resources | undefined): Resources {
  const of = (resource: Resource): number => sum(pools.map((pool) => pick(pool)?.[resource]));
  return { Millicores: of("Millicores"), Memory: of("Memory") };
}

function Tile(props: { title: string; href: string; figure: string; of: string; children: ReactNode }): ReactNode {
  return (
    <Link href={props.href} className="card tile">
      <span className="muted">{props.title}</span>
      <p>
        <strong className="number">{props.figure}</strong> <span className="muted">{props.of}</span>
      </p>
      {props.children}
    </Link>
  );
}

/** The cluster in four figures. */
export function Tiles({ overview }: { overview: Overview }): ReactNode {
  const pools = overview.Pools ?? [];
  const masters = overview.Masters ?? [];
  const hosts = sum(Object.values(overview.Hosts ?? {}));
  const { up = 0, silent = 0 } = overview.Hosts ?? {};
  const load = {
    Capacity: total(pools, (pool) => pool.Capacity),
    Committed: total(pools, (pool) => pool.Committed),
    Used: pools.some((pool) => pool.Used) ? total(pools, (pool) => pool.Used) : undefined,
  };
  return (
    <div className="tiles">
      <Tile
        title="Instances"
        href={links.apps}
        figure={count(overview.Instances.Healthy ?? 0)}
        of={`of ${count(tallyTotal(overview.Instances))} healthy`}
      >
        <TallyBar tally={overview.Instances} bare />
        <span className="muted small">in {plural(overview.Apps, "application")}</span>
      </Tile>
      <Tile title="Hosts" href={links.hosts()} figure={count(up)} of={`of ${count(hosts)} up`}>
        <TallyBar tally={{ Healthy: up, Failing: silent, Changing: hosts - up - silent }} bare />
        <span className="muted small">
          {masters.filter((master) => master.Up).length} of {plural(masters.length, "master")} up
        </span>
      </Tile>
      {(["Millicores", "Memory"] as const).map((resource) => (
        <Tile
          key={resource}
          title={resources[resource].name}
          href={links.pools}
          figure={resources[resource].withUnit(load.Capacity[resource])}
          of=""
        >
          <Load resource={resource} of={load} />
        </Tile>
      ))}
    </div>
  );
}
