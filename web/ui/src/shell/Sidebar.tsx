import { KeyRound, LogOut, Monitor, Moon, Search, Sun } from "lucide-react";
import { Fragment, type ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { http, useRead } from "../api/client";
import { useCaller } from "../api/rights";
import { setSessionKey } from "../api/session";
import type { Overview } from "../api/types";
import { count } from "../format";
import { Menu } from "../kit/Menu";
import type { Tone } from "../kit/Status";
import { useChange } from "../kit/useChange";
import { links } from "../links";
import { toneOfProblems } from "../parts/ProblemList";
import { areas, holds, type Area } from "./areas";
import { chooseTheme } from "./theme";

/** How many things in an area need attention. */
function alarmOf(area: Area, overview: Overview): [number, Tone] | undefined {
  const problems = overview.Problems ?? [];
  const alarms: Record<string, [number, Tone]> = {
    [links.overview]: [problems.length, toneOfProblems(problems)],
    [links.apps]: [overview.Instances.Failing ?? 0, "bad"],
    [links.waiting]: [overview.Instances.Waiting ?? 0, "warn"],
    [links.hosts()]: [overview.Hosts?.["silent"] ?? 0, "bad"],
  };
  return alarms[area.href];
}

export function Sidebar({ onFind }: { onFind: () => void }): ReactNode {
  const [path] = useLocation();
  const overview = useRead("get", "/overview").data;
  return (
    <>
      <button type="button" className="find" onClick={onFind}>
        <Search /> <span>Go to…</span> <kbd>Ctrl K</kbd>
      </button>
      <nav aria-label="Main">
        {areas.map((area) => {
          const [alarms = 0, tone] = (overview && alarmOf(area, overview)) ?? [];
          return (
            <Fragment key={area.href}>
              {area.heading && <p>{area.heading}</p>}
              <Link href={area.href} aria-current={holds(area, path) ? "page" : undefined}>
                <area.icon />
                {area.name}
                {alarms > 0 && (
                  <span className="alarm number" data-tone={tone}>
                    {count(alarms)}
                  </span>
                )}
              </Link>
            </Fragment>
          );
        })}
      </nav>
      <Account />
    </>
  );
}

function Account(): ReactNode {
  const caller = useCaller();
  const change = useChange();
  const name = caller.User ?? `${caller.Token} token`;
  const signOut = (): void => change.mutate({ run: () => http.POST("/logout") }, { onSuccess: () => setSessionKey(null) });
  return (
    <div className="account">
      <span className="avatar" aria-hidden>
        {caller.User ? [...name][0] : <KeyRound />}
      </span>
      <div>
        <strong title={name}>{name}</strong>
        <span className="muted small">
          {caller.Role}
          {caller.Pools && ` in ${caller.Pools.join(", ")}`}
        </span>
      </div>
      <Menu
        small
        label="Account and theme"
        items={[
          { label: "Light theme", icon: Sun, run: () => chooseTheme("light") },
          { label: "Dark theme", icon: Moon, run: () => chooseTheme("dark") },
          { label: "System's theme", icon: Monitor, run: () => chooseTheme("system") },
          { label: "Sign out", icon: LogOut, run: signOut },
        ]}
      />
    </div>
  );
}
