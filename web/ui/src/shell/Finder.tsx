import { Box, CalendarClock, Layers, ListChecks, Search, Server, Users, X, type LucideIcon } from "lucide-react";
import { useState, type KeyboardEvent, type ReactNode } from "react";
import { navigate } from "wouter/use-browser-location";
import { useRead } from "../api/client";
import { matches } from "../format";
import { Button } from "../kit/Button";
import { Modal, useDialog } from "../kit/Dialog";
import { links } from "../links";
import { areas } from "./areas";

interface Place {
  name: string;
  href: string;
  icon: LucideIcon;
  note: ReactNode;
}

const maxPlaces = areas.length;

function usePlaces(): Place[] {
  const services = useRead("get", "/services").data ?? [];
  const hosts = useRead("get", "/hosts").data ?? [];
  const pools = useRead("get", "/pools").data ?? [];
  const jobs = useRead("get", "/jobs").data ?? [];
  const newestJobs = new Map(jobs.toReversed().map((job) => [job.Path, job]));
  return [
    ...areas.map((area) => ({
      ...area,
      note: (
        <>
          <kbd>g</kbd> <kbd>{area.key}</kbd>
        </>
      ),
    })),
    { name: "Schedules", href: links.schedules, icon: CalendarClock, note: "page" },
    { name: "Worker groups", href: links.groups, icon: Users, note: "page" },
    ...services.map((service) => ({ name: service.Path, href: links.service(service.ID), icon: Box, note: "service" })),
    ...[...newestJobs.values()].map((job) => ({ name: job.Path, href: links.job(job.ID), icon: ListChecks, note: "job" })),
    ...hosts.map((host) => ({ name: host.Name, href: links.host(host.ID), icon: Server, note: "host" })),
    ...pools.map((pool) => ({ name: pool.ID, href: links.pool(pool.ID), icon: Layers, note: "pool" })),
  ];
}

/** Goes to any page, service, job, host or pool by a few letters of its name. */
export function Finder(): ReactNode {
  const open = useDialog();
  const [typed, setTyped] = useState("");
  const [active, setActive] = useState(0);
  const places = usePlaces()
    .filter((place) => matches(typed, place.name))
    .slice(0, maxPlaces);

  function go(place?: Place): void {
    if (!place) return;
    open(null);
    navigate(place.href);
  }

  function press(event: KeyboardEvent): void {
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    if (step === 0) go(places[active]);
    else if (places.length > 0) setActive((active + step + places.length) % places.length);
  }

  return (
    <Modal className="finder" aria-label="Go to">
      <label>
        <Search className="muted" />
        <input
          role="combobox"
          aria-label="Go to"
          aria-expanded
          aria-controls="places"
          aria-activedescendant={`place-${active}`}
          placeholder="A page, service, job, host or pool"
          value={typed}
          onChange={(event) => {
            setTyped(event.target.value);
            setActive(0);
          }}
          onKeyDown={press}
        />
        <Button kind="quiet" small icon={X} title="Close" onClick={() => open(null)} />
      </label>
      <ul id="places" role="listbox" aria-label="Places">
        {places.map((place, i) => (
          <li
            key={place.href}
            id={`place-${i}`}
            role="option"
            aria-selected={i === active}
            onClick={() => go(place)}
            onPointerMove={() => setActive(i)}
          >
            <place.icon className="muted" />
            <span className="wrap">{place.name}</span>
            <span className="muted small nowrap">{place.note}</span>
          </li>
        ))}
      </ul>
      {places.length === 0 && <p className="muted">Nothing has that name.</p>}
    </Modal>
  );
}
