import { Unplug } from "lucide-react";
import { Fragment, type ReactNode } from "react";
import { usePathname, useSearch } from "wouter/use-browser-location";
import { useRead } from "../api/client";
import type { Connection } from "../api/live";
import { clock } from "../format";

/** Says why the page cannot be trusted, and where else to look. */
export function Outage({ connection }: { connection: Connection }): ReactNode {
  if (connection.state !== "lost" && connection.state !== "stale") return null;
  return (
    <div className="outage" role="alert" data-tone={connection.state === "lost" ? "bad" : "warn"}>
      <Unplug />
      {connection.state === "lost" ? (
        <p>
          <strong>The connection to this master is lost.</strong> What you see is from {clock(connection.since)}. Trying again.
          <OtherMasters />
        </p>
      ) : (
        <p>
          <strong>This is only the last known state:</strong> {connection.reason}
        </p>
      )}
    </div>
  );
}

/** Links to this view on the masters that were last known to be up. */
function OtherMasters(): ReactNode {
  const view = usePathname() + useSearch();
  const masters = useRead("get", "/overview").data?.Masters ?? [];
  const others = masters.filter((master) => master.Up && master.Address !== location.host);
  if (masters.length < 2 || others.length === 0) return null;
  return (
    <>
      {" "}
      This page is also on{" "}
      {others.map(({ ID, Name, Address }, i) => (
        <Fragment key={ID}>
          {i > 0 && ", "}
          <a href={`https://${Address}${view}`}>{Name}</a>
        </Fragment>
      ))}
      .
    </>
  );
}
