import { SearchX } from "lucide-react";
import { useEffect, useRef, useState, type ReactNode } from "react";
import { useRead } from "../../api/client";
import type { Condition, PlacedHost, Placements } from "../../api/types";
import { byName, matches } from "../../format";
import { Segments } from "../../kit/Button";
import { SearchBox } from "../../kit/Field";
import { Card, Page } from "../../kit/Page";
import { Empty, Loaded } from "../../kit/States";
import { conditionTones, Dot } from "../../kit/Status";
import { More } from "../../kit/Table";
import { useChoice, useParam } from "../../kit/useParam";
import { PoolFilter } from "../../parts/PoolFilter";
import { standingOf } from "../hosts/HostState";
import { NoHosts } from "../hosts/HostTable";
import { HostBox } from "./HostBox";
import "./map.css";

/** Up to this many hosts are drawn large, with their instances' names. */
const fewHosts = 24;
const hostsAtOnce = 60;
const legend: Condition[] = ["healthy", "changing", "failing"];

/** The hosts that match, or have an instance that does: the unwell first. */
function hostsToShow(placements: Placements, typed: string): PlacedHost[] {
  const isWanted = (host: PlacedHost): boolean =>
    matches(typed, host.Name) ||
    !!host.Instances?.some((one) => matches(typed, host.Name, placements.Services?.[one.Service]?.Path, one.Condition));
  const isUnwell = (host: PlacedHost): number =>
    Number(standingOf(host)[0] === "bad" || !!host.Instances?.some((one) => one.Condition === "failing"));
  return (placements.Hosts ?? [])
    .filter(isWanted)
    .map((host) => ({ host, unwell: isUnwell(host) }))
    .sort((a, b) => b.unwell - a.unwell || byName(a.host.PoolID, b.host.PoolID) || byName(a.host.Name, b.host.Name))
    .map(({ host }) => host);
}

export function MapPage(): ReactNode {
  const [typed, setTyped] = useParam("q");
  const [pool, setPool] = useParam("pool");
  const [size, setSize] = useChoice("size", ["memory", "cpu"]);
  const [colour, setColour] = useChoice("colour", ["health", "service"]);
  const [shown, setShown] = useState(hostsAtOnce);
  const read = useRead("get", "/placements", { params: { query: { pool: pool || undefined } } });
  return (
    <Page
      title="Map"
      about="Each box is a host, filled by what its instances ask for. The smallest are drawn larger than they are."
    >
      <div className="row">
        <SearchBox label="Find a service or a host" value={typed} onChange={setTyped} />
        <PoolFilter value={pool} onChange={setPool} />
        <Segments
          label="Size by"
          value={size}
          onChange={setSize}
          choices={[
            ["memory", "Memory"],
            ["cpu", "CPU"],
          ]}
        />
        <Segments
          label="Colour by"
          value={colour}
          onChange={setColour}
          choices={[
            ["health", "Health"],
            ["service", "Service"],
          ]}
        />
        <span className="row map-legend muted small">
          {legend
            .filter((condition) => colour === "health" || condition === "failing")
            .map((condition) => (
              <span key={condition}>
                <Dot tone={conditionTones[condition]} /> {condition}
              </span>
            ))}
        </span>
      </div>
      <Loaded read={read}>
        {(placements) => {
          const hosts = hostsToShow(placements, typed);
          if (hosts.length === 0)
            return (
              <Card flush>
                {typed ? (
                  <Empty icon={SearchX} title="Nothing matches">
                    Try a part of a service's path, or "failing".
                  </Empty>
                ) : (
                  <NoHosts pool={pool || undefined} />
                )}
              </Card>
            );
          const large = hosts.length <= fewHosts;
          return (
            <>
              <ul className="map" data-large={large} aria-label="Hosts">
                {hosts.slice(0, shown).map((host) => (
                  <HostBox
                    key={host.ID}
                    host={host}
                    services={placements.Services ?? []}
                    resource={size === "cpu" ? "Millicores" : "Memory"}
                    typed={typed}
                    byService={colour === "service"}
                    large={large}
                  />
                ))}
              </ul>
              <MoreOnScroll key={shown} shown={shown} total={hosts.length} onMore={() => setShown(shown + hostsAtOnce)} />
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}

function MoreOnScroll(props: { shown: number; total: number; onMore: () => void }): ReactNode {
  const end = useRef<HTMLDivElement>(null);
  const { shown, total, onMore } = props;
  useEffect(() => {
    const observer = new IntersectionObserver((entries) => entries.some((entry) => entry.isIntersecting) && onMore(), {
      rootMargin: "200px",
    });
    if (end.current && shown < total) observer.observe(end.current);
    return () => observer.disconnect();
  }, [shown, total, onMore]);
  return (
    <div ref={end}>
      <More {...props} />
    </div>
  );
}
