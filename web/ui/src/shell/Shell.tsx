import { Menu as MenuIcon, X } from "lucide-react";
import { Component, useCallback, useEffect, useRef, useState, type ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { useLiveConnection, type Connection } from "../api/live";
import { Button } from "../kit/Button";
import { useDialog } from "../kit/Dialog";
import { Failure } from "../kit/States";
import { Badge, type Tone } from "../kit/Status";
import { links } from "../links";
import { Finder } from "./Finder";
import { Outage } from "./Outage";
import { Sidebar } from "./Sidebar";
import { useShortcuts } from "./useShortcuts";
import "./shell.css";

const connectionLooks: Record<Connection["state"], [Tone, string]> = {
  connecting: ["idle", "…"],
  live: ["good", "Live"],
  stale: ["warn", "Stale"],
  lost: ["bad", "Offline"],
};

/** What stands around every page. */
export function Shell({ children }: { children: ReactNode }): ReactNode {
  const [path] = useLocation();
  const connection = useLiveConnection();
  const [unfolded, setUnfolded] = useState(false);
  const main = useRef<HTMLElement>(null);
  const open = useDialog();
  const find = useCallback(() => open(<Finder />), [open]);
  useShortcuts(find);
  useEffect(() => {
    setUnfolded(false);
    open(null);
    scrollTo(0, 0);
    if (!main.current?.contains(document.activeElement)) main.current?.focus({ preventScroll: true });
  }, [path, open]);
  const [tone, word] = connectionLooks[connection.state];
  return (
    <div className="shell" data-connection={connection.state}>
      <a className="skip" href="#main">
        Skip to the page
      </a>
      <aside data-unfolded={unfolded}>
        <div className="brand">
          <Link href={links.overview}>
            <img src="/icon.svg" alt="" /> serviced
          </Link>
          <span role="status" aria-label="Connection">
            <Badge tone={tone}>{word}</Badge>
          </span>
          <Button
            kind="quiet"
            icon={unfolded ? X : MenuIcon}
            title="Menu"
            aria-expanded={unfolded}
            onClick={() => setUnfolded(!unfolded)}
          />
        </div>
        <Sidebar onFind={find} />
      </aside>
      <div className="content">
        <Outage connection={connection} />
        <main id="main" ref={main} tabIndex={-1}>
          <Guard path={path}>{children}</Guard>
        </main>
      </div>
    </div>
  );
}

/** Keeps the navigation working when a page fails to draw. */
class Guard extends Component<{ path: string; children: ReactNode }, { error?: unknown }> {
  override state: { error?: unknown } = {};

  static getDerivedStateFromError(error: unknown): { error: unknown } {
    return { error };
  }

  override componentDidUpdate(before: { path: string }): void {
    if (this.state.error && before.path !== this.props.path) this.setState({ error: undefined });
  }

  override render(): ReactNode {
    return this.state.error ? (
      <Failure error={`this page cannot be shown; if the master was upgraded, reload it. (${String(this.state.error)})`} />
    ) : (
      this.props.children
    );
  }
}
