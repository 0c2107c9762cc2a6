import type { ReactNode } from "react";
import { Link } from "wouter";
import { useRead } from "../../api/client";
import { capitalized, count } from "../../format";
import { Card, Facts } from "../../kit/Page";
import { Notice } from "../../kit/States";
import { describeTally } from "../../kit/Status";
import { Prose } from "../../kit/Text";
import { links } from "../../links";
import { RecentActivity } from "../../parts/RecordList";
import { describeRequest } from "../apps/ChangeDialogs";
import { ServiceTree } from "../apps/ServiceTree";
import { holdsOnlyJobs, onlyGroups } from "../apps/standing";
import { GroupCard } from "../jobs/Groups";
import { Addresses } from "./EndpointsTab";
import type { LiveBranch } from "./instances";
import { InstanceTable } from "./InstanceTable";
import { rolloutStandings } from "./RolloutCard";
import { Troubles } from "./Troubles";

export function StatusTab({ branch }: { branch: LiveBranch }): ReactNode {
  const { service } = branch;
  return (
    <>
      <Troubles branch={branch} />
      <RolloutNotice id={service.ID} />
      {holdsOnlyJobs(service) ? <JobsNotice path={service.Path} /> : <Summary branch={branch} />}
      {service.Workers && <GroupCard serviceID={service.ID} />}
      {branch.children.length > 0 && (
        <Card title="Services" flush>
          <ServiceTree trees={branch.children} />
        </Card>
      )}
      {!onlyGroups(branch) && <InstanceTable service={service} />}
      <RecentActivity path={service.Path} />
    </>
  );
}

function JobsNotice({ path }: { path: string }): ReactNode {
  return (
    <Notice tone="idle">
      This holds the volumes of the pool's jobs that name no application. <Link href={links.jobs({ q: path })}>See its jobs</Link>
    </Notice>
  );
}

function Summary({ branch: { service, tally, used } }: { branch: LiveBranch }): ReactNode {
  const published = useRead("get", "/services/{id}/public-endpoints", { params: { path: { id: service.ID } } }).data ?? [];
  const reached = published.flatMap((endpoint) => endpoint.Reached ?? []);
  return (
    <Card>
      <div className="service-facts">
        <Facts
          facts={[
            ["Instances", capitalized(describeTally(tally))],
            ["Uses", used && describeRequest(used)],
            ["Each requests", describeRequest(service.Request)],
            ["Pool", <Link href={links.pool(service.PoolID)}>{service.PoolID}</Link>],
            ["Image", service.ImageID && <code>{service.ImageID}</code>],
            ["Address", service.Address],
            ["Launch", service.Launch === "manual" && "By hand"],
            ["Reached at", reached.length > 0 && <Addresses reached={reached} most={2} />],
          ]}
        />
      </div>
    </Card>
  );
}

/** Speaks only of a rollout that is under way, needs someone, or has just been undone. */
function RolloutNotice({ id }: { id: string }): ReactNode {
  const [current, before] = useRead("get", "/apps/{id}/revisions", { params: { path: { id } } }).data ?? [];
  const revision = before?.State === "reverted" ? before : current;
  if (!revision || !["rolling", "canary", "failed", "reverted"].includes(revision.State)) return null;
  if (revision.State === "rolling" && !before) return null;
  const { tone, sentence } = rolloutStandings[revision.State];
  return (
    <Notice tone={tone}>
      Revision {count(revision.Number)} of the application {sentence}.{" "}
      {revision.Message && (
        <>
          <Prose text={capitalized(revision.Message)} />.{" "}
        </>
      )}
      <Link href={links.revision(id, revision.Number)}>See the rollout</Link>
    </Notice>
  );
}
