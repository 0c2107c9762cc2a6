import { Compass } from "lucide-react";
import { lazy, Suspense, useMemo, type ReactNode } from "react";
import { Redirect } from "wouter";
import { ApiError, useRead } from "../../api/client";
import { useMay } from "../../api/rights";
import { Button, LinkButton } from "../../kit/Button";
import { Menu } from "../../kit/Menu";
import { Card, Page, Tabs } from "../../kit/Page";
import { Empty, Loaded, Loading } from "../../kit/States";
import { once } from "../../kit/useChange";
import { links, type JobTab, type ServiceTab } from "../../links";
import { StandingBadge } from "../apps/ServiceTree";
import { onlyGroups } from "../apps/standing";
import { growTrees, lineTo } from "../apps/tree";
import { useActions } from "../apps/useActions";
import { LoadTestButton } from "../jobs/LoadTestDialog";
import { SnapshotsOf } from "../snapshots/SnapshotsOf";
import { ChartsTab } from "./ChartsTab";
import { ConfigurationTab } from "./config/ConfigurationTab";
import { EndpointsTab } from "./EndpointsTab";
import { usePickedIndex, type LiveBranch } from "./instances";
import { LogsTab } from "./logs/LogsTab";
import { PlacementTab } from "./PlacementTab";
import { RevisionsTab } from "./RevisionsTab";
import { StatusTab } from "./StatusTab";
import "./service.css";

const TerminalTab = lazy(() => import("./terminal/TerminalTab"));

const appsTrail: [string, string] = ["Applications", links.apps];

const jobTabs = new Map<string | undefined, JobTab>([
  ["logs", "output"],
  ["placement", "placement"],
]);

export function ServicePage({ id, tab }: { id: string; tab?: string }): ReactNode {
  const read = useRead("get", "/services/{id}/status", { params: { path: { id } } });
  const line = useMemo(() => lineTo(growTrees(read.data ?? []), id), [read.data, id]);
  const branch = line.at(-1);
  // Instances, events and problems name a job as they would a service, so any link that leads here may mean a job.
  const jobs = useRead("get", "/jobs", { params: { query: { name: id } } }, once);
  const index = usePickedIndex();
  if (jobs.isPending) return <Loading />;
  if (jobs.data?.some((job) => job.ID === id)) return <Redirect replace href={links.job(id, jobTabs.get(tab), index)} />;
  if (read.error instanceof ApiError && read.error.kind === "not_found") return <NoSuchService />;
  return (
    <Loaded read={read}>
      {() => (branch ? <Service branch={branch} above={line.slice(0, -1)} tab={tab} /> : <NoSuchService />)}
    </Loaded>
  );
}

function NoSuchService(): ReactNode {
  return (
    <Page title="No such service" trail={[appsTrail]}>
      <Card>
        <Empty
          icon={Compass}
          title="There is no service at this address"
          next={<LinkButton href={links.history()}>Search history</LinkButton>}
        >
          It may have been removed. Its events and logs stay in the history.
        </Empty>
      </Card>
    </Page>
  );
}

function Service({ branch, above, tab }: { branch: LiveBranch; above: LiveBranch[]; tab?: string }): ReactNode {
  const { service } = branch;
  const nameOf = ({ service }: LiveBranch): string => (service.ParentServiceID ? service.Name : service.Path);
  const runs = !onlyGroups(branch);
  const mayChange = useMay("operator");
  const offered: ([ServiceTab, string, ReactNode] | false)[] = [
    ["logs", "Logs", <LogsTab branch={branch} />],
    ["charts", "Charts", <ChartsTab branch={branch} />],
    ["endpoints", "Endpoints", <EndpointsTab branch={branch} />],
    ["configuration", "Configuration", <ConfigurationTab id={service.ID} path={service.Path} />],
    ["revisions", "Revisions", <RevisionsTab id={service.ID} appPath={(above[0] ?? branch).service.Path} />],
    runs && ["placement", "Placement", <PlacementTab service={service} />],
    runs && mayChange && ["terminal", "Terminal", <TerminalTab service={service} />],
    !service.ParentServiceID && ["snapshots", "Snapshots", <SnapshotsOf appID={service.ID} />],
  ];
  const tabs = offered.filter((each) => each !== false);
  return (
    <Page
      title={nameOf(branch)}
      trail={[appsTrail, ...above.map((each): [string, string] => [nameOf(each), links.service(each.service.ID)])]}
      badge={<StandingBadge branch={branch} />}
      actions={<Actions branch={branch} />}
    >
      <Tabs
        tabs={[
          ["Status", links.service(service.ID)],
          ...tabs.map(([name, label]): [string, string] => [label, links.service(service.ID, name)]),
        ]}
      />
      <Suspense fallback={<Loading />}>{tabs.find(([name]) => name === tab)?.[2] ?? <StatusTab branch={branch} />}</Suspense>
    </Page>
  );
}

function Actions({ branch }: { branch: LiveBranch }): ReactNode {
  const { clear, start, restart, stop, scale, ...rest } = useActions()(branch);
  return (
    <>
      {[clear, start, scale, restart, stop].map(
        (action) =>
          action && (
            <Button
              key={action.label}
              icon={action.icon}
              kind={action === (clear || start) ? "primary" : undefined}
              onClick={action.run}
            >
              {action.label}
            </Button>
          ),
      )}
      <LoadTestButton service={branch.service} />
      <Menu label="More actions" items={Object.values(rest)} />
    </>
  );
}
