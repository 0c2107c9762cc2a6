import type { ReactNode } from "react";
import type { ServiceSummary } from "../../api/types";
import { count, plural } from "../../format";
import { tallyTotal } from "../../kit/Status";
import "./apps.css";

const mostNames = 100;

/** What an act touches, each with a note. */
export function Names({ label, names }: { label: string; names: [string, string][] }): ReactNode {
  if (names.length === 0) return null;
  return (
    <ul className="names framed small" aria-label={label}>
      {names.slice(0, mostNames).map(([name, note], i) => (
        <li key={i}>
          <span className="wrap">{name}</span>
          <span className="muted nowrap">{note}</span>
        </li>
      ))}
      {names.length > mostNames && <li className="muted">and {count(names.length - mostNames)} more</li>}
    </ul>
  );
}

export function ServiceNames({ services }: { services: ServiceSummary[] }): ReactNode {
  const note = (instances: number): string => (instances > 0 ? plural(instances, "instance") : "");
  return <Names label="Services" names={services.map((service) => [service.Path, note(tallyTotal(service.Tally))])} />;
}
