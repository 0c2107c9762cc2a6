import { useEffect, useRef, type ReactNode } from "react";
import { Link, useLocation } from "wouter";
import "./layout.css";

interface PageProps {
  title: string;
  /** The views above this one, as label and address. */
  trail?: [string, string][];
  /** Stands beside the title. */
  badge?: ReactNode;
  about?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, trail, badge, about, actions, children }: PageProps): ReactNode {
  useEffect(() => {
    document.title = `${title} · serviced`;
  }, [title]);
  return (
    <div className="stack">
      <header className="page-head">
        <div className="page-title">
          {trail && (
            <nav aria-label="Trail" className="trail">
              {trail.map(([label, href]) => (
                <Link key={href} href={href}>
                  {label}
                </Link>
              ))}
            </nav>
          )}
          <div className="row">
            <h1 className="wrap">{title}</h1>
            {badge}
          </div>
          {about && <p className="muted wrap">{about}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </header>
      {children}
    </div>
  );
}

/** `flush` is for a table or a list that reaches the card's edges. */
export function Card(props: { title?: ReactNode; actions?: ReactNode; flush?: boolean; children: ReactNode }): ReactNode {
  return (
    <section className="card">
      {(props.title || props.actions) && (
        <header>
          {props.title && <h2 className="wrap">{props.title}</h2>}
          {props.actions && <div className="row">{props.actions}</div>}
        </header>
      )}
      <div className="card-body" data-flush={props.flush}>
        {props.children}
      </div>
    </section>
  );
}

/** Links to the parts of a page, as label and address. */
export function Tabs({ tabs }: { tabs: ([string, string] | false)[] }): ReactNode {
  const [path] = useLocation();
  const strip = useRef<HTMLElement>(null);
  useEffect(() => {
    // On a phone the current tab may lie beyond the edge.
    const current = strip.current?.querySelector("[aria-current]")?.getBoundingClientRect();
    if (current) strip.current?.scrollBy({ left: current.x + current.width / 2 - innerWidth / 2 });
  }, [path]);
  return (
    <nav ref={strip} className="tabs" aria-label="Parts of this page">
      {tabs
        .filter((tab) => tab !== false)
        .map(([label, href]) => (
          <Link key={href} href={href} aria-current={href.split("?")[0] === location.pathname ? "page" : undefined}>
            {label}
          </Link>
        ))}
    </nav>
  );
}

/** Labelled values. Those that are empty are left out. */
export function Facts({ facts }: { facts: [string, ReactNode][] }): ReactNode {
  return (
    <dl className="facts">
      {facts
        .filter(([, value]) => value || value === 0)
        .map(([label, value], i) => (
          <div key={i}>
            <dt>{label}</dt>
            <dd className="wrap">{value}</dd>
          </div>
        ))}
    </dl>
  );
}
