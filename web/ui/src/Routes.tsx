import { Compass } from "lucide-react";
import type { ReactNode } from "react";
import { usePathname } from "wouter/use-browser-location";
import { LinkButton } from "./kit/Button";
import { Card, Page } from "./kit/Page";
import { Empty } from "./kit/States";
import { links } from "./links";
import { AccessPage } from "./pages/access/AccessPage";
import { AppsPage } from "./pages/apps/AppsPage";
import { DeployPage } from "./pages/deploy/DeployPage";
import { HistoryPage } from "./pages/history/HistoryPage";
import { HostPage } from "./pages/hosts/HostPage";
import { HostsPage } from "./pages/hosts/HostsPage";
import { JobPage } from "./pages/jobs/JobPage";
import { JobsPage } from "./pages/jobs/JobsPage";
import { MapPage } from "./pages/map/MapPage";
import { OverviewPage } from "./pages/overview/OverviewPage";
import { PoolPage } from "./pages/pools/PoolPage";
import { PoolsPage } from "./pages/pools/PoolsPage";
import { ServicePage } from "./pages/service/ServicePage";
import { SnapshotsPage } from "./pages/snapshots/SnapshotsPage";
import { TemplatesPage } from "./pages/templates/TemplatesPage";
import { WaitingPage } from "./pages/waiting/WaitingPage";

/** Decodes each part exactly once, which wouter's patterns do not: a pool's name may hold a percent sign. */
function partsOf(path: string): string[] {
  try {
    return path.split("/").filter(Boolean).map(decodeURIComponent);
  } catch {
    return [path];
  }
}

export function Routes(): ReactNode {
  const [area, id, tab] = partsOf(usePathname());
  switch (area) {
    case undefined:
      return <OverviewPage />;
    case "apps":
      return <AppsPage />;
    case "services":
      return id ? <ServicePage key={id} id={id} tab={tab} /> : <AppsPage />;
    case "jobs":
      return !id || id === "schedules" || id === "groups" ? <JobsPage tab={id} /> : <JobPage key={id} id={id} tab={tab} />;
    case "waiting":
      return <WaitingPage />;
    case "templates":
      return <TemplatesPage id={id} />;
    case "deploy":
      return <DeployPage />;
    case "map":
      return <MapPage />;
    case "pools":
      return id ? <PoolPage key={id} id={id} /> : <PoolsPage />;
    case "hosts":
      return id ? <HostPage key={id} id={id} /> : <HostsPage />;
    case "snapshots":
      return <SnapshotsPage tab={id} />;
    case "history":
      return <HistoryPage />;
    case "access":
      return <AccessPage tab={id} />;
    default:
      return <NoSuchPage />;
  }
}

function NoSuchPage(): ReactNode {
  return (
    <Page title="Not found">
      <Card>
        <Empty
          icon={Compass}
          title="There is no page at this address"
          next={<LinkButton href={links.overview}>Go to the overview</LinkButton>}
        />
      </Card>
    </Page>
  );
}
