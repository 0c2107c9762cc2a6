import { Compass, Square } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { ApiError, useRead } from "../../api/client";
import { useMay } from "../../api/rights";
import type { JobDetail } from "../../api/types";
import { capitalized, count, exactDuration } from "../../format";
import { Button, LinkButton } from "../../kit/Button";
import { useDialog } from "../../kit/Dialog";
import { Card, Facts, Page, Tabs } from "../../kit/Page";
import { Empty, Loaded, Notice } from "../../kit/States";
import { Ago } from "../../kit/Text";
import { links, type JobTab } from "../../links";
import { RecordList } from "../../parts/RecordList";
import { PlacementTab } from "../service/PlacementTab";
import { StopJobDialog } from "./JobDialogs";
import { JobOutput } from "./JobOutput";
import { JobBadge, JobProgress } from "./JobProgress";
import { LoadReport } from "./LoadReport";
import { canStop, describeWork, messageTone, timeTaken } from "./standing";
import { FailedTasks, Shares, Tasks } from "./Tasks";
import "./jobs.css";

const trail: [string, string][] = [["Jobs", links.jobs()]];

export function JobPage({ id, tab }: { id: string; tab?: string }): ReactNode {
  const read = useRead("get", "/jobs/{id}", { params: { path: { id } } });
  if (read.error instanceof ApiError && read.error.kind === "not_found") return <NoSuchJob />;
  return <Loaded read={read}>{(job) => <Job job={job} tab={tab} />}</Loaded>;
}

function NoSuchJob(): ReactNode {
  return (
    <Page title="No such job" trail={trail}>
      <Card>
        <Empty
          icon={Compass}
          title="There is no job at this address"
          next={<LinkButton href={links.history()}>Search history</LinkButton>}
        >
          Only the latest of the jobs that have ended are kept. Its events and output stay in the history.
        </Empty>
      </Card>
    </Page>
  );
}

function Job({ job, tab }: { job: JobDetail; tab?: string }): ReactNode {
  const open = useDialog();
  const stop = useMay("operator") && canStop(job) && (
    <Button icon={Square} onClick={() => open(<StopJobDialog job={job} />)}>
      Stop
    </Button>
  );
  // A group's workers are placed, and write, as their own service.
  const hasService = job.Kind !== "work";
  const offered: ([JobTab, string, ReactNode] | false)[] = [
    hasService && ["output", "Output", <JobOutput job={job} />],
    hasService && canStop(job) && ["placement", "Placement", <PlacementTab service={job} />],
  ];
  const tabs = offered.filter((each) => each !== false);
  return (
    <Page title={job.Name} trail={trail} badge={<JobBadge job={job} />} about={describeWork(job)} actions={stop}>
      {tabs.length > 0 && (
        <Tabs
          tabs={[
            ["Status", links.job(job.ID)],
            ...tabs.map(([name, label]): [string, string] => [label, links.job(job.ID, name)]),
          ]}
        />
      )}
      {tabs.find(([name]) => name === tab)?.[2] ?? <Status job={job} />}
    </Page>
  );
}

function Status({ job }: { job: JobDetail }): ReactNode {
  return (
    <>
      {job.Message && <Notice tone={messageTone(job)}>{capitalized(job.Message)}</Notice>}
      <Summary job={job} />
      <LoadReport job={job} />
      <FailedTasks job={job} />
      <Tasks job={job} />
      <Shares job={job} />
      <Events job={job} />
    </>
  );
}

function Summary({ job }: { job: JobDetail }): ReactNode {
  const { Load: load } = job;
  return (
    <Card>
      <div className="stack service-facts">
        <JobProgress job={job} large />
        <Facts
          facts={[
            [
              "Target",
              load && (
                <>
                  <Link href={links.service(load.Service)}>{load.ServicePath}</Link>{" "}
                  <span className="muted">{load.Endpoint}</span>
                </>
              ),
            ],
            [
              "Group",
              job.Kind === "work" && job.Group && job.GroupPath && <Link href={links.service(job.Group)}>{job.GroupPath}</Link>,
            ],
            ["Submitted", <Ago at={job.SubmittedAt} />],
            ["By", job.Tick ? "Its schedule" : job.By],
            ["Schedule", job.ScheduleID && <Link href={links.jobs({ schedule: job.ScheduleID })}>All its jobs</Link>],
            ["Started", !job.EndedAt && job.StartedAt && <Ago at={job.StartedAt} />],
            ["Took", timeTaken(job)],
            ["At once", job.Parallelism && count(job.Parallelism)],
            ["Retries", job.Retries],
            ["Deadline", job.DeadlineSeconds && exactDuration(job.DeadlineSeconds * 1000)],
            [
              "Application",
              job.Kind === "tasks" && <Link href={links.service(job.AppID)}>{job.Path.slice(0, -job.Name.length - 1)}</Link>,
            ],
            ["Pool", <Link href={links.pool(job.PoolID)}>{job.PoolID}</Link>],
            ["ID", <code>{job.ID}</code>],
          ]}
        />
      </div>
    </Card>
  );
}

function Events({ job }: { job: JobDetail }): ReactNode {
  const events = job.Events ?? [];
  if (events.length === 0) return null;
  const history = (
    <LinkButton small href={links.history({ kind: "event", service: job.ID })}>
      Search history
    </LinkButton>
  );
  return (
    <Card title="Events" flush actions={history}>
      <div className="job-events" tabIndex={0}>
        <RecordList records={events.toReversed().map((event) => ({ ...event, ID: String(event.Number), Kind: "event" }))} />
      </div>
    </Card>
  );
}
