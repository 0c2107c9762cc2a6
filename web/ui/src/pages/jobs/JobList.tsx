import { ListChecks, SearchX, X } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useRead } from "../../api/client";
import { useMay } from "../../api/rights";
import type { Job } from "../../api/types";
import { matches } from "../../format";
import { Button } from "../../kit/Button";
import { useDialog } from "../../kit/Dialog";
import { SearchBox } from "../../kit/Field";
import { Card } from "../../kit/Page";
import { Empty, Loaded } from "../../kit/States";
import { StateWithReason } from "../../kit/Status";
import { Table } from "../../kit/Table";
import { Absent, Ago, Command } from "../../kit/Text";
import { useChoice, useParam } from "../../kit/useParam";
import { links } from "../../links";
import { StopJobDialog } from "./JobDialogs";
import { JobBadge, JobProgress } from "./JobProgress";
import { canStop, hasEnded, kindNames, millisTaken, timeTaken } from "./standing";

export function JobList(): ReactNode {
  const [text, setText] = useParam("q");
  const [schedule, setSchedule] = useParam("schedule");
  const [state, setState] = useChoice("state", ["all", "active", "succeeded", "failed", "stopped"]);
  const read = useRead("get", "/jobs", { params: { query: { schedule: schedule || undefined } } });
  const wanted = (job: Job): boolean =>
    (state === "all" || (state === "active" ? !hasEnded(job) : job.State === state)) &&
    matches(text, job.Path, job.ID, job.GroupPath, job.Load?.ServicePath, kindNames[job.Kind], job.State);
  return (
    <>
      <div className="row">
        <SearchBox label="Filter jobs" value={text} onChange={setText} />
        <select aria-label="State" value={state} onChange={(event) => setState(event.target.value as typeof state)}>
          <option value="all">Any state</option>
          <option value="active">Not ended</option>
          <option value="succeeded">Succeeded</option>
          <option value="failed">Failed</option>
          <option value="stopped">Stopped</option>
        </select>
        {schedule && (
          <Button icon={X} title="Show all jobs" onClick={() => setSchedule("")}>
            Of {read.data?.[0] ? `the schedule ${read.data[0].Name}` : "one schedule"}
          </Button>
        )}
      </div>
      <Card flush>
        <Loaded read={read}>
          {(jobs) => (
            <JobTable
              jobs={jobs.filter(wanted)}
              empty={
                jobs.length > 0 || schedule ? (
                  <Empty icon={SearchX} title="No job matches" />
                ) : (
                  <Empty icon={ListChecks} title="No jobs" next={<Command text="serviced job run FILE --wait" />}>
                    A job's file is one service whose command ends, with a <code>Count</code> of tasks if there are to be several.
                    A load test starts from the page of the service to test.
                  </Empty>
                )
              }
            />
          )}
        </Loaded>
      </Card>
    </>
  );
}

/** A job's or a schedule's name, over its application's. */
export function NameInApp({ href, name, path, note }: { href: string; name: string; path: string; note?: string }): ReactNode {
  return (
    <>
      <Link className="wrap" href={href}>
        {name}
      </Link>
      <p className="muted small wrap">
        {path.slice(0, -name.length - 1)}
        {note && ` · ${note}`}
      </p>
    </>
  );
}

function JobTable({ jobs, empty }: { jobs: Job[]; empty?: ReactNode }): ReactNode {
  const open = useDialog();
  const mayChange = useMay("operator");
  return (
    <Table
      label="Jobs"
      rows={jobs}
      rowKey={(job) => job.ID}
      empty={empty}
      columns={[
        {
          title: "Job",
          width: "20%",
          sortBy: (job) => job.Name,
          cell: (job) => (
            <NameInApp href={links.job(job.ID)} name={job.Name} path={job.Path} note={job.Load?.ServicePath?.split("/").at(-1)} />
          ),
        },
        {
          title: "State",
          sortBy: (job) => job.State,
          cell: (job) => (
            <StateWithReason reason={job.Message}>
              <JobBadge job={job} />
            </StateWithReason>
          ),
        },
        { title: "Progress", width: "16%", cell: (job) => <JobProgress job={job} /> },
        {
          title: "Kind",
          sortBy: (job) => kindNames[job.Kind],
          cell: (job) => <span className="nowrap">{kindNames[job.Kind]}</span>,
        },
        { title: "Submitted", sortBy: (job) => Date.parse(job.SubmittedAt), cell: (job) => <Ago at={job.SubmittedAt} /> },
        {
          title: "Took",
          align: "right",
          sortBy: (job) => millisTaken(job) ?? -1,
          cell: (job) => <span className="nowrap number">{timeTaken(job) ?? <Absent />}</span>,
        },
        mayChange && {
          title: "",
          cell: (job) =>
            canStop(job) && (
              <Button small aria-label={`Stop ${job.Name}`} onClick={() => open(<StopJobDialog job={job} />)}>
                Stop
              </Button>
            ),
        },
      ]}
    />
  );
}
